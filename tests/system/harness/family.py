"""A process with all its descendants, to see that none of them is left."""

import contextlib
import os
import signal
from pathlib import Path


def _parents():
    """Of every live process."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = stat.read_text(errors="replace").rpartition(")")[2].split()
            state, parent, threads = fields[0], fields[1], fields[17]
            if state != "Z" or threads != "1":  # the first thread can end before the others
                parents[int(stat.parent.name)] = int(parent)
    return parents


def _read(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes().decode(errors="replace")
    except OSError:
        return ""


class Family:
    """A process and its descendants, as they are now."""

    def __init__(self, pid):
        parents = _parents()
        self.pids = [pid]
        for member in self.pids:
            self.pids += [child for child, parent in parents.items() if parent == member]
        self.commands = {pid: _read(pid, "cmdline").replace("\0", " ") for pid in self.pids}

    def find(self, text):
        """The eldest member with that text in its command line."""
        return next((pid for pid in self.pids if text in self.commands[pid]), None)

    def alive(self):
        return [self.commands[pid] for pid in _parents().keys() & self.pids]

    def kill(self):
        """Frozen first, so that none can react to another's death."""
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in self.pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
