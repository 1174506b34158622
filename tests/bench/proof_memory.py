"""Peak memory of export and verify at two sizes. Run with pytest -s; see docs/audit.md.

REQUESTS in the environment sets the larger size. Each request is one event. It needs GNU time.
"""

import os
import subprocess

from harness.programs import BIN, need
from harness.trails import QUICK, RULES, notes

LARGE = int(os.environ.get("REQUESTS", 200_000))
BATCH = 5000


def measure(s, out, *args):
    """time(1) stands between, since a process's peak includes that of the one that forked it."""
    with out.open("w") as file:
        done = subprocess.run(
            [need("time"), "-f", "%M %U", BIN / "warden", "audit", *args],
            env={name: str(value) for name, value in s.env().items() if value is not None},
            stdout=file,
            stderr=subprocess.PIPE,
            check=True,
        )
    kib, seconds = done.stderr.split()[-2:]
    return f"{int(kib) / 1024:5.1f} MiB {float(seconds):5.1f} s"


def test_memory(stack, tmp_path):
    s = stack(RULES, QUICK, executors=0)
    s.settings["audit_keys"] = [s.key("warden")[1]]
    export, report, sent = tmp_path / "export", tmp_path / "report", 0
    print("\npeak memory and processor time of: export, verify, verify FILE")
    for size in LARGE // 10, LARGE:
        while sent < size:
            notes(s, min(BATCH, size - sent))
            sent = min(sent + BATCH, size)
        figures = [
            measure(s, export, "export"),
            measure(s, report, "verify"),
            measure(s, report, "verify", export),
        ]
        print(f"{size:8} events: ", " | ".join(figures))
    export.unlink()
