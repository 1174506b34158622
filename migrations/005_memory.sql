-- What the rules remember. warden/store/memory.h describes it. Times are in ms since 1970.

CREATE TABLE memory_totals (
    key    text COLLATE "C" PRIMARY KEY,
    amount numeric NOT NULL -- the sum of the key's rows in memory_shares
);

CREATE TABLE memory_shares (
    request    text COLLATE "C" NOT NULL,
    agent      text NOT NULL,
    key        text COLLATE "C" NOT NULL,
    amount     bigint NOT NULL CHECK (amount > 0),
    window_ms  bigint NOT NULL,
    expires_at bigint -- NULL while the request is open
);
CREATE INDEX memory_shares_held ON memory_shares (request) WHERE expires_at IS NULL;
CREATE INDEX memory_shares_spent ON memory_shares (agent, expires_at) WHERE expires_at IS NOT NULL;

-- In these two the newest row counts. A writer deletes the older ones that nobody holds.
CREATE TABLE memory_marks (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    agent      text NOT NULL,
    session_id text NOT NULL, -- '' for the agent as a whole
    name       text COLLATE "C" NOT NULL,
    at         bigint NOT NULL
);
CREATE INDEX memory_marks_of ON memory_marks (agent, session_id, name);

CREATE TABLE memory_milestones (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key       text COLLATE "C" NOT NULL,
    succeeded boolean NOT NULL,
    at        bigint NOT NULL
);
CREATE INDEX memory_milestones_of ON memory_milestones (key);

CREATE TABLE agent_messages (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    recipient text NOT NULL,
    sender    text NOT NULL,
    text      text NOT NULL,
    marks     text NOT NULL,
    sent_at   bigint NOT NULL
);
CREATE INDEX agent_messages_for ON agent_messages (recipient, id);

CREATE INDEX requests_untrusted ON requests (agent, created_at)
    WHERE marks <> '' AND 'untrusted' = ANY (string_to_array(marks, ','));
