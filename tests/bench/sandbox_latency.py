"""Time from handing `echo` to `warden-executor run` until its output and until its report, at each
level. Arguments choose among the levels. See docs/isolation.md.
"""

import contextlib
import fcntl
import os
import signal
import stat
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, wasm
from harness.jobs import USERS, Host, command, descendants, stdout
from harness.programs import PATIENCE

ROUNDS = 7
LEVELS = ["container", "wasm", "gvisor", "microvm"]
ECHO = command("echo", "started")


def await_idle(executor):
    """Until the next sandbox is built: its processes use a tenth of a processor at most."""

    def ticks():
        with contextlib.suppress(OSError):
            lines = [Path(f"/proc/{pid}/stat").read_text() for pid in descendants(executor.pid)]
            return sum(int(n) for line in lines for n in line.rpartition(")")[2].split()[11:13])

    before, now = None, ticks()
    while before is None or now is None or abs(now - before) > 3:
        time.sleep(0.3)
        before, now = now, ticks()


@contextlib.contextmanager
def watching_output(executor):
    """SIGIO comes when a byte is written to the standard output of a sandbox that waits."""
    with contextlib.ExitStack() as pipes:
        for path in (f"/proc/{pid}/fd/1" for pid in descendants(executor.pid)):
            with contextlib.suppress(PermissionError):  # not init, which has the same pipe
                if stat.S_ISFIFO(os.stat(path).st_mode):
                    pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
                    pipes.callback(os.close, pipe)
                    fcntl.fcntl(pipe, fcntl.F_SETOWN, os.getpid())
                    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
        signal.sigtimedwait([signal.SIGIO], 0)  # one that is left from the last round
        yield


def take_round(host, sandbox):
    """Seconds: with a sandbox ready until the output and until the report, and cold."""
    began = time.perf_counter()
    executor = host.start()
    stdout(executor.run(ECHO, **sandbox))
    cold = time.perf_counter() - began
    await_idle(executor)
    with watching_output(executor):
        began = time.perf_counter()
        executor.send(ECHO, **sandbox)
        assert signal.sigtimedwait([signal.SIGIO], PATIENCE)
        started = time.perf_counter() - began
        assert stdout(executor.report())
        reported = time.perf_counter() - began
    executor.stop()
    return started, reported, cold


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
for level in sys.argv[1:] or LEVELS:
    probe = ROOT / "tests/system/sandbox/probe.c"
    sandbox = {"module": wasm.module(probe)} if level == "wasm" else {}
    with tempfile.TemporaryDirectory() as home:
        host = Host(USERS[0], Path(home), level)
        rounds = [take_round(host, sandbox) for _ in range(ROUNDS)]
    started, reported, cold = (1000 * statistics.median(each) for each in zip(*rounds, strict=True))
    print(
        f"{level:12} ready: output {started:.1f} ms, report {reported:.1f} ms; cold {cold:.0f} ms"
    )
