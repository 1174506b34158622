"""Running programs, and waiting for what they do."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BIN = ROOT / "build/bin"
PATIENCE = 90  # seconds: only a failing test waits this long


def wait_for(condition, what=None, timeout=PATIENCE):
    """Call `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what or condition}")
        time.sleep(0.05)
    return value


def need(program):
    """The path of an optional program. Without it the test is skipped, which fails in CI."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


_ports_given = set()


def free_port():
    """A port from below the range of outgoing connections, which could take it from us.

    Parallel workers draw from ranges of their own.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    share = 10000 // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    while True:
        port = 10000 + worker * share + secrets.randbelow(share)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def environment(extra=None):
    """Ours without the developer's own settings, plus `extra`, where None removes a variable."""
    merged = {k: v for k, v in os.environ.items() if not k.startswith("WARDEN_")} | (extra or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*argv, input="", env=None, check=False, timeout=PATIENCE, **options):
    """Run a program to its end, with no terminal. Output is text, unless `input` is bytes.

    A dict or a list as `input` is sent as JSON Lines. With `check`, it has to exit with 0.
    """
    if isinstance(input, dict):
        input = [input]
    if isinstance(input, list):
        input = "".join(json.dumps(item) + "\n" for item in input)
    done = subprocess.run(
        [str(word) for word in argv],
        input=input,
        encoding=None if isinstance(input, bytes) else "utf-8",
        env=environment(env),
        capture_output=True,
        timeout=timeout,
        start_new_session=True,
        **options,
    )
    assert not check or done.returncode == 0, f"{done.args}: exit {done.returncode}: {done.stderr}"
    return done


@cache
def fetched(script, *args):
    """The path that a script of deploy/ prints once it has fetched something. As for need(), the
    test is skipped if it cannot."""
    done = run(ROOT / "deploy" / script, *args, timeout=900)
    if done.returncode:
        pytest.skip(f"deploy/{script} {' '.join(args)} failed: {done.stderr[-500:]}")
    return Path(done.stdout.strip())


class Process:
    """A program in the background, with its output in a file. It dies with the test run."""

    def __init__(self, argv, log_path, env=None, stop_signal=signal.SIGTERM, **options):
        self.log_path = log_path
        self.stop_signal = stop_signal
        with open(log_path, "ab") as log:
            self.popen = subprocess.Popen(
                ["setpriv", "--pdeathsig", stop_signal.name, *map(str, argv)],
                env=environment(env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        self.pid = self.popen.pid

    def log(self):
        return self.log_path.read_text(errors="replace")

    def running(self):
        return self.popen.poll() is None

    def wait_until(self, condition, what):
        """Like wait_for, but fails at once if the process ends."""

        def holds():
            running, value = self.running(), condition()
            assert value or running, f"exit {self.popen.returncode} before {what}:\n{self.log()}"
            return value

        return wait_for(holds, what)

    def wait_for_log(self, text):
        self.wait_until(lambda: text in self.log(), f"{text!r} in {self.log_path.name}")

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self):
        return self.popen.wait(PATIENCE)

    def stop(self):
        """Ask it to stop, and return its exit code."""
        self.signal(self.stop_signal)
        try:
            return self.wait()
        finally:
            self.kill()

    def kill(self):
        self.popen.kill()
        self.popen.wait()
