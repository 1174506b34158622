-- Each byte is stored once: events are kept in blocks, and a request's row leaves its content to
-- them. warden/store/audit_block.h describes a block, and request_content.h what a row leaves out.

ALTER TABLE audit_events RENAME TO old_events;

CREATE TABLE audit_blocks (
    first    bigint PRIMARY KEY, -- the numbers of its first and last event
    last     bigint NOT NULL CHECK (last >= first AND last / 128 = first / 128),
    seq      bigint NOT NULL,    -- of the first
    at       timestamptz NOT NULL,
    chain    text COLLATE "C" NOT NULL,
    labels   text NOT NULL,
    sessions text NOT NULL,
    requests text COLLATE "C" NOT NULL,
    proofs   bytea NOT NULL,
    payloads text NOT NULL
);
-- All but the payloads stay in the row, where a full block's fill a page. Hashes do not compress.
ALTER TABLE audit_blocks ALTER labels SET STORAGE MAIN, ALTER sessions SET STORAGE MAIN,
    ALTER requests SET STORAGE MAIN, ALTER proofs SET STORAGE PLAIN;
DO $$ BEGIN
    ALTER TABLE audit_blocks ALTER labels SET COMPRESSION lz4, ALTER sessions SET COMPRESSION lz4,
        ALTER requests SET COMPRESSION lz4, ALTER payloads SET COMPRESSION lz4;
    ALTER TABLE parcels ALTER letters SET COMPRESSION lz4, ALTER letters SET STORAGE EXTENDED;
EXCEPTION WHEN feature_not_supported THEN
END $$;

-- A row for each event that no request's column `event` names.
CREATE TABLE audit_index (
    number      bigint NOT NULL,
    has_content boolean NOT NULL, -- a request's body, action or result
    request     text COLLATE "C" NOT NULL
);

CREATE SEQUENCE event_numbers;
SELECT setval('event_numbers', greatest(nextval(pg_get_serial_sequence('old_events', 'id')),
                                        nextval(pg_get_serial_sequence('requests', 'seq'))), false);
-- So a lone event's rows can be sent before its number is known.
ALTER TABLE audit_blocks ALTER first SET DEFAULT currval('event_numbers'),
    ALTER last SET DEFAULT currval('event_numbers');
ALTER TABLE audit_index ALTER number SET DEFAULT currval('event_numbers');

-- The first of so many numbers in a row. The table's lock is for warden/store/audit_watermark.c.
-- The other keeps two writers from drawing by turns, and the exception gives it back at once.
CREATE FUNCTION take_event_numbers(wanted bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    newest bigint;
    unused text; -- an assignment, unlike PERFORM or SELECT, starts no query
BEGIN
    LOCK audit_blocks IN ROW EXCLUSIVE MODE;
    BEGIN
        unused := pg_advisory_xact_lock(x'77617264656e0100'::bigint);
        FOR i IN 1..wanted LOOP
            newest := nextval('event_numbers');
        END LOOP;
        RAISE SQLSTATE 'WDONE';
    EXCEPTION WHEN SQLSTATE 'WDONE' THEN
        RETURN newest - wanted + 1;
    END;
END $$;

-- The events so far. What no warden can have written is made to fit, and still fails to verify.
CREATE FUNCTION pg_temp.plain(text) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN replace(replace(replace(replace(replace($1, E'\x01', '?'), E'\x02', '?'), E'\x03', '?'),
                           E'\x1e', '?'), E'\x1f', '?');
CREATE FUNCTION pg_temp.bytes(hex text, digits integer) RETURNS bytea LANGUAGE sql IMMUTABLE
    RETURN decode(CASE WHEN length(hex) = digits AND ltrim(hex, '0123456789abcdef') = '' THEN hex
                       ELSE repeat('0', digits) END, 'hex');
INSERT INTO audit_blocks
SELECT first, last, block.* FROM (
    SELECT min(id) AS first, max(id) AS last FROM (
        SELECT id, count(*) FILTER (WHERE starts) OVER (ORDER BY id) AS run,
               sum(bytes) OVER (ORDER BY id) / 196608 AS part
        FROM (SELECT id, octet_length(payload) + octet_length(masked) AS bytes,
                     (id - 1, id / 128, seq - 1, at, chain) IS DISTINCT FROM
                     (lag(id) OVER w, lag(id) OVER w / 128, lag(seq) OVER w, lag(at) OVER w,
                      lag(chain) OVER w) AS starts
              FROM old_events WINDOW w AS (ORDER BY id)) AS marked) AS grouped
    GROUP BY run, part ORDER BY 1) AS ranges,
LATERAL (
    SELECT min(seq), min(at), min(chain),
           string_agg(concat_ws(E'\x1f', pg_temp.plain(kind), pg_temp.plain(agent),
                                pg_temp.plain(actor), pg_temp.plain(tool), pg_temp.plain(status),
                                pg_temp.plain(rule), pg_temp.plain(approvers)) || E'\x1e', ''),
           string_agg(pg_temp.plain(session) || E'\x1e', ''),
           string_agg(pg_temp.plain(request) || E'\x1e', ''),
           string_agg(pg_temp.bytes(salt, 32) || pg_temp.bytes(hash, 64), ''),
           string_agg(concat_ws(E'\x1f', pg_temp.plain(payload), nullif(pg_temp.plain(masked), ''))
                      || E'\x1e', '')
    FROM (SELECT * FROM old_events WHERE id BETWEEN first AND last ORDER BY id) AS its) AS block;
INSERT INTO audit_index
SELECT id, kind IN ('request.received', 'request.decided', 'request.pending', 'request.finished',
                    'side_job.created'), request
FROM old_events;
DROP FUNCTION pg_temp.plain, pg_temp.bytes;

CREATE INDEX audit_blocks_near ON audit_blocks ((first / 128));
ALTER TABLE audit_index ADD PRIMARY KEY (number);
CREATE INDEX audit_index_of ON audit_index (request, has_content);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_blocks
    FOR EACH STATEMENT WHEN (current_setting('warden.pruning', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_index
    FOR EACH STATEMENT WHEN (current_setting('warden.pruning', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION refuse_change();

-- What makes an id unique. One as long as a UUID is most likely random, so that its digest does as
-- well in half the room. A shorter one may count up, and keeps its order.
CREATE FUNCTION name_key(request_id text) RETURNS bytea LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN octet_length(request_id) < 32 THEN request_id::bytea
                ELSE substr(sha256(request_id::bytea), 1, 15) END;

-- NULL takes no room. The rows that are there keep their own copies of their content.
DROP INDEX requests_by_name, requests_of_session, requests_asked, requests_one_prompt;
ALTER TABLE requests ALTER seq DROP IDENTITY; -- it is now the number of the first event
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{seq, body, action, result, digest, due_at, attempt, lost_attempts, pruned,
        pool, claim_key, claim_nonce, stop_reason, origin, alerted, milestones, findings, omitted,
        preview_digest, preview_readers, changes_summary, preview_changed, binds, has_shares,
        idempotent, follows_session}'::text[]
    LOOP
        EXECUTE format('ALTER TABLE requests ALTER %1$I DROP NOT NULL, ALTER %1$I DROP DEFAULT', name);
    END LOOP;
END $$;
ALTER TABLE requests
    ADD event        bigint, -- the number of its request.received
    ADD large_action bigint, -- its bytes, if it is too large for a list to show
    DROP audience,
    ADD audience text[] GENERATED ALWAYS AS (
        CASE WHEN needs = '' THEN NULL WHEN strpos(needs, '"group":"') = 0 THEN '{"",*}'
             ELSE audience_of(needs) END) STORED,
    ALTER pruned TYPE bigint USING nullif(pruned, 0);
CREATE UNIQUE INDEX requests_by_name ON requests (name_key(request_id), agent) WHERE parent = '';
-- Of two wardens that would prompt for one action at once, the second fails and tries again.
CREATE UNIQUE INDEX requests_asked ON requests (digest, nullif(status = 'pending', false))
    WHERE prompt <> '' AND replaced_by = '';
CREATE INDEX requests_by_event ON requests (event) WHERE event IS NOT NULL;
CREATE INDEX requests_of_session ON requests (hashtext(session_id), created_at)
    WHERE session_id <> '';
CREATE INDEX requests_by_audience ON requests USING gin (audience) WHERE audience <> '{}';

-- An event's payloads: undoes warden/model/packed_text.h, or puts the action's digest back.
CREATE FUNCTION unpack(packed text) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    parts text[];
    bytes bytea;
BEGIN
    IF strpos(packed, E'\x01') = 0 THEN
        parts := string_to_array(packed, E'\x03');
        RETURN concat(parts[1], encode(sha256(convert_to(parts[2], 'UTF8')), 'hex')
                                || '","action":' || parts[2], parts[3]);
    END IF;
    bytes := convert_to(packed, 'UTF8');
    RETURN (SELECT string_agg(CASE n % 2 WHEN 1 THEN part ELSE convert_from(
                       substr(bytes, length(bytes) + 1 - split_part(part, ',', 1)::integer,
                              split_part(part, ',', 2)::integer), 'UTF8') END, '' ORDER BY n)
            FROM string_to_table(packed, E'\x01') WITH ORDINALITY AS pieces (part, n));
END $$;

-- A member of a payload, byte for byte. Postgres's JSON refuses a NUL, so DEL, which we always
-- write as an escape, stands in for it meanwhile.
CREATE FUNCTION member_of(payload text, key text) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN replace((replace(payload, '\u0000', E'\\/\x7f')::json -> key)::text,
                   E'\\/\x7f', '\u0000');

CREATE FUNCTION masked_in(content text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN split_part(CASE strpos(content, E'\x01') WHEN 0 THEN content ELSE unpack(content) END,
                      E'\x1f', 2);
CREATE FUNCTION payload_in(content text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN starts_with(content, E'\x02') THEN '{"erased":true}' ELSE split_part(
        CASE strpos(content, E'\x01') + strpos(content, E'\x03') WHEN 0 THEN content
             ELSE unpack(content) END, E'\x1f', 1) END;

-- A row for each event. Only a condition on a column `block...` saves splitting a block. The inner
-- OFFSET has a block split once, and the outer keeps its lists out of joins and sorts.
CREATE VIEW audit_events AS
SELECT first + place - 1 AS id, seq + place - 1 AS seq, at, chain,
       split_part(label, E'\x1f', 1) AS kind, request,
       split_part(label, E'\x1f', 2) AS agent, split_part(label, E'\x1f', 3) AS actor, session,
       split_part(label, E'\x1f', 4) AS tool, split_part(label, E'\x1f', 5) AS status,
       split_part(label, E'\x1f', 6) AS rule, split_part(label, E'\x1f', 7) AS approvers,
       masked_in(content) AS masked, payload_in(content) AS payload, label, content,
       encode(substr(proof, 1, 16), 'hex') AS salt, encode(substr(proof, 17), 'hex') AS hash,
       first AS block, last AS block_end, labels AS block_labels, sessions AS block_sessions,
       payloads AS block_payloads
FROM audit_blocks, LATERAL (
    SELECT place, each_label[place] AS label, each_session[place] AS session,
           each_request[place] AS request, each_payload[place] AS content,
           substr(proofs, 48 * place - 47, 48) AS proof
    FROM (SELECT *, generate_series(1, least(last - first + 1, 128)::integer) AS place
          FROM (SELECT string_to_array(labels, E'\x1e') AS each_label,
                       string_to_array(sessions, E'\x1e') AS each_session,
                       string_to_array(requests, E'\x1e') AS each_request,
                       string_to_array(payloads, E'\x1e') AS each_payload OFFSET 0) AS lists)
         AS places OFFSET 0) AS events;

-- The number of each event, and whose it is.
CREATE VIEW audit_places AS
SELECT * FROM (SELECT event AS number, true AS has_content, id AS request FROM requests
               UNION ALL SELECT number, has_content, request FROM audit_index) AS both_kinds
WHERE number IS NOT NULL;

-- The events again, to be found by `id` or `request`. Its form keeps Postgres from splitting a block
-- anew for each event: the range does not pass for selective, and a split is cached by `first` alone.
CREATE VIEW indexed_events AS
SELECT number AS id, at, split_part(label, E'\x1f', 1) AS kind, request,
       split_part(label, E'\x1f', 2) AS agent, split_part(label, E'\x1f', 3) AS actor, session,
       split_part(label, E'\x1f', 4) AS tool, split_part(label, E'\x1f', 5) AS status,
       split_part(label, E'\x1f', 6) AS rule, split_part(label, E'\x1f', 7) AS approvers,
       masked_in(content) AS masked, payload_in(content) AS payload, has_content
FROM audit_places
JOIN audit_blocks ON first / 128 = number / 128 AND coalesce(number BETWEEN first AND last, false)
JOIN LATERAL (SELECT id, label, session, content FROM audit_events WHERE block = first OFFSET 0) e
    ON e.id = number;

CREATE OR REPLACE VIEW audit_log AS
SELECT id AS number, at, kind, request AS id, agent, actor, session, tool, status, rule,
       string_to_array(approvers, ',') AS approvers,
       masked <> '' AS masked,
       regexp_replace(coalesce(nullif(masked, ''), payload),
                      '(?<!\\)((?:\\\\)*)\\u0000', '\1\\ufffd', 'g')::json AS payload
FROM indexed_events;

DROP TABLE old_events;
ANALYZE audit_blocks, audit_index;
