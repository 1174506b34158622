-- warden/store/mcp_calls.h describes it.
CREATE TABLE mcp_calls (
    call       text COLLATE "C" PRIMARY KEY, -- digest of agent, session, tool and arguments
    request    text COLLATE "C" NOT NULL UNIQUE, -- may be recorded only a moment later
    request_id text NOT NULL,
    holder     text COLLATE "C" NOT NULL,
    joined_at  timestamptz NOT NULL DEFAULT now(),
    busy_until timestamptz NOT NULL DEFAULT '-infinity'
);
CREATE INDEX mcp_calls_by_holder ON mcp_calls (holder);
