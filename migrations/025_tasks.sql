-- A session's task and tools: see warden/store/session_tasks.h.

ALTER TABLE tokens ADD tools text NOT NULL DEFAULT ''; -- with commas between; '' for all
CREATE INDEX tokens_of_session ON tokens (subject, session_id) WHERE session_id <> '';

CREATE TABLE session_tasks (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    agent      text NOT NULL,
    session_id text NOT NULL,
    text       text NOT NULL,
    at         timestamptz NOT NULL, -- that of its event
    expires_at timestamptz NOT NULL
);
CREATE INDEX session_tasks_of ON session_tasks (agent, session_id);

-- A task's event can be erased, and takes the task's copies with it.
CREATE OR REPLACE FUNCTION erase_events(numbers bigint[], before bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    chosen record;
    anew record;
    total bigint := 0;
BEGIN
    FOR chosen IN SELECT agent, session, at FROM unnest(numbers) AS wanted,
        LATERAL (SELECT FROM audit_index WHERE number = wanted AND request || '' = '' OFFSET 0) AS others,
        LATERAL (SELECT * FROM indexed_events WHERE id = wanted OFFSET 0) AS its
        WHERE kind = 'session.task' AND at < from_ms(before)
    LOOP
        DELETE FROM session_tasks
        WHERE agent = chosen.agent AND session_id = chosen.session AND at <= chosen.at;
        UPDATE requests
        SET origin = regexp_replace(origin, '^\{"task":"(?:[^"\\]|\\.)*",?', '{')
        WHERE hashtext(session_id) = hashtext(chosen.session) AND session_id = chosen.session
        AND session_id <> '' AND agent = chosen.agent AND starts_with(origin, '{"task":');
    END LOOP;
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
