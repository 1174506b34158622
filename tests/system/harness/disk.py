"""A small disk that a test can fill."""

import errno
import os
from pathlib import Path

import pytest

from harness.programs import Process


class Disk:
    """A tmpfs in a mount namespace of its own. Any program of ours reaches it at `path`.

    One that has to mount from it is started with `enter` before its name."""

    def __init__(self, folder, size):
        place = folder / "disk"
        place.mkdir()
        as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
        script = f'mount -t tmpfs -o size={size} disk "$0" && echo mounted && exec sleep infinity'
        self._holder = Process(
            ["unshare", "--mount", *as_user, "sh", "-c", script, place], folder / "disk.log"
        )
        self._holder.wait_for_log("mounted")
        self.path = Path(f"/proc/{self._holder.pid}/root{place}")
        as_user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        self.enter = ["nsenter", "--mount", *as_user, "--target", self._holder.pid]

    def fill(self):
        with open(self.path / "filler", "wb", buffering=0) as filler, pytest.raises(OSError) as end:
            while True:
                filler.write(bytes(1 << 20))
        assert end.value.errno == errno.ENOSPC

    def make_room(self):
        (self.path / "filler").unlink()

    def close(self):
        self._holder.kill()
