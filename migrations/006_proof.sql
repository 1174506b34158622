-- Chains whose writer has gone, and whose end a warden has noted in an audit.witnessed.
CREATE TABLE audit_witnessed (
    chain text COLLATE "C" PRIMARY KEY
);

-- A signed record of each pruning: see warden/proof/prune.h.
CREATE TABLE audit_prunes (
    through bigint PRIMARY KEY, -- the id of the last event that went
    record  text NOT NULL
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_prunes
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
