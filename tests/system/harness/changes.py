"""A staged folder, with its changes listed, applied and undone through `warden-executor run`."""

import json
import os
import secrets
import stat
from pathlib import Path

from harness.jobs import action, mount, python, shell, stdout
from harness.schemas import validator

WEEK_MS = 7 * 86_400_000


def changes(name, **members):
    return {"kind": "changes", "action": name, **members}


def staged_action(folder, run, session="s", **sandbox):
    mounts = [mount(folder, "/work") | {"staged": True}]
    grant = {"mounts": mounts, "layer": {"expires_ms": WEEK_MS}} | sandbox
    return action(run, session=session, **grant)


def snapshot(folder):
    """Each path's type, mode and content. Modes that keep the owner out are lifted for a moment."""
    found = {}
    for name in os.listdir(os.fsencode(folder)):
        path = Path(folder, os.fsdecode(name))
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            found[name] = "link", os.readlink(path)
            continue
        is_shut = not os.access(path, os.R_OK | os.X_OK * stat.S_ISDIR(mode))
        if is_shut:
            path.chmod(0o700)
        found[name] = stat.filemode(mode), path.read_bytes() if stat.S_ISREG(mode) else None
        if stat.S_ISDIR(mode):
            found |= {name + b"/" + inner: what for inner, what in snapshot(path).items()}
        if is_shut:
            path.chmod(stat.S_IMODE(mode))
    return found


def listed(report):
    """The files of a report's change set, by their paths in /work."""
    files = report["output"]["changes"]["files"]
    return {file["path"].removeprefix("/work/"): file for file in files}


class Staged:
    """A real folder that `setup`, a shell script, has filled, and a new session that stages it."""

    def __init__(self, host, executor, setup="true", **sandbox):
        self.executor, self.sandbox = executor, sandbox
        self.real, self.session = host.folder(), secrets.token_hex(4)
        if os.geteuid() == 0:  # whose jobs are another user
            self.real.chmod(0o755)
        self.directly(setup)

    def directly(self, script):
        run = shell(f"cd /work; set -e; {script}") if isinstance(script, str) else script
        return stdout(self.executor.run(run, mounts=[mount(self.real, "/work", write=True)]))

    def line(self, run, **members):
        return json.dumps(staged_action(self.real, run, self.session, **self.sandbox) | members)

    def run(self, run, **members):
        self.executor.send_line(self.line(run, **members))
        report = self.executor.report()
        if "output" in report:
            validator("output").validate(report["output"])
        return report

    def shell(self, script):
        return stdout(self.run(shell(f"cd /work; set -e; {script}")))

    def python(self, source):
        return stdout(self.run(python(source)))

    def list(self, **members):
        report = self.run(changes("list", **members))
        assert report["status"] == "succeeded", report
        return report

    def binding(self, omit=(), **members):
        """What a warden adds to an apply that it lets go."""
        self.id = secrets.token_hex(8)
        findings = self.list(**members)["findings"]
        return {"id": self.id, "changes": {"findings": findings, "omit": [*omit]}}

    def apply(self, omit=(), **members):
        return self.run(changes("apply", **members), **self.binding(omit, **members))

    def undo(self):
        return self.run(changes("undo", of=self.id))

    def tree(self):
        return snapshot(self.real)
