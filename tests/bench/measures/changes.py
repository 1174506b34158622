"""Showing and applying 10 changed files in a large tree and in a small one.

Each request starts an executor of its own, as `warden exec` does, so that no cache helps.
"""

import itertools
import json
import os
import statistics
import subprocess
import time
from functools import partial

from harness.changes import changes, staged_action
from harness.jobs import shell
from harness.programs import BIN, environment
from rows import Row

SMALL, CHANGED, REPEATS = 100, 10, 5
GIT = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]


class Tree:
    def __init__(self, lab, count):
        self.real, self.store, self.edits = lab.new_folder(), lab.new_folder(), itertools.count()
        for number in range(count):
            (folder := self.real / str(number // 100)).mkdir(exist_ok=True)
            (folder / f"{number % 100}.c").write_text("line\n" * 40 * (number < SMALL))
        (self.real / ".gitignore").write_text("*.o\n")

    def commit(self):
        for words in [["init", "-q"], ["add", "."], ["commit", "-qm", "all"]]:
            subprocess.run([*GIT, *words], cwd=self.real, check=True)

    def run(self, run, **members):
        env = {"WARDEN_EXECUTOR_TRUST_RULES": "true", "WARDEN_EXECUTOR_WORKSPACES": str(self.store)}
        line = json.dumps(staged_action(self.real, run, hide=["**/.env"]) | members)
        argv, began = [BIN / "warden-executor", "run"], time.perf_counter()
        said = subprocess.run(
            argv, input=line, env=environment(env), capture_output=True, text=True
        )
        seconds, report = time.perf_counter() - began, json.loads(said.stdout)
        if report["status"] != "succeeded":
            raise SystemExit(report["reason"])
        if run["kind"] == "changes" and report["output"]["changes"]["modified"] != CHANGED:
            raise SystemExit(f"Not the changes that were made: {report['output']['stdout']}")
        return seconds, report

    def once(self):
        edit = next(self.edits)
        self.run(shell(f"for n in $(seq {CHANGED}); do echo {edit} >>/work/0/$n.c; done"))
        shown, _ = self.run(changes("show"))
        listed, report = self.run(changes("list"))
        bound = {"id": str(edit), "changes": {"findings": report["findings"]}}
        applied, _ = self.run(changes("apply"), **bound)
        return shown, listed + applied

    def medians(self, repeats):
        times = zip(*(self.once() for _ in range(repeats)), strict=True)
        return [statistics.median(each) for each in times]


def measure(lab):
    large = lab.size(100_000)
    trees = [Tree(lab, count) for count in (large, SMALL)]
    for is_checkout, where in [(False, "a tree"), (True, "a git checkout")]:
        for tree in trees * is_checkout:
            tree.commit()
        os.sync()
        rounds = lab.alternate(*(partial(t.medians, 1 if lab.quick else REPEATS) for t in trees))
        for index, verb in enumerate(["Showing", "Applying"]):
            ours, theirs = ([each[index] for each in side] for side in rounds)
            what = f"{verb} {CHANGED} changed files in {where} of {large:,}"
            yield Row(what, "seconds", ours, f"one of {SMALL}", theirs, at_most=2)
