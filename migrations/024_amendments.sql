-- The request that took the place of one whose parameters a person changed.
CREATE TABLE amendments (
    original text PRIMARY KEY,
    amended text NOT NULL UNIQUE,
    account text NOT NULL
);

ALTER TABLE approvals
    ADD counted_for text, -- the rules that it met when it was last counted
    ADD needs_recount boolean NOT NULL DEFAULT false; -- its account has changed since
CREATE INDEX approvals_to_recount ON approvals (prompt) WHERE needs_recount;
