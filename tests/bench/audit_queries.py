"""First pages and stories with 5 million events. Run with pytest -s; see docs/audit.md.

It needs 4 GB of disk for some minutes. EVENTS in the environment sets another size, and
TOGETHER how many events share a block: 1 for a quiet warden, 128 for one under load.
"""

import os
import statistics
import time
from pathlib import Path

from harness import trail
from harness.web import Client
from harness.work import RULES

EVENTS = int(os.environ.get("EVENTS", 5_013_000))  # the last book, which has no summary, is full
TOGETHER = int(os.environ.get("TOGETHER", 4))
QUERIES = [
    "events",
    "events?agent=agent3",
    "events?agent=absent",
    "events?agent=agent0&tool=tool0",
    "events?agent=agent3&tool=tool4&status=denied",
    "events?session=s1",
    "events?session=absent",
    "events?status=denied",
    "events?rule=rare",
    "events?approver=approver2",
    "events?kind=job",
    "events?until=2026-01-02",
    "events?since=2027-01-01",
    "events?since=2026-01-10&until=2026-01-11&agent=agent3",
    "events?text=word",
    "events?text=absent",
    "events?text=%22absent%22",
    "requests/r-oldest",
    "counts?by=agent,status",
    "counts?by=day",
    "counts?by=status&text=needle",
    "counts?of=requests&by=agent,status",
    "counts?of=requests&by=day&agent=agent3",
    "counts?of=requests&by=approver",
    "counts?of=requests&by=status&since=2026-02-20",
    "counts?of=requests&by=status&session=s1",
    "counts?of=requests&by=status&kind=job",
    "counts?of=requests&by=status&text=needle",
    "requests?status=pending",
    "requests?status=rejected",
    "requests?text=needle",
]
QUERIES += [query.replace("events", "requests") for query in QUERIES if query.startswith("events")]


def processor_seconds(pids):
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def test_queries(stack):
    s = stack(RULES, {"audit_topic": False}, executors=0)
    client = Client(s, s.add_user("auditor1", role="auditor"))
    s.result("worker", s.ask("worker", "note", {"text": "x"}, request_id="r-oldest"))
    try:
        trail.fill(s, EVENTS, rare=20_000, gap="1 second", together=TOGETHER)
        trail.wait_for_summaries(s, timeout=1800)
        backends = (
            "SELECT pid FROM pg_stat_activity WHERE application_name = 'warden' AND datname = %s"
        )
        print(f"\n{EVENTS} events; median of 9 or of 10 s, and the processor time of Postgres")
        for query in QUERIES:
            pids = [row["pid"] for row in s.sql(backends, s.prefix)]
            times, before = [], processor_seconds(pids)
            while len(times) < 9 and sum(times) < 10_000:
                start = time.perf_counter()
                reply = client.get(f"/v1/audit/{query}")
                times.append(1000 * (time.perf_counter() - start))
                assert reply.status == 200
            used = 1000 * (processor_seconds(pids) - before) / len(times)
            rows = len(next(iter(reply.json.values())))
            print(f"{statistics.median(times):6.1f} ms {used:6.1f} ms {rows:3} rows  {query}")
    finally:
        s.close()
        s.sql("DROP TABLE audit_blocks, audit_index, requests CASCADE")
