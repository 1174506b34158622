"""`true` in a sandbox with all layers, until its report; in bubblewrap, until its exit."""

import json

from guards import PROGRAMS
from harness.jobs import action, command
from harness.programs import BIN, run
from measures.latency import medians
from rows import Row

PAUSE = 0.02  # enough to build the next sandbox
LAYERS = {"namespaces", "seccomp", "landlock", "cgroups"}
BUBBLEWRAP = """bwrap --unshare-all --die-with-parent --new-session --ro-bind /usr /usr
    --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp
    """.split()  # noqa: SIM905
TRUE = ["/usr/bin/true"]


def start(count, pause, job, argv):
    argv = [PROGRAMS / "start", count, round(pause * 1e6), job, *argv]
    return run(*argv, env={"WARDEN_EXECUTOR_TRUST_RULES": "true"}, check=True).stdout.splitlines()


def time_program(count, pause, argv):
    return [float(line) for line in start(count, pause, "", argv)]


def time_executor(count, pause, words=TRUE):
    job = json.dumps(action(command(*words)))
    *times, report = start(count, pause, job, [BIN / "warden-executor", "run"])
    if missing := LAYERS - set(json.loads(report)["output"]["layers"]):
        raise SystemExit(f"The sandbox lacks {', '.join(missing)} here; see `warden doctor`.")
    return [float(line) for line in times]


def measure(lab):
    few, many = lab.size(50), lab.size(200)
    rounds = lab.alternate(
        lambda: time_executor(few, PAUSE),
        lambda: time_program(few, PAUSE, BUBBLEWRAP + TRUE),
        lambda: time_program(few, PAUSE, TRUE),
        lambda: time_executor(many, 0),
        lambda: time_program(many, 0, BUBBLEWRAP + TRUE),
    )
    ahead, bubblewrap, bare, ours_in_a_row, theirs_in_a_row = map(medians, rounds)

    row = "`true` in a sandbox that was built ahead", "seconds", ahead
    yield Row(*row, "bubblewrap", bubblewrap, at_most=1 / 3, charted=True)
    yield Row(*row, "no sandbox", bare, charted=True)
    row = "`true` in a sandbox, back to back", "seconds", ours_in_a_row
    yield Row(*row, "bubblewrap", theirs_in_a_row, at_most=1)
