-- An account that is tied to a person at the OpenID provider: see warden/store/accounts.h.
ALTER TABLE accounts
    ADD issuer text NOT NULL DEFAULT '',
    ADD subject text NOT NULL DEFAULT '',
    ADD confirmed_until bigint NOT NULL DEFAULT 0; -- in ms
CREATE UNIQUE INDEX accounts_by_subject ON accounts (issuer, subject) WHERE subject <> '';

-- When the person proved who they are, in ms: for a browser's session, and for an approval, which
-- keeps how long ago that was. NULL if it is not known.
ALTER TABLE tokens ADD proved_at bigint;
ALTER TABLE approvals ADD signin_age_ms bigint;
