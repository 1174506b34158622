"""How the inbox and the overview take a large load. Run with pytest -s; see docs/approvals.md."""

import statistics
import time
from datetime import timedelta

from harness import history
from harness.web import ask_many, asking_rules, signed_in


def median_ms(client, path):
    times = []
    for _ in range(30):
        start = time.perf_counter()
        assert client.get(path).status == 200
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def fill(s, numbers):
    texts = [{"text": str(n) + "x" * (200_000 if n % 100 == 99 else 0)} for n in numbers]
    ask_many(s, "worker", "anyone", texts)


def test_pages(stack):
    s = stack(asking_rules(), executors=0)
    s.add_user("approver1")
    client = signed_in(s, "approver1")
    fill(s, range(50))
    small = median_ms(client, "/")
    print(f"\n50 waiting: {small:.1f} ms")
    for start in range(50, 10_000, 995):
        fill(s, range(start, start + 995))
    s.sql("VACUUM ANALYZE requests")
    for path in ("/", "/?agent=worker&tool=anyone"):
        large = median_ms(client, path)
        print(f"10,000 waiting, {path}: {large:.1f} ms, {large / small:.1f} times as long")

    history.add(s, "succeeded", 200_000, timedelta(), over=timedelta(days=30))
    s.wardens[0].stop()
    s.start_warden().wait_until(lambda: s.sql("SELECT 1 FROM verdict_sums LIMIT 1"), "the sums")
    s.sql("ANALYZE")
    print(f"overview of 210,000: {median_ms(client, '/overview?period=30d'):.1f} ms")
