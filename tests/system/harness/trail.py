"""A long audit trail, made up in SQL. Its hashes are no chain, so it does not verify."""

from functools import partial

from harness import blocks
from harness.programs import wait_for

BOOK = 32768

# Request r has three events, as when its code is checked. Agent 0 never uses tool 0, though both
# are common. One request in RARE has an approver, a rule and a word of its own.
STEPS = """
(SELECT n, n / 3 AS r, n % 3 AS step,
        {first} + n / {together} * {together} * {stride} + n % {together} AS id,
        timestamptz '2026-01-01Z' + n / {together} * {together} * interval '{gap}' AS at,
        timestamptz '2026-01-01Z' + n / 3 * 3 / {together} * {together} * interval '{gap}' AS asked
 FROM generate_series({start}::bigint, {end} - 1, {every}) AS n) AS a,
LATERAL (SELECT lpad(to_hex(to_ms(asked)), 11, '0') || lpad(to_hex(r), 13, '0') AS request,
                'agent' || r % 20 AS agent, 's' || r / 4 AS session, r % {rare} = 7 AS rare,
                'tool' || CASE r % 20 WHEN 0 THEN 1 ELSE r / 20 % 10 END AS tool,
                CASE WHEN r % 13 = 0 THEN 'denied' ELSE 'allowed' END AS status) AS b,
LATERAL (SELECT CASE WHEN rare THEN 'rare' ELSE 'rule-' || tool END AS rule,
                CASE WHEN rare THEN 'approver1,approver2' ELSE '' END AS approvers) AS c
"""
ROWS = """
INSERT INTO requests (id, event, agent, request_id, session_id, tool_name, fingerprint, status,
    rule, needs, decided_by, created_at, changed_at)
SELECT request, id, agent, 'made-up-' || r, session, tool, '0123456789abcdef', status, rule, '',
    approvers, at, at FROM
"""
EVENTS = """
SELECT id, n AS seq, at, 'made-up' AS chain,
       (ARRAY['request.received', 'request.decided', 'request.finished'])[step + 1] AS kind,
       request, agent, '' AS actor, session, tool,
       CASE step WHEN 2 THEN status ELSE '' END AS status,
       CASE step WHEN 0 THEN '' ELSE rule END AS rule,
       CASE step WHEN 2 THEN approvers ELSE '' END AS approvers,
       '' AS masked, '{"reason":"' || CASE WHEN rare THEN 'Needle ' ELSE '' END
           || repeat('word ', 50) || r || '"}' AS payload,
       repeat('5', 32) AS salt, repeat('a', 64) AS hash, id - n % TOGETHER AS block FROM
"""


def fill(s, count, rare, gap, together=1, stride=1):
    """Events are `gap` apart in time, but for those of one block: so many are `together`, a power
    of two. Blocks are `stride` apart. No warden may write meanwhile."""
    first = s.sql("SELECT (nextval('event_numbers') / 128 + 1) * 128 AS id")[0]["id"]
    shape = {"first": first, "rare": rare, "gap": gap, "together": together, "stride": stride}
    for start in range(0, count, 3 * BOOK):
        steps = partial(STEPS.format, start=start, end=min(start + 3 * BOOK, count), **shape)
        s.sql(ROWS + steps(every=3))
        s.sql(blocks.store(EVENTS.replace("TOGETHER", str(together)) + steps(every=1)))
    s.sql("SELECT setval('event_numbers', max(last)) FROM audit_blocks")
    s.sql("ANALYZE requests, audit_blocks, audit_index")


def wait_for_summaries(s, timeout=90):
    behind = (
        f"SELECT max(first) / {BOOK} - (SELECT count(*) FROM audit_books) AS n FROM audit_blocks"
    )
    wait_for(lambda: s.sql(behind)[0]["n"] == 0, "the summaries", timeout)
