"""Jobs through `warden-executor run`, as root or as an ordinary user."""

import json
import os
import shutil
import subprocess
import tempfile
import textwrap
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.levels import LEVELS
from harness.programs import BIN, PATIENCE, environment, wait_for

KIB, MIB = 1024, 1024 * 1024
ORDINARY_ID = 54321
USERS = ["root", "ordinary"] if os.geteuid() == 0 else ["ordinary"]
LIMITS = {"time_ms": 60000, "memory": 256 * MIB, "processes": 32, "disk": 32 * MIB, "output": 65536}


def only_as(user):
    """Marks a test that takes `host` and is about one of USERS."""
    return pytest.mark.parametrize("host", [(user, "container")], ids=[user], indirect=True)


def python(source):
    return {"kind": "code", "language": "python", "source": textwrap.dedent(source)}


def shell(source):
    return {"kind": "code", "language": "shell", "source": textwrap.dedent(source)}


def command(*words):
    return {"kind": "command", "steps": [{"when": "always", "pipeline": [{"words": words}]}]}


def mount(host, at="/data", write=False):
    return {"host": str(host), "at": at, "write": write}


def action(run, agent="worker", session="s", **sandbox):
    grant = {"isolation": "container", **LIMITS, **sandbox}
    return {"agent": agent, "session": session, "run": run, "sandbox": grant}


def stdout(report):
    """Of a job that has to have succeeded."""
    assert report["status"] == "succeeded", report
    return report["output"]["stdout"]


def children(pid):
    found = []
    try:
        for task in Path(f"/proc/{pid}/task").iterdir():
            found += map(int, (task / "children").read_text().split())
    except (FileNotFoundError, ProcessLookupError):
        pass
    return found


def descendants(pid):
    return [each for child in children(pid) for each in [child, *descendants(child)]]


def spare_of(pid):
    """The launcher and the init of an idle executor's one sandbox, once the used one has gone."""

    def alone():
        return len(found := descendants(pid)) == 2 and children(found[0]) == found[1:] and found

    return wait_for(alone, "one spare sandbox")


def status_of(pid):
    """The fields of /proc/PID/status; none if the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def descriptors(pid):
    """How many it has open. An executor lets only root list them; since Linux 6.2 others are told
    the number, and before that only the size of the table, which shows a leak later."""
    folder = f"/proc/{pid}/fd"
    if os.access(folder, os.R_OK):
        return len(os.listdir(folder))
    return os.stat(folder).st_size or int(status_of(pid)["FDSize"][0])


def alive(pid):
    return status_of(pid).get("State", ["Z"])[0] != "Z"


def cgroups_of(pid):
    """The cgroups that an executor has made."""
    return [folder for folder, _, _ in os.walk("/sys/fs/cgroup") if f"/warden-{pid}-" in folder]


def holdings(pid):
    """What an executor could leak with each job."""
    return {
        "descriptors": descriptors(pid),
        "mounts": len(Path(f"/proc/{pid}/mountinfo").read_text().splitlines()),
        "children": len(children(pid)),
        "threads": len(os.listdir(f"/proc/{pid}/task")),
        "cgroups": len(cgroups_of(pid)),
    }


class Executor:
    def __init__(self, popen, log_path, level):
        self.level = level
        self.popen, self.pid, self.log_path = popen, popen.pid, log_path

    def send(self, run, **sandbox):
        self.send_line(json.dumps(action(run, **{"isolation": self.level} | sandbox)))

    def send_line(self, line):
        self.popen.stdin.write(line.encode() + b"\n")
        self.popen.stdin.flush()

    def report(self):
        line = self.popen.stdout.readline()
        assert line, self.log_path.read_text()
        assert len(line) <= 896 * KIB + 1
        return json.loads(line.decode())

    def run(self, run, **sandbox):
        self.send(run, **sandbox)
        return self.report()

    def stop(self):
        if self.popen.poll() is None:
            self.popen.terminate()
        self.popen.communicate(timeout=PATIENCE)


class Host:
    """One user's private home folder, with the programs in it, and executors run from there."""

    def __init__(self, user, home, level="container"):
        self.user, self.home, self.level, self.executors = user, home, level, []
        self.switch = user == "ordinary" and os.geteuid() == 0
        self.uid = ORDINARY_ID if self.switch else os.geteuid()
        for program in ("warden-executor", "warden-launcher"):
            shutil.copy(BIN / program, home)
        shutil.copy(Path(__file__).with_name("without_calls.py"), home)
        self.env = {"WARDEN_EXECUTOR_TRUST_RULES": "true", "WARDEN_EXECUTOR_ISOLATION": level}
        self.env |= LEVELS[level](self)
        self.own(home)

    def own(self, folder):
        if self.switch:
            for path in [folder, *folder.rglob("*")]:
                os.chown(path, ORDINARY_ID, ORDINARY_ID, follow_symlinks=False)

    def folder(self, **files):
        folder = self.home / f"folder{len(list(self.home.iterdir()))}"
        folder.mkdir(0o700)
        for name, content in files.items():
            (folder / name).write_text(content)
        self.own(folder)
        return folder

    def start(self, env=None, without=None, **options):
        """An executor that trusts any mount. `without` is for without_calls.py."""
        argv = [self.home / "warden-executor", "run"]
        if without:
            argv = ["/usr/bin/python3", self.home / "without_calls.py", without, *argv]
        if self.switch:
            options = {"user": ORDINARY_ID, "group": ORDINARY_ID, "extra_groups": []} | options
        log_path = self.home / f"executor{len(self.executors)}.log"
        with open(log_path, "wb") as log:
            popen = subprocess.Popen(
                argv,
                env=environment(self.env | (env or {})),
                cwd=self.home,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                **options,
            )
        self.executors.append(Executor(popen, log_path, self.env["WARDEN_EXECUTOR_ISOLATION"]))
        return self.executors[-1]


@contextmanager
def temporary_host(user, level="container"):
    # Not tmp_path, which lies in a folder that only the tests' own user can enter.
    with tempfile.TemporaryDirectory(prefix="warden-test-") as home:
        host = Host(user, Path(home), level)
        yield host
        for executor in host.executors:
            executor.stop()
