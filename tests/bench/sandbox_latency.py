"""Time from handing an action to `warden-executor run` until its report, at each level, ready and
cold. Arguments choose among the levels. See docs/isolation.md.
"""

import contextlib
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, wasm
from harness.jobs import USERS, Host, command, descendants, stdout
from harness.levels import LEVELS

ROUNDS = 7
TRUE = command("true")


def await_idle(executor):
    """Until the next sandbox is built: its processes use a tenth of a processor at most."""

    def ticks():
        with contextlib.suppress(OSError):
            stats = [Path(f"/proc/{pid}/stat").read_text() for pid in descendants(executor.pid)]
            return sum(int(n) for stat in stats for n in stat.rpartition(")")[2].split()[11:13])

    before, now = None, ticks()
    while before is None or now is None or abs(now - before) > 3:
        time.sleep(0.3)
        before, now = now, ticks()


def ready_and_cold(host):
    probe = ROOT / "tests/system/sandbox/probe.c"
    sandbox = {"module": wasm.module(probe)} if host.level == "wasm" else {}
    ready, cold = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        executor = host.start()
        stdout(executor.run(TRUE, **sandbox))
        cold.append(1000 * (time.perf_counter() - start))
        await_idle(executor)
        start = time.perf_counter()
        stdout(executor.run(TRUE, **sandbox))
        ready.append(1000 * (time.perf_counter() - start))
        executor.stop()
    return statistics.median(ready), statistics.median(cold)


for level in sys.argv[1:] or LEVELS:
    with tempfile.TemporaryDirectory() as home:
        ready, cold = ready_and_cold(Host(USERS[0], Path(home), level))
        print(f"{level:20} ready {ready:6.1f} ms   cold {cold:7.1f} ms")
