-- Every rule set that a warden has put in force. Decisions name theirs by its digest.
CREATE TABLE rule_sets (
    digest          text PRIMARY KEY,
    first_loaded_at timestamptz NOT NULL DEFAULT now(),
    last_loaded_at  timestamptz NOT NULL DEFAULT now()
);

-- Its rule files, packs and program tables, in the order that the digest covers them.
CREATE TABLE rule_files (
    rule_set text NOT NULL REFERENCES rule_sets,
    place    integer NOT NULL,
    name     text NOT NULL, -- where the set was first loaded from
    content  bytea NOT NULL,
    PRIMARY KEY (rule_set, place)
);
