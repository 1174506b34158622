-- Equal calls may wait side by side: see warden/store/mcp_calls.h. Times are in ms since 1970.
ALTER TABLE mcp_calls
    DROP CONSTRAINT mcp_calls_pkey,
    DROP CONSTRAINT mcp_calls_agent_request_id_key,
    ADD PRIMARY KEY (agent, request_id),
    DROP busy_until,
    ADD held boolean NOT NULL DEFAULT false,
    ADD seen_at bigint NOT NULL DEFAULT 0, -- when its client was last known to wait
    ADD asked_at bigint;                   -- since when a sign of life is owed
CREATE INDEX mcp_calls_equal ON mcp_calls (call);
