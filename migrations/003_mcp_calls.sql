-- warden/store/mcp_calls.h describes it.
CREATE TABLE mcp_calls (
    call       text COLLATE "C" PRIMARY KEY, -- digest of agent, session, tool and arguments
    agent      text COLLATE "C" NOT NULL,
    request_id text COLLATE "C" NOT NULL, -- its request may be recorded only a moment later
    holder     text COLLATE "C" NOT NULL,
    joined_at  timestamptz NOT NULL DEFAULT now(),
    busy_until timestamptz NOT NULL DEFAULT '-infinity',
    UNIQUE (agent, request_id)
);
CREATE INDEX mcp_calls_by_holder ON mcp_calls (holder);
