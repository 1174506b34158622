"""An apply or an undo that is killed at any step leaves the old tree or the new one."""

import itertools
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.changes import Staged, changes, listed
from harness.jobs import ORDINARY_ID, only_as, shell, stdout
from harness.programs import PATIENCE, environment

SETUP = "echo old >kept; mkdir gone shut; echo 1 >gone/a; echo 2 >shut/b; chmod 555 shut"
CHANGE = """echo new >kept; rm -r gone; mkdir made; ln -s ../kept made/link
    chmod 755 shut; echo 3 >shut/b; chmod 550 shut"""


@pytest.fixture(scope="module")
def killer(host):
    program, source = host.home / "kill_at_step", Path(__file__).with_name("kill_at_step.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-o", program, source, "-lseccomp"], check=True)
    return program


class Crashes:
    def __init__(self, host, killer):
        self.host, self.killer, self.store = host, killer, host.folder()
        self.env = {"WARDEN_EXECUTOR_WORKSPACES": str(self.store)}
        self.executor = host.start(env=self.env | {"WARDEN_EXECUTOR_WORKSPACES_PER_AGENT": "999"})
        first = self.stage()
        self.old = first.tree()
        stdout(first.apply())
        self.new = first.tree()
        assert self.old != self.new

    def stage(self):
        staged = Staged(self.host, self.executor, SETUP)
        staged.shell(CHANGE)
        return staged

    def kill(self, victim, step, line):
        """Whether there was such a step, and the report if the executor lived to give one."""
        user = {"user": ORDINARY_ID, "group": ORDINARY_ID, "extra_groups": []}
        ended = subprocess.run(
            [self.killer, victim, str(step), self.host.home / "warden-executor", "run"],
            input=line + "\n",
            env=environment(self.host.env | self.env),
            cwd=self.host.home,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            **(user if self.host.switch else {}),
        )
        assert ended.returncode in (0, 1), ended.stderr
        return ended.returncode == 0, json.loads(ended.stdout or "null")

    def half_applied(self):
        staged = self.stage()
        for step in itertools.count(1):
            self.kill("both", step, staged.line(changes("apply"), **staged.binding()))
            if (staged.real / "made").exists():
                return staged

    def is_new(self, staged):
        assert staged.tree() in (self.old, self.new)
        return staged.tree() == self.new

    def leftovers(self):
        return [p.name for p in (self.store / ".applied").iterdir() if len(p.name) != 64]


@pytest.fixture(scope="module")
def crashes(host, killer):
    return Crashes(host, killer)


@pytest.mark.parametrize("victim", ["executor", "writer", "both"])
def test_a_killed_apply_is_whole_or_not_at_all(crashes, victim):
    outcomes, staged = [], crashes.stage()
    for step in itertools.count(1):
        line = staged.line(changes("apply"), **staged.binding())
        was_killed, report = crashes.kill(victim, step, line)
        if victim != "both":  # then nothing is left to recover in the real folder
            crashes.is_new(staged)
        left = staged.list()
        outcomes.append(crashes.is_new(staged))
        assert bool(listed(left)) != outcomes[-1] and "conflicts" not in left["output"]["changes"]
        assert crashes.leftovers() == ["lock"]
        if victim == "writer":
            assert (report["status"] == "succeeded") == outcomes[-1], report
        if outcomes[-1]:
            stdout(staged.undo())
            assert not crashes.is_new(staged)
            staged.shell(CHANGE)
        if not was_killed:
            break
    assert outcomes == sorted(outcomes) and outcomes.count(True) > 5 and not any(outcomes[:3])


def test_a_killed_undo_is_whole_or_not_at_all(crashes):
    outcomes, staged = [], crashes.stage()
    stdout(staged.apply())
    for step in itertools.count(1):
        was_killed, _ = crashes.kill("both", step, staged.line(changes("undo", of=staged.id)))
        staged.list()
        outcomes.append(not crashes.is_new(staged))
        if outcomes[-1]:
            assert "undone already" in staged.undo()["reason"]
            staged.shell(CHANGE)
            stdout(staged.apply())
        if not was_killed:
            break
    assert outcomes == sorted(outcomes) and outcomes.count(True) > 5 and not any(outcomes[:3])


def test_an_executor_that_starts_rolls_back_and_keeps_what_was_edited_since(crashes):
    staged = crashes.half_applied()
    (staged.real / "kept").write_text("edited since")
    started = crashes.host.start(env=crashes.env)
    started.run(changes("undo", of="none"))
    started.stop()
    [aside] = staged.real.glob(".warden-*")
    assert aside.read_text() == "old\n" and (staged.real / "kept").read_text() == "edited since"
    shutil.move(aside, staged.real / "kept")
    assert not crashes.is_new(staged)


@only_as("ordinary")
def test_a_journal_that_cannot_be_rolled_back_holds_up_only_its_folder(crashes):
    other, staged = crashes.stage(), crashes.half_applied()
    staged.real.chmod(0o555)
    stdout(other.apply())
    stdout(other.undo())
    [journal] = (crashes.store / ".applied/stuck").iterdir()
    for run in shell("true"), changes("list"):
        reason = staged.run(run)["reason"]
        assert "Permission denied" in reason and f"and remove {journal}" in reason
    staged.real.chmod(0o755)
    assert listed(staged.list()) and not crashes.is_new(staged)
    assert crashes.leftovers() == ["lock"]
    stdout(staged.apply())
    assert crashes.is_new(staged)
