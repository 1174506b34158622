"""A person who runs agents in a checkout, with or without a terminal."""

import fcntl
import os
import pty
import re
import select
import shutil
import struct
import subprocess
import termios
import time

from harness.checkouts import git, tree
from harness.programs import BIN, PATIENCE, environment, json_lines, run

ANSWERS = {b"\033[5n": b"\033[0n", b"\033[6n": b"\033[1;1R", b"\033[c": b"\033[?62c"}


class Terminal:
    """A program on a pseudo-terminal, whose questions are answered as a terminal would."""

    def __init__(self, argv, env, **options):
        self.near, self.far = pty.openpty()
        self.resize(24, 80)
        self.shown, self.answered, self.seen = b"", 0, 0
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.far)
        argv = ["setsid", "--ctty", *map(str, argv)]
        self.process = subprocess.Popen(argv, env=environment(env), **streams, **options)
        self.ended = os.pidfd_open(self.process.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        for descriptor in self.near, self.far, self.ended:
            os.close(descriptor)

    def resize(self, rows, columns):
        fcntl.ioctl(self.near, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.near, keys.encode())

    def _read(self, timeout):
        """False if nothing came in time, or the program has ended."""
        if self.near not in select.select([self.near, self.ended], [], [], timeout)[0]:
            return False
        self.shown += os.read(self.near, 65536)
        questions = re.compile(b"|".join(map(re.escape, ANSWERS)))
        for question in questions.finditer(self.shown, self.answered):
            os.write(self.near, ANSWERS[question[0]])
            self.answered = question.end()
        return True

    def expect(self, text):
        """Waits for it to be shown after what was last expected."""
        while (at := self.shown.find(text.encode(), self.seen)) < 0:
            assert self._read(PATIENCE), f"no {text!r} in {self.shown[-3000:]}"
        self.seen = at + len(text.encode())

    def type_until(self, keys, text):
        """For a program that ignores keys while it is busy. They are typed when it is quiet."""
        deadline = time.monotonic() + PATIENCE
        while text.encode() not in self.shown[self.seen :]:
            assert time.monotonic() < deadline, f"no {text!r} in {self.shown[-3000:]}"
            if not self._read(0.3):
                assert self.process.poll() is None, self.shown[-3000:]
                self.type(keys)

    def wait(self):
        while self._read(PATIENCE):
            pass
        assert self.process.poll() is not None, self.shown[-3000:]
        return self.process.returncode

    def left_for_the_shell(self):
        os.write(self.near, b"\n")
        return os.read(self.far, 65536).removesuffix(b"\n")


class Person:
    """Has a checkout with one commit and an ignored `.env`. `host` is a harness.jobs.Host."""

    def __init__(self, host, files=None, env=None):
        self.host = host
        for program in ("warden", "warden-hook"):
            if not (host.home / program).exists():
                shutil.copy(BIN / program, host.home)
        self.home = tree(host, {".gitconfig": "[user]\nname = Dev\nemail = dev@example.com\n"})
        self.folder = tree(host, {".gitignore": ".env\n.venv\n"} | (files or {"a": "one\n"}))
        self.git("init -q -b main && git add . && git commit -qm First")
        (self.folder / ".env").write_text("PASSWORD=canary-in-dot-env\n")
        host.own(self.folder)
        makers = ("ANTHROPIC_", "OPENAI_", "GEMINI_", "GOOGLE_", "GIT_", "XDG_")
        self.env = {name: None for name in os.environ if name.startswith(makers)}
        self.env |= host.env | {"HOME": self.home, "PATH": "/usr/bin:/bin"} | (env or {})
        user = {"user": host.uid, "group": host.uid, "extra_groups": []} if host.switch else {}
        self.options = {"cwd": self.folder} | user

    def git(self, script):
        return git(self.host, self.folder, script)

    def save(self, path, text, mode=0o644):
        """Beneath the home folder, unless the path is absolute."""
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        self.host.own(self.folder if path.is_relative_to(self.folder) else self.home)
        return path

    def run(self, *args, env=None, **options):
        warden = self.host.home / "warden"
        return run(warden, *args, env=self.env | (env or {}), **self.options, **options)

    def terminal(self, *args, env=None):
        return Terminal([self.host.home / "warden", *args], self.env | (env or {}), **self.options)

    def runs(self):
        return json_lines(self.run("changes", "list", "--json", check=True).stdout)
