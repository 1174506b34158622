"""What a limit costs, with no history and with much.

Run with pytest -s; see docs/stateful-rules.md.
"""

import time

from harness.programs import wait_for

RULES = """
version: 1
agents: {worker: {auth: topic, tools: [plain, limited]}}
tools: {plain: {}, limited: {}}
rules:
  - {id: usual, tool: [plain, limited], then: allow}
  - {id: limit, tool: limited, over: {calls: 1000000000, within: 24h}, then: deny}
"""
REQUESTS, HISTORY = 1000, 200_000


def seconds(s, tool):
    allowed = "SELECT count(*) FROM requests WHERE status = 'allowed'"
    goal = s.sql(allowed)[0]["count"] + REQUESTS
    start = time.perf_counter()
    s.publish("requests.worker", *[{"tool_name": tool, "parameters": {}}] * REQUESTS)
    wait_for(lambda: s.sql(allowed)[0]["count"] == goal)
    return time.perf_counter() - start


def test_limit(stack):
    s = stack(RULES, executors=0)
    seconds(s, "plain")
    plain, fresh = seconds(s, "plain"), seconds(s, "limited")
    s.sql(
        "INSERT INTO memory_shares SELECT n, agent, key, amount, window_ms, expires_at"
        " FROM (SELECT * FROM memory_shares LIMIT 1) one, generate_series(1, %s) n",
        HISTORY,
    )
    s.sql("UPDATE memory_totals SET amount = (SELECT sum(amount) FROM memory_shares)")
    later = seconds(s, "limited")
    print(f"\na limit: {REQUESTS / fresh:.0f} a second, {fresh / plain:.1f} times as long as none")
    print(f"with {HISTORY} in its window: {later / fresh:.2f} times as long again")
