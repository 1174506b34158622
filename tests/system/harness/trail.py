"""A long audit trail, made up in SQL. Its hashes are no chain, so it does not verify."""

from harness import blocks
from harness.programs import wait_for

BOOK = 32768

# Request r has three events, as when its code is checked. Agent 0 never uses tool 0, though both
# are common. One request in RARE has an approver, a rule and a word of its own.
FILL = """
SELECT id, n AS seq,
       timestamptz '2026-01-01Z' + n / {together} * {together} * interval '{gap}' AS at,
       'made-up' AS chain,
       (ARRAY['request.received', 'request.decided', 'request.finished'])[step + 1] AS kind,
       lpad(to_hex(r), 24, '0') AS request, agent, '' AS actor, 's' || r / 4 AS session, tool,
       CASE step WHEN 2 THEN status ELSE '' END AS status,
       CASE WHEN step = 0 THEN '' WHEN rare THEN 'rare' ELSE 'rule-' || tool END AS rule,
       CASE WHEN step = 2 AND rare THEN 'approver1,approver2' ELSE '' END AS approvers,
       '' AS masked, '{{"reason":"' || CASE WHEN rare THEN 'Needle ' ELSE '' END
           || repeat('word ', 50) || r || '"}}' AS payload,
       repeat('5', 32) AS salt, repeat('a', 64) AS hash, n / {together} AS block
FROM (SELECT n, n / 3 AS r, n % 3 AS step,
             {first} + n / {together} * {together} * {stride} + n % {together} AS id
      FROM generate_series({start}::bigint, {end} - 1) AS n) AS a,
LATERAL (SELECT 'agent' || r % 20 AS agent, r % {rare} = 7 AS rare,
                'tool' || CASE r % 20 WHEN 0 THEN 1 ELSE r / 20 % 10 END AS tool,
                CASE WHEN r % 13 = 0 THEN 'denied' ELSE 'allowed' END AS status) AS b
"""


def fill(s, count, rare, gap, together=1, stride=1):
    """Events are `gap` apart in time, but for those of one block: so many are `together`, a power
    of two. Blocks are `stride` apart. No warden may write meanwhile."""
    first = s.sql("SELECT (nextval('event_numbers') / 128 + 1) * 128 AS id")[0]["id"]
    shape = {"first": first, "rare": rare, "gap": gap, "together": together, "stride": stride}
    for start in range(0, count, BOOK):
        s.sql(blocks.store(FILL.format(start=start, end=min(start + BOOK, count), **shape)))
    s.sql("SELECT setval('event_numbers', max(last)) FROM audit_blocks")


def wait_for_summaries(s, timeout=90):
    behind = (
        f"SELECT max(first) / {BOOK} - (SELECT count(*) FROM audit_books) AS n FROM audit_blocks"
    )
    wait_for(lambda: s.sql(behind)[0]["n"] == 0, "the summaries", timeout)
