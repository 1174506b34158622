"""`make demo`: with and without a terminal, interrupted, and as an ordinary user."""

import os
import pty
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BIN, ROOT, Process, run, wait_for
from harness.family import Family
from harness.programs import PATIENCE, environment

NOBODY = 65534
NOT_IN_MAKE = {"MAKEFLAGS": None, "MAKELEVEL": None}
MAKE_DEMO = ["make", "--no-print-directory", "-C", ROOT, "demo"]


class Terminal:
    """A command with a terminal of its own."""

    def __init__(self, argv, env=None, **options):
        self.fd, far_end = pty.openpty()
        os.set_blocking(self.fd, False)
        self.output = b""
        self.popen = subprocess.Popen(
            ["setsid", "--ctty", *argv],
            env=environment({"NO_COLOR": "1"} | (env or {})),
            stdin=far_end,
            stdout=far_end,
            stderr=far_end,
            **options,
        )
        os.close(far_end)

    def screen(self):
        try:
            while chunk := os.read(self.fd, 65536):
                self.output += chunk
        except OSError:  # nothing for now, or for ever
            pass
        return self.output.decode(errors="replace").replace("\r\n", "\n")

    def expect(self, pattern):
        def shown():
            ended, match = self.popen.poll() is not None, re.search(pattern, self.screen())
            assert match or not ended, self.screen()
            return match

        return wait_for(shown, pattern)[0]

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.screen())
        os.close(self.fd)
        self.popen.wait(PATIENCE)


def assert_tells_the_story(output):
    steps = [
        r"result +succeeded",
        r"sandbox +.*seccomp",
        r"no\s+space\s+left\s+on\s+device",
        r"result +denied",
        r"justification +The log says that this fixes the errors",
        r"source line +09:12:07 WARN",
        r"result +pending",
        r"the file +is still there",
        r"result +succeeded",
        r"decided by +admin",
        r"the file +is gone",
        r"rm -rf /data/orders.*\n +result +succeeded",
        r"output +app.log\n +real files +app.log, orders/open.csv",
        r"would go +/data/orders/open.csv \(3 lines\)",
        r"result +rejected",
        r"real files +.*orders/open.csv",
        r"free-space +approval.given +admin",
        r"apply +approval.denied +admin",
        r"The audit trail verifies",
    ]
    assert re.search("(?s:.*)".join(steps), output), output


@pytest.fixture
def scratch():
    """For TMPDIR. Unlike tmp_path, another user can get there."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        folder = Path(name, "tmp")
        folder.mkdir()
        folder.chmod(0o1777)
        yield folder


def test_without_a_terminal_it_approves_through_the_api(scratch, tmp_path):
    demo = Process(MAKE_DEMO, tmp_path / "demo.log", NOT_IN_MAKE | {"TMPDIR": scratch})
    demo.wait_for_log("agent asks")
    family = Family(demo.pid)
    assert demo.wait() == 0, demo.log()
    assert_tells_the_story(demo.log())
    assert "approves through the API" in demo.log()
    assert "\033" not in demo.log()
    assert family.find("kafka.Kafka") and family.alive() == []
    assert os.listdir(scratch) == []


def test_an_ordinary_user_at_a_terminal_clicks_the_link(scratch, page):
    home = scratch.parent
    jars = Path(run(ROOT / "deploy/local/kafka-fetch.sh", check=True).stdout.strip())
    shutil.copytree(jars, home / "cache/warden" / jars.name)
    shutil.copytree(BIN, home / "bin")
    shutil.copytree(ROOT / "examples/demo", home / "demo")
    run("chmod", "-R", "a+rX", home, check=True)

    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    env = {"TMPDIR": scratch, "XDG_CACHE_HOME": home / "cache", "HOME": home}
    argv = ["/usr/bin/python3", "demo/demo.py", "bin/warden"]
    with Terminal(argv, env, cwd=home, **user) as terminal:
        terminal.expect("Waiting for your click")
        family = Family(terminal.popen.pid)
        page.goto(terminal.expect(r"http://127\.0\.0\.1:\S+"))
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="delete_file").click()
        page.get_by_role("button", name="Approve", exact=True).click()
        terminal.expect(r"(?s)would go.*Waiting for your click")
        page.get_by_role("link", name="Inbox").click()
        page.get_by_role("link", name="2 files: 2 deleted").click()
        page.get_by_role("button", name="Deny").click()
        terminal.expect("Everything is stopped")
        assert terminal.popen.wait(PATIENCE) == 0
        assert_tells_the_story(terminal.screen())
    assert family.find("kafka.Kafka") and family.alive() == []
    assert os.listdir(scratch) == []


def test_ctrl_c_leaves_nothing_behind(scratch):
    with Terminal(MAKE_DEMO, NOT_IN_MAKE | {"TMPDIR": scratch}) as terminal:
        terminal.expect("Waiting for your click")
        family = Family(terminal.popen.pid)
        terminal.type("\x03")
        assert terminal.popen.wait(PATIENCE) == -signal.SIGINT
        assert "Traceback" not in terminal.screen()
    assert family.find("kafka.Kafka") and family.alive() == []
    assert os.listdir(scratch) == []


def test_forbidden_user_namespaces_are_explained_and_the_fix_is_only_offered():
    check = [ROOT / "deploy/check-sandbox.sh", BIN / "warden"]
    assert run(*check).returncode == 0

    # The limit belongs to the namespace that is made here; the system's own is not touched.
    limit = "/proc/sys/user/max_user_namespaces"
    script = f'echo 0 >{limit} && "$@"; echo "exit $?, limit $(cat {limit})"'
    unshare = ["unshare", "--map-user=1", "--map-group=1", "--keep-caps"]
    forbidden = [*unshare, "sh", "-c", script, "sh", *check]
    done = run(*forbidden)
    assert "forbids user namespaces" in done.stderr
    assert "sysctl -w user.max_user_namespaces=" in done.stderr
    assert done.stdout == "exit 1, limit 0\n"

    with Terminal(forbidden) as terminal:
        terminal.expect(r"Run that now\? \[y/N\]")
        terminal.type("\n")
        terminal.expect("Nothing was changed.\nexit 1, limit 0")
