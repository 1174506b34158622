-- A signed record of each recovery from a restore: see warden/audit/gap.h.
CREATE TABLE audit_gaps (
    number bigint PRIMARY KEY,
    record text NOT NULL
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_gaps
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- Has a row from the start of `warden recover` until its end. No warden serves meanwhile.
CREATE TABLE recovery (started_at timestamptz NOT NULL DEFAULT now());

-- Wardens write its one row to learn whether they can commit.
CREATE TABLE write_probe (written_at timestamptz NOT NULL);
INSERT INTO write_probe VALUES (now());
