"""What the agents change: a staged folder and a database, each read here without warden."""

import ctypes
import os
import struct
from collections import Counter
from contextlib import suppress

import psycopg

from chaos.checker import Change
from harness.proxy import PostgresLink, PostgresProxy

IN_MOVED_TO, IN_CREATE, IN_Q_OVERFLOW = 0x80, 0x100, 0x4000
BEFORE = {"kept": "old\n", "gone": "old\n", "added": None}
AFTER = {"kept": "old\nnew\n", "gone": None, "added": "new\n"}


class Folder:
    """Each change has three files of its own, which it modifies, deletes and adds.

    Applied twice, a change would leave the same files. So the kernel tells us of each arrival.
    """

    def __init__(self, path):
        self.path, self._names, self._arrivals = path, [], Counter()
        path.mkdir()
        libc = ctypes.CDLL(None)
        self._watch = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        assert libc.inotify_add_watch(self._watch, bytes(path), IN_MOVED_TO | IN_CREATE) >= 0

    def edit(self, name):
        """The script that stages the change."""
        self._names.append(name)
        for part, text in BEFORE.items():
            if text:
                (self.path / f"{name}.{part}").write_text(text)
        return f"cd /work; echo new >>{name}.kept; rm {name}.gone; echo new >>{name}.added"

    def listen(self):
        with suppress(BlockingIOError):
            while events := os.read(self._watch, 1 << 16):
                while events:
                    _, mask, _, length = struct.unpack_from("iIII", events)
                    assert not mask & IN_Q_OVERFLOW
                    self._arrivals[events[16 : 16 + length].rstrip(b"\0").decode()] += 1
                    events = events[16 + length :]

    def _read(self, name, part):
        with suppress(FileNotFoundError):
            return (self.path / f"{name}.{part}").read_text()

    def changes(self):
        self.listen()
        found = {}
        for name in self._names:
            files = {part: self._read(name, part) for part in BEFORE}
            times = self._arrivals[f"{name}.added"]
            found[name] = Change(times, files == (AFTER if times else BEFORE), str(files))
        return found

    def leftovers(self):
        return sorted(path.name for path in self.path.glob(".*"))

    def close(self):
        os.close(self._watch)


class LedgerLink(PostgresLink):
    """Only a write that people have approved is ever committed."""

    def _trap_for(self, statement):
        if statement == b"COMMIT":
            with suppress(IndexError):
                return self.proxy.traps.pop()


class LedgerProxy(PostgresProxy):
    link_type = LedgerLink


class Ledger:
    """Each write adds rows to two tables. No constraint keeps it from doing that twice."""

    def __init__(self, postgres, name):
        self._address, self._names = postgres.create_database(name), []
        self.proxy = LedgerProxy(postgres.port)
        self.address = self.proxy.reroute(self._address)
        with psycopg.connect(self._address) as connection:
            for table in ("debits", "credits"):
                connection.execute(f"CREATE TABLE {table} (name text, amount int)")

    def write(self, name):
        """The statement."""
        self._names.append(name)
        debits = f"INSERT INTO debits VALUES ('{name}', 1), ('{name}', 2)"
        return f"WITH paid AS ({debits}) INSERT INTO credits VALUES ('{name}', 3)"

    def changes(self):
        with psycopg.connect(self._address) as connection:
            debits, credits = (
                Counter(name for [name] in connection.execute(f"SELECT name FROM {table}"))
                for table in ("debits", "credits")
            )
        return {
            name: Change(
                credits[name],
                debits[name] == 2 * credits[name],
                f"{debits[name]} debits and {credits[name]} credits",
            )
            for name in self._names
        }


class Targets:
    def __init__(self, stack):
        self.folder = Folder(stack.folder / "repo")
        self.ledger = Ledger(stack.postgres, f"{stack.prefix}_ledger")
        secret = stack.folder / "ledger.secret"
        secret.touch(0o600)
        secret.write_text(self.ledger.address)
        self.executor_settings = {
            "executor.workspaces": stack.folder / "workspaces",
            "executor.workspaces_per_agent": 1_000_000,  # each change has a session of its own
            "executor.secrets": {"database": {"file": str(secret)}},
        }
