-- Erasure and retention: see warden/audit/erase.h and warden/store/erasure.h.

CREATE TABLE audit_erasures (
    number bigint PRIMARY KEY,
    record text NOT NULL -- signed
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_erasures
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- Its one row has the age from which the owner lets wardens erase, and how far they have got.
CREATE TABLE retention (
    keep_ms bigint, -- NULL: for ever
    through bigint NOT NULL
);
INSERT INTO retention VALUES (NULL, 0);

ALTER TABLE requests ADD erased bigint; -- the number of its row in audit_erasures
CREATE INDEX requests_erased ON requests (erased) WHERE erased IS NOT NULL;
CREATE INDEX requests_side_jobs ON requests (parent) WHERE parent <> '';
CREATE INDEX requests_pruned ON requests (changed_at) WHERE pruned <> 0 AND erased IS NULL;

ALTER TABLE agent_messages ADD request text COLLATE "C" NOT NULL DEFAULT ''; -- that sent it

-- The requests of these rows that ended before a time, with the side jobs that no other needs.
CREATE FUNCTION erasable(chosen text[], before bigint) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    WITH own AS MATERIALIZED (
        SELECT id, preview, changes FROM requests
        WHERE id = ANY (ARRAY(SELECT coalesce(nullif(parent, ''), id) FROM requests
                              WHERE id = ANY (chosen)))
        AND status NOT IN ('checking', 'pending', 'queued', 'running')
        AND changed_at < from_ms(before))
    SELECT id FROM own UNION
    SELECT id FROM requests
    WHERE parent <> '' AND (parent = ANY (ARRAY(SELECT id FROM own)) OR id = ANY (ARRAY(
        SELECT unnest(ARRAY[preview, changes]) FROM own WHERE preview <> '' OR changes <> '')))
    AND status NOT IN ('checking', 'pending', 'queued', 'running') AND changed_at < from_ms(before)
    AND id NOT IN (SELECT unnest(ARRAY[preview, changes]) FROM requests
                   WHERE status IN ('checking', 'pending', 'queued', 'running'))
$$;

-- What stays of an event's payloads: the two digests that its hash covers.
CREATE FUNCTION digests_of(content text, salt bytea) RETURNS text LANGUAGE sql STABLE
    RETURN E'\x02' || encode(sha256(convert_to(
               encode(salt, 'hex') || E'\n' || split_part(content, E'\x1f', 1), 'UTF8')), 'hex')
        || coalesce(encode(sha256(convert_to(
               nullif(split_part(content, E'\x1f', 2), ''), 'UTF8')), 'hex'), '');

-- Returns how many it has erased. chain_may_erase() in warden/model/hash_chain.h has the same kinds.
CREATE FUNCTION erase_events(numbers bigint[], before bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    chosen record;
    anew record;
    total bigint := 0;
BEGIN
    PERFORM set_config('warden.pruning', 'on', true);
    FOR chosen IN SELECT (SELECT max(first) FROM audit_blocks WHERE first <= number) AS block,
                         array_agg(number) AS numbers
                  FROM unnest(numbers) AS number GROUP BY 1
    LOOP
        SELECT count(*) FILTER (WHERE goes) AS events,
               string_agg(CASE WHEN goes THEN digests_of(unpack(content), salt) ELSE content END
                          || E'\x1e', '' ORDER BY place) AS payloads,
               string_agg(CASE WHEN goes THEN decode(repeat('00', 16), 'hex') ELSE salt END || hash,
                          '' ORDER BY place) AS proofs
        INTO anew
        FROM (SELECT first, last, labels, requests, payloads, proofs || '' AS proofs
              FROM audit_blocks WHERE first = chosen.block AND at < from_ms(before) OFFSET 0) AS b,
        LATERAL ROWS FROM (string_to_table(labels, E'\x1e'), string_to_table(requests, E'\x1e'),
                           string_to_table(payloads, E'\x1e'))
            WITH ORDINALITY AS events (label, request, content, place),
        LATERAL (SELECT substr(proofs, 48 * place::integer - 47, 16) AS salt,
                        substr(proofs, 48 * place::integer - 31, 32) AS hash,
                        first + place - 1 = ANY (chosen.numbers) AND NOT starts_with(content, E'\x02')
                        AND CASE request WHEN '' THEN split_part(label, E'\x1f', 1) IN
                            ('message.forged', 'message.unusable', 'alert.raised', 'job.outcome_ignored',
                             'session.task')
                            ELSE split_part(label, E'\x1f', 1) <> 'request.erased' END AS goes) AS parts
        WHERE place <= last - first + 1;
        CONTINUE WHEN anew.events = 0;
        UPDATE audit_blocks SET payloads = anew.payloads, proofs = anew.proofs
        WHERE first = chosen.block;
        total := total + anew.events;
    END LOOP;
    PERFORM set_config('warden.pruning', '', true);
    RETURN total;
END $$;

-- Erases requests that erasable() has given, and events of no request, from every table.
CREATE FUNCTION erase(erasure bigint, ids text[], other_events bigint[], before bigint,
                      OUT requests bigint, OUT events bigint) LANGUAGE plpgsql AS $$
BEGIN
    events := erase_events(other_events || ARRAY(
        SELECT number FROM unnest(ids) AS chosen (id),
        LATERAL (SELECT number FROM audit_places WHERE request = chosen.id OFFSET 0) AS its), before);
    WITH gone AS (
        UPDATE requests SET erased = erasure, fingerprint = '', body = '', action = '', digest = '',
            result = '', sensitive = '', findings = '', preview = '', preview_digest = '',
            origin = '', changes = '', changes_summary = '', omitted = '', milestones = '',
            stop_reason = '', large_action = NULL,
            needs = regexp_replace(needs, '"reason":"(?:[^"\\]|\\.)*"', '"reason":""', 'g')
        WHERE id = ANY (ids) AND erased IS NULL AND changed_at < from_ms(before)
        AND status NOT IN ('checking', 'pending', 'queued', 'running')
        RETURNING id, parent, agent, request_id, prompt, replaced_by, changed_at),
    a AS (DELETE FROM grants WHERE request IN (SELECT id FROM gone)),
    b AS (DELETE FROM mcp_calls WHERE (agent, request_id) IN (SELECT agent, request_id FROM gone)),
    c AS (DELETE FROM agent_messages WHERE request IN (SELECT id FROM gone) OR request = ''
          AND (sender, sent_at) IN (SELECT agent, to_ms(changed_at) FROM gone)),
    d AS (DELETE FROM notices WHERE key IN (SELECT prompt FROM gone WHERE replaced_by = '')
          AND key <> '' OR substring(payload FROM '"id":"(\w+)"') IN (SELECT id FROM gone)),
    e AS (DELETE FROM outbox WHERE NOT starts_with(topic, 'results.') -- which are still owed
          AND substring(payload FROM '"id":"(\w+)"') IN (SELECT id FROM gone)),
    f AS (DELETE FROM job_output WHERE id IN (SELECT id FROM gone))
    SELECT count(*) FILTER (WHERE parent = '') INTO requests FROM gone;
END $$;

-- The same for the wardens' role, which may erase only what is as old as the owner has said.
CREATE FUNCTION erase_expired(erasure bigint, ids text[], other_events bigint[], before bigint,
                              OUT requests bigint, OUT events bigint)
LANGUAGE sql SECURITY DEFINER AS $$
    SELECT must(coalesce(before <= to_ms(now()) - (SELECT max(keep_ms) FROM retention), false),
                'the owner has not allowed that retention; run `warden migrate`');
    SELECT * FROM erase(erasure, ids, other_events, before);
$$;
REVOKE ALL ON FUNCTION erase_expired FROM PUBLIC;
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION erase_expired SET search_path = %I, pg_temp', current_schema());
END $$;
