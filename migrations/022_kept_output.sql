-- Output that results had no room for: see warden/store/kept_output.h.

CREATE TABLE kept_output (
    id      text COLLATE "C" NOT NULL,
    attempt bigint NOT NULL,
    part    text COLLATE "C" NOT NULL,
    start   bigint NOT NULL, -- of these bytes, in the part
    until   timestamptz NOT NULL,
    bytes   bytea NOT NULL,
    PRIMARY KEY (id, attempt, part, start)
);
