-- The groups that may see a request: see warden/store/visibility.h. Every approver is in the group ''.
-- It is a pattern and not a JSON operator, because those refuse a NUL anywhere in the text.
-- Were it in SQL, Postgres would parse it for each statement that writes a request.
CREATE FUNCTION audience_of(needs text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (SELECT coalesce(array_agg(DISTINCT hit[1]), '{""}') || '{*}'
            FROM regexp_matches(needs, '"group":"([^"]+)"', 'g') AS hit);
END $$;

ALTER TABLE requests ADD audience text[] NOT NULL
    GENERATED ALWAYS AS (CASE needs WHEN '' THEN '{}' ELSE audience_of(needs) END) STORED;
CREATE INDEX requests_by_audience ON requests USING gin (audience) WHERE audience <> '{}';

DROP INDEX requests_waiting_for;
