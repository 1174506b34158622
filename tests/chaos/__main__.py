"""Harms a private cluster under load, and checks that nothing was lost or run twice.

example: make chaos CHAOS='--seed 7 --faults 20 --requests 10000'
in about 35 minutes: make chaos CHAOS='--faults 1000 --requests 1000000 --gap 1.7'
"""

import argparse
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

from chaos.checker import violations
from chaos.run import JOBS_A_SECOND, figures, run

parser = argparse.ArgumentParser(
    "make chaos", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: any")
parser.add_argument("--faults", type=int, default=200, help="default: 200")
parser.add_argument("--requests", type=int, default=100_000, help="at least; default: 100000")
parser.add_argument("--gap", type=float, default=2, help="seconds between faults; default: 2")
parser.add_argument(
    "--jobs", type=float, default=JOBS_A_SECOND, help="a second, at most; default: %(default)s"
)
parser.add_argument("--without-claim", action="store_true", help="every claim wins: has to fail")
parser.add_argument("--keep", action="store_true", help="keep the logs and data of a clean run too")
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="warden-chaos-"))
print(f"seed {options.seed}; logs and data are in {folder}")
evidence = run(
    folder,
    options.seed,
    options.faults,
    options.requests,
    options.gap,
    not options.without_claim,
    options.jobs,
)
for name, count in figures(evidence).items():
    print(f"{count:8} {name}")
found = violations(evidence)
for check, complaints in found.items():
    print(f"FAILED {check}, {len(complaints)} times:", *complaints[:10], sep="\n  ")
if not found and not options.keep:
    shutil.rmtree(folder)
print(f"seed {options.seed}: " + (f"FAILED; see {folder}" if found else "no violation"))
sys.exit(bool(found))
