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
ALTER TABLE audit_blocks ALTER proofs SET STORAGE EXTERNAL; -- hashes do not compress
DO $$ BEGIN
    ALTER TABLE audit_blocks ALTER labels SET COMPRESSION lz4, ALTER sessions SET COMPRESSION lz4,
        ALTER requests SET COMPRESSION lz4, ALTER payloads SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
END $$;

-- A row for each event that no request's column `event` names.
CREATE TABLE audit_index (
    number      bigint NOT NULL,
    has_content boolean NOT NULL, -- a request's body, action or result
    request     text COLLATE "C" NOT NULL
);

CREATE SEQUENCE event_numbers;
SELECT setval('event_numbers', nextval(pg_get_serial_sequence('old_events', 'id')), false);

-- The first of so many numbers in a row. The table's lock is for warden/store/audit_watermark.c.
-- The other keeps two writers from drawing by turns, and the exception gives it back at once.
CREATE FUNCTION take_event_numbers(wanted bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    newest bigint;
BEGIN
    LOCK audit_blocks IN ROW EXCLUSIVE MODE;
    BEGIN
        PERFORM pg_advisory_xact_lock(x'77617264656e0100'::bigint);
        SELECT max(nextval('event_numbers')) INTO newest FROM generate_series(1, wanted);
        RAISE SQLSTATE 'WDONE';
    EXCEPTION WHEN SQLSTATE 'WDONE' THEN
        RETURN newest - wanted + 1;
    END;
END $$;

-- The events so far. What no warden can have written is made to fit, and still fails to verify.
CREATE FUNCTION pg_temp.plain(text) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN replace(replace(replace(replace($1, E'\x01', '?'), E'\x02', '?'), E'\x1e', '?'),
                   E'\x1f', '?');
CREATE FUNCTION pg_temp.bytes(hex text, digits integer) RETURNS bytea LANGUAGE sql IMMUTABLE
    RETURN decode(CASE WHEN length(hex) = digits AND ltrim(hex, '0123456789abcdef') = '' THEN hex
                       ELSE repeat('0', digits) END, 'hex');
INSERT INTO audit_blocks
SELECT first, last, block.* FROM (
    SELECT min(id) AS first, max(id) AS last FROM (
        SELECT id, count(*) FILTER (WHERE starts) OVER (ORDER BY id) AS run,
               sum(bytes) OVER (ORDER BY id) / 131072 AS part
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

-- Rows that are there keep their own copies.
ALTER TABLE requests
    ADD event        bigint, -- the number of its request.received
    ADD large_action bigint, -- its bytes, if it is too large for a list to show
    ALTER body DROP NOT NULL,
    ALTER action DROP NOT NULL,
    ALTER result DROP NOT NULL,
    ALTER digest DROP NOT NULL,
    ALTER due_at DROP NOT NULL,
    ALTER attempt DROP NOT NULL,
    ALTER lost_attempts DROP NOT NULL;
CREATE INDEX requests_by_event ON requests (event) WHERE event IS NOT NULL;
DROP INDEX requests_by_name, requests_of_session;
CREATE UNIQUE INDEX requests_by_name ON requests (request_id, agent) WHERE parent = '';
CREATE INDEX requests_of_session ON requests (hashtext(session_id), created_at)
    WHERE session_id <> '';

-- What warden/model/packed_text.h has packed.
CREATE FUNCTION unpack_text(packed text) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    bytes bytea := convert_to(packed, 'UTF8');
BEGIN
    RETURN (SELECT string_agg(CASE n % 2 WHEN 1 THEN part ELSE convert_from(
                       substr(bytes, length(bytes) + 1 - split_part(part, ',', 1)::integer,
                              split_part(part, ',', 2)::integer), 'UTF8') END, '' ORDER BY n)
            FROM string_to_table(packed, E'\x01') WITH ORDINALITY AS parts (part, n));
END $$;

-- A member of a payload, byte for byte. Postgres's JSON refuses a NUL, so DEL, which we always
-- write as an escape, stands in for it meanwhile.
CREATE FUNCTION member_of(payload text, key text) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN replace((replace(payload, '\u0000', E'\\/\x7f')::json -> key)::text,
                   E'\\/\x7f', '\u0000');

-- A row for each event. Only a condition on a column `block...` saves unpacking a block.
CREATE VIEW audit_events AS
SELECT first + place - 1 AS id, seq + place - 1 AS seq, at, chain,
       split_part(label, E'\x1f', 1) AS kind, request,
       split_part(label, E'\x1f', 2) AS agent, split_part(label, E'\x1f', 3) AS actor, session,
       split_part(label, E'\x1f', 4) AS tool, split_part(label, E'\x1f', 5) AS status,
       split_part(label, E'\x1f', 6) AS rule, split_part(label, E'\x1f', 7) AS approvers,
       split_part(content, E'\x1f', 2) AS masked, split_part(content, E'\x1f', 1) AS payload,
       substr(proof, 1, 32) AS salt, substr(proof, 33) AS hash, label,
       first AS block, last AS block_end, labels AS block_labels, sessions AS block_sessions
FROM audit_blocks,
LATERAL (SELECT string_to_array(labels, E'\x1e') AS each_label,
                string_to_array(sessions, E'\x1e') AS each_session,
                string_to_array(requests, E'\x1e') AS each_request,
                string_to_array(payloads, E'\x1e') AS each_payload, proofs || '' AS each_proof,
                least(last - first + 1, 128)::integer AS events OFFSET 0) AS lists,
LATERAL (SELECT generate_series(1, events) AS place) AS places,
LATERAL (SELECT each_label[place] AS label, each_session[place] AS session,
                each_request[place] AS request,
                encode(substr(each_proof, 48 * place - 47, 48), 'hex') AS proof,
                CASE WHEN starts_with(each_payload[place], E'\x02') THEN '{"erased":true}'
                     WHEN strpos(each_payload[place], E'\x01') = 0 THEN each_payload[place]
                     ELSE unpack_text(each_payload[place]) END AS content) AS parts;

-- The number of each event, and whose it is.
CREATE VIEW audit_places AS
SELECT * FROM (SELECT event AS number, true AS has_content, id AS request FROM requests
               UNION ALL SELECT number, has_content, request FROM audit_index) AS both_kinds
WHERE number IS NOT NULL;

-- The events again, to be found by `id` or `request`.
CREATE VIEW indexed_events AS
SELECT number AS id, at, kind, p.request, agent, actor, session, tool, status, rule, approvers,
       masked, payload, label, has_content
FROM audit_places p JOIN audit_events e
    ON block / 128 = number / 128 AND number BETWEEN block AND block_end AND e.id = number;

CREATE OR REPLACE VIEW audit_log AS
SELECT id AS number, at, kind, request AS id, agent, actor, session, tool, status, rule,
       string_to_array(approvers, ',') AS approvers,
       masked <> '' AS masked,
       regexp_replace(coalesce(nullif(masked, ''), payload),
                      '(?<!\\)((?:\\\\)*)\\u0000', '\1\\ufffd', 'g')::json AS payload
FROM indexed_events;

DROP TABLE old_events;
ANALYZE audit_blocks, audit_index;
