"""`true` in a session that holds much, beside one that holds nothing."""

import json
import statistics
import subprocess
import time
from functools import partial

from harness.jobs import MIB, action, command, mount, shell
from harness.programs import BIN, environment
from measures.sandbox import PAUSE, TRUE
from rows import Row

LIMITS = {"disk": 600 * MIB, "memory": 1024 * MIB, "time_ms": 300_000}
LASTING = {"expires_ms": 3_600_000}


def run(executor, job):
    began = time.perf_counter()
    print(json.dumps(job), file=executor.stdin, flush=True)
    line = executor.stdout.readline()
    seconds, report = time.perf_counter() - began, json.loads(line)
    if report["status"] != "succeeded":
        raise SystemExit(report["reason"])
    return seconds


def time_true(executor, count, **grant):
    times = []
    for _ in range(count):
        time.sleep(PAUSE)
        times.append(run(executor, action(command(*TRUE), **grant)))
    return statistics.median(times)


def measure(lab):
    env = {"WARDEN_EXECUTOR_TRUST_RULES": "true", "WARDEN_EXECUTOR_WORKSPACES": lab.new_folder()}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    popen = subprocess.Popen([BIN / "warden-executor", "run"], env=environment(env), **pipes)
    executor = lab.this_measure.enter_context(popen)

    files, megabytes = lab.size(20_000), lab.size(500)
    fillings = {
        f"{files:,} files": f"for n in $(seq {files}); do echo $n >$n; done",
        f"{megabytes} MB": f"head -c {megabytes}MB /dev/urandom >big",
    }
    staged = {"mounts": [mount(lab.new_folder(), "/work") | {"staged": True}], "layer": LASTING}
    for kind, layer in ("staged folder", staged), ("workspace", {"workspace": LASTING}):
        grants = [LIMITS | layer | {"session": f"s{n}"} for n in range(len(fillings) + 1)]
        for script, grant in zip([*fillings.values(), "true"], grants, strict=True):
            run(executor, action(shell(script), **grant))
        trials = (partial(time_true, executor, lab.size(30), **grant) for grant in grants)
        *filled, empty = lab.alternate(*trials)
        for what, times in zip(fillings, filled, strict=True):
            name = f"`true` with {what} in the session's {kind}"
            yield Row(name, "seconds", times, "with nothing", empty, at_most=2)
