-- Recent attempts to sign in by password, so that all wardens throttle together.
CREATE TABLE signin_attempts (
    name_digest text PRIMARY KEY, -- people type passwords into the name field
    count       bigint NOT NULL,
    ends_at     timestamptz NOT NULL
);
CREATE INDEX signin_attempts_end ON signin_attempts (ends_at);
