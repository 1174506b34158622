"""`true` on a large staged checkout with the `coding` pack's `hide`, beside an empty one."""

import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import yaml

from harness.checkouts import staged
from harness.jobs import action, command
from harness.programs import BIN, ROOT, environment
from measures.layers import LASTING, run, time_true
from measures.sandbox import TRUE
from rows import Row


def fill(folder, count):
    for n in range(count):
        path = folder / f"package{n // 1000}/module{n // 20}/file{n}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{n}\n")
    (folder / ".env.example").write_text("KEY=\n")
    subprocess.run("git init -q && git add --intent-to-add .", shell=True, cwd=folder, check=True)
    (folder / ".env").write_text("KEY=1\n")


def measure(lab):
    env = {"WARDEN_EXECUTOR_TRUST_RULES": "true", "WARDEN_EXECUTOR_WORKSPACES": lab.new_folder()}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    start = partial(
        subprocess.Popen, [BIN / "warden-executor", "run"], env=environment(env), **pipes
    )

    def time_alone(count, **grant):
        times = []
        for _ in range(count):
            began = time.perf_counter()
            with start() as executor:
                run(executor, action(command(*TRUE), **grant))
            times.append(time.perf_counter() - began)
        return statistics.median(times)

    pack = yaml.safe_load((ROOT / "rules/packs/coding.yaml").read_text())
    folders, files = [Path(lab.new_folder()), Path(lab.new_folder())], lab.size(20_000)
    fill(folders[0], files)
    hide = pack["defaults"]["hide"]
    grants = [{"mounts": [staged(each)], "layer": LASTING, "hide": hide} for each in folders]
    lasting = partial(time_true, lab.this_measure.enter_context(start()))
    for how, timer in ("", lasting), (", in an executor started for it", time_alone):
        full, empty = lab.alternate(*(partial(timer, lab.size(30), **grant) for grant in grants))
        name = f"`true` with `hide` on a staged folder of {files:,} files{how}"
        yield Row(name, "seconds", full, "an empty folder", empty, at_most=2)
