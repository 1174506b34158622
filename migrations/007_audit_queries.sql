-- Summaries of the trail, made in the background. warden/store/books.h describes them.
CREATE TABLE audit_books (
    book          bigint PRIMARY KEY,
    first_at      timestamptz NOT NULL,
    last_at       timestamptz NOT NULL,
    sessions      integer[] NOT NULL, -- the hashtext() of each
    session_pages bigint[] NOT NULL   -- in the same order
);
ALTER TABLE audit_books ALTER sessions SET STORAGE EXTERNAL; -- hashes do not compress

CREATE TABLE audit_sums (
    book      bigint NOT NULL,
    pages     bigint NOT NULL,
    events    bigint NOT NULL,
    kind      text NOT NULL,
    agent     text NOT NULL,
    actor     text NOT NULL,
    tool      text NOT NULL,
    status    text NOT NULL,
    rule      text NOT NULL,
    approvers text NOT NULL
);
CREATE INDEX audit_sums_of ON audit_sums (book);

-- Its one row has the last event that went to Kafka.
CREATE TABLE audit_topic (sent bigint NOT NULL);
INSERT INTO audit_topic VALUES (0);

-- For readers: see docs/audit.md. Postgres's JSON operators refuse a NUL, so it becomes U+FFFD.
CREATE VIEW audit_log AS
SELECT id AS number, at, kind, request AS id, agent, actor, session, tool, status, rule,
       string_to_array(approvers, ',') AS approvers,
       masked <> '' AS masked,
       regexp_replace(coalesce(nullif(masked, ''), payload),
                      '(?<!\\)((?:\\\\)*)\\u0000', '\1\\ufffd', 'g')::json AS payload
FROM audit_events;

CREATE VIEW request_log AS
SELECT id, agent, request_id, session_id AS session, tool_name AS tool, status, rule,
       string_to_array(decided_by, ',') AS approvers, created_at, changed_at
FROM requests WHERE parent = '';
