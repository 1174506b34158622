"""Measures warden beside its peers. docs/benchmarks.md has the method.

Example: make bench ONLY=verdict,latency
"""

import argparse
import dataclasses
import importlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import calls
from harness.programs import ROOT
from lab import HERE, Lab, machine
from page import HEADLINE, LONG, RESULTS, USUAL

# These print their own figures, which stand on the pages of their subjects.
PYTEST = ["-m", "pytest", "-qs"]
SCRIPTS = {
    "filter": [HERE / "filter_throughput.py"],
    "levels": [HERE / "sandbox_latency.py"],
    "history": [*PYTEST, HERE / "memory_cost.py"],
    "pages": [*PYTEST, HERE / "web_pages.py"],
    "proof": [*PYTEST, HERE / "proof_memory.py"],
    "queries": [*PYTEST, HERE / "audit_queries.py"],
    "injection": [HERE / "injection.py"],
    "outages": [HERE / "backlog_memory.py"],
}
ALL = [*USUAL, "injection"]
# Short rounds of pure computing are the most at the mercy of a shared processor.
ROUNDS = dict.fromkeys(HEADLINE + LONG, 5) | dict.fromkeys(["verdict", "rules", "size"], 11)


def chosen(text):
    names = []
    for name in filter(None, text.split(",")):
        if name not in [*USUAL, *LONG, *SCRIPTS, "long"]:
            known = ", ".join([*USUAL, *LONG, *SCRIPTS])
            raise argparse.ArgumentTypeError(f"no measure is called {name}; there are {known}")
        names += LONG if name == "long" else [name]
    return names or ALL


def take(lab, name, context):
    lab.notes, began = {}, time.monotonic()
    lab.rounds = 1 if lab.quick else ROUNDS.get(name, 3)
    with lab.this_measure:
        rows = list(importlib.import_module(f"measures.{name}").measure(lab))
    print(f"\n{name} ({time.monotonic() - began:.0f} s)")
    for row in rows:
        what, *rest = row.cells()
        print(f"  {what}\n      " + " | ".join(filter(None, rest)).replace("**", ""))
    for guard, parts in lab.notes.get("cpu", {}).items():
        spent = ", ".join(f"{part} {seconds * 1e6:.1f}" for part, seconds in parts.items())
        print(f"  CPU µs for each, {guard}: {spent}")
    saved = context | lab.notes | {"rows": [dataclasses.asdict(row) for row in rows]}
    (RESULTS / f"{name}.json").write_text(json.dumps(saved, indent=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=chosen, default=ALL, help="measures, with commas between")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the parts")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers' data goes
    sys.stdout.reconfigure(line_buffering=True)
    context = {
        "machine": machine(),
        "date": time.strftime("%Y-%m-%d", time.gmtime()),
        "quick": options.quick,
        "recorded": calls.RECORDED is not None,
    }
    print(f"On {context['machine']}, whose load is {os.getloadavg()[0]:.1f}.")
    RESULTS.mkdir(parents=True, exist_ok=True)
    # Not in /tmp, where fsync may cost nothing.
    lab = Lab(Path(tempfile.mkdtemp(prefix="run-", dir=RESULTS.parent)), options.quick)
    with lab.whole_run:
        lab.whole_run.callback(shutil.rmtree, lab.folder)
        for name in options.only:
            if name in SCRIPTS:
                subprocess.run([sys.executable, *SCRIPTS[name]], cwd=ROOT, check=True)
            else:
                take(lab, name, context)
    print("\n`make bench-page` writes these into docs/benchmarks.md.")


if __name__ == "__main__":
    main()
