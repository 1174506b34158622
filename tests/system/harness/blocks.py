"""Writing events into the store's blocks by SQL, as an intruder or a made-up trail needs to."""

# From a relation with the columns of the view audit_events. Those of one `block` have to fit one.
STORE = r"""
WITH given AS MATERIALIZED ({events}),
indexed AS (
    INSERT INTO audit_index
    SELECT id, kind ~ '^(request.(received|decided|pending|finished)|side_job.created)$', request
    FROM given WHERE NOT EXISTS (SELECT FROM requests WHERE event = given.id))
INSERT INTO audit_blocks
SELECT min(id), max(id), min(seq), min(at), min(chain),
    string_agg(concat_ws(E'\x1f', kind, agent, actor, tool, status, rule, approvers) || E'\x1e',
               '' ORDER BY id),
    string_agg(session || E'\x1e', '' ORDER BY id), string_agg(request || E'\x1e', '' ORDER BY id),
    string_agg(decode(salt || hash, 'hex'), '' ORDER BY id),
    string_agg(concat_ws(E'\x1f', payload, nullif(masked, '')) || E'\x1e', '' ORDER BY id)
FROM given GROUP BY block ORDER BY block
"""
COLUMNS = """id, seq, at, chain, kind, request, agent, actor, session, tool, status, rule,
    approvers, masked, payload, salt, hash"""


def store(events):
    return STORE.format(events=events)


def open_up(connection):
    """Puts a table in the place of the view audit_events, so that single events can be changed."""
    connection.execute(f"""
        ALTER VIEW audit_events RENAME TO stored_events;
        CREATE TABLE audit_events AS SELECT {COLUMNS} FROM stored_events;
        CREATE TEMP TABLE untouched AS TABLE audit_events
    """)


def close(connection):
    """If that table was changed, each of its events becomes a block."""
    differs = """(TABLE audit_events EXCEPT ALL TABLE untouched)
        UNION ALL (TABLE untouched EXCEPT ALL TABLE audit_events) LIMIT 1"""
    if connection.execute(differs).fetchall():
        connection.execute("TRUNCATE audit_blocks, audit_index")
        connection.execute(store("SELECT *, id AS block FROM audit_events"))
    connection.execute("DROP TABLE audit_events; ALTER VIEW stored_events RENAME TO audit_events")
