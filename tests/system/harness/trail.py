"""A long audit trail, made up in SQL. Its hashes are no chain, so it does not verify."""

from harness.programs import wait_for

BOOK = 32768

# Request r has three events, as when its code is checked. Agent 0 never uses tool 0, though both
# are common. One request in RARE has an approver, a rule and a word of its own.
FILL = """
INSERT INTO audit_events (id, seq, at, chain, kind, request, agent, actor, session, tool, status,
                          rule, approvers, payload, salt, hash) OVERRIDING SYSTEM VALUE
SELECT {first} + n * {stride}, n, timestamptz '2026-01-01Z' + n * interval '{gap}', 'made-up',
       (ARRAY['request.received', 'request.decided', 'request.finished'])[step + 1],
       left(encode(sha256((agent || E'\\nr-' || r)::bytea), 'hex'), 24), agent, '',
       's' || r / 4, tool, CASE step WHEN 2 THEN status ELSE '' END,
       CASE WHEN step = 0 THEN '' WHEN rare THEN 'rare' ELSE 'rule-' || tool END,
       CASE WHEN step = 2 AND rare THEN 'approver1,approver2' ELSE '' END,
       '{{"reason":"' || CASE WHEN rare THEN 'Needle ' ELSE '' END
           || repeat('word ', 50) || r || '"}}',
       repeat('5', 32), repeat('a', 64)
FROM (SELECT n, n / 3 AS r, n % 3 AS step FROM generate_series(0::bigint, {count} - 1) AS n) AS a,
LATERAL (SELECT 'agent' || r % 20 AS agent, r % {rare} = 7 AS rare,
                'tool' || CASE r % 20 WHEN 0 THEN 1 ELSE r / 20 % 10 END AS tool,
                CASE WHEN r % 13 = 0 THEN 'denied' ELSE 'allowed' END AS status) AS b
"""


def fill(s, count, rare, gap, stride=1):
    """Events are `gap` apart in time, and `stride` in number. No warden may write meanwhile."""
    first = s.sql("SELECT coalesce(max(id), 0) + 1 AS id FROM audit_events")[0]["id"]
    s.sql(FILL.format(first=first, count=count, rare=rare, gap=gap, stride=stride))
    s.sql("SELECT setval(pg_get_serial_sequence('audit_events', 'id'), max(id)) FROM audit_events")


def wait_for_summaries(s, timeout=90):
    behind = f"SELECT max(id) / {BOOK} - (SELECT count(*) FROM audit_books) AS n FROM audit_events"
    wait_for(lambda: s.sql(behind)[0]["n"] == 0, "the summaries", timeout)
