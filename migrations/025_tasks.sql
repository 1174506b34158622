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
ALTER FUNCTION erase_events RENAME TO erase_payloads;
CREATE FUNCTION erase_events(numbers bigint[], before bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    chosen record;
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
    RETURN erase_payloads(numbers, before);
END $$;
