"""A job cannot fill a disk of the host's."""

import os
import shutil
from contextlib import closing

import pytest

from harness.disk import Disk
from harness.jobs import MIB, mount, shell
from harness.work import RULES, Work

SIZE = 400 * MIB
RESERVE = SIZE // 20
HIDDEN = """
import mmap, os
for n in range(999):
    with open(f'/data/{n}', 'w+b') as file:
        file.truncate(1 << 20)
        with mmap.mmap(file.fileno(), 0) as pages:
            pages.write(bytes(1 << 20))
"""


@pytest.fixture
def disk(tmp_path):
    with closing(Disk(tmp_path, SIZE)) as disk:
        disk.place = tmp_path / "disk"
        yield disk


def on_disk(stack, disk, mounted):
    tool = RULES["tools"]["shell"]
    mounts = [{"host": str(mounted), "at": "/data", "write": True}]
    tools = RULES["tools"] | {"shell": tool | {"sandbox": {"memory": "1GiB", "mounts": mounts}}}
    s = stack(RULES | {"tools": tools}, executors=0)
    s.start_executor(prefix=disk.enter)
    return lambda script: s.result("worker", s.ask("worker", "shell", {"script": script}))


@pytest.mark.parametrize(
    "script",
    [
        "cat /dev/zero >/data/big",
        "python3 -c \"import os; os.posix_fallocate(os.open('/data/big', 66), 0, 399 << 20)\"",
        f'python3 -c "{HIDDEN}"',
    ],
    ids=["written", "allocated", "mapped"],
)
def test_a_job_is_stopped_before_the_disk_is_full(stack, disk, script):
    run = on_disk(stack, disk, disk.place)
    assert run("head -c 50000000 /dev/zero >/data/usual")["status"] == "succeeded"
    stopped = run(script)
    assert stopped["output"]["limit"] == "disk" and "executor.disk_reserve" in stopped["reason"]
    assert shutil.disk_usage(disk.path).free > 0


def test_no_job_gets_a_disk_that_has_only_its_reserve_left(stack, tmp_path):
    (tmp_path / "outer").mkdir()
    with closing(Disk(tmp_path / "outer", SIZE)) as inner:
        run = on_disk(stack, inner, tmp_path / "outer")
        with open(inner.path / "filler", "wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, SIZE - RESERVE + MIB)
            refused = run("touch /data/disk/more")
            assert "only its reserve left" in refused["reason"] and "output" not in refused
            filler.truncate(SIZE - RESERVE - 2 * MIB)
        assert run("echo little >/data/disk/more")["status"] == "succeeded"


def test_the_quota_stops_the_job_that_writes_and_not_its_neighbour(stack):
    s = stack(RULES, {"executor.mount_quota": "20MiB"})
    neighbour = Work(s, held=True, agent="other").started()
    script = "while :; do head -c 1000000 /dev/zero >>/data/big; done"
    stopped = s.result("worker", s.ask("worker", "shell", {"script": script}))
    assert stopped["output"]["limit"] == "disk" and "executor.mount_quota" in stopped["reason"]
    assert neighbour.release().status() == "succeeded"
    (s.data / "big").unlink()


def test_staged_changes_are_not_saved_into_the_reserve(stack, disk):
    tool = RULES["tools"]["shell"] | {"sandbox": {"workspace": True}}
    s = stack(RULES | {"tools": RULES["tools"] | {"shell": tool}}, executors=0)
    s.start_executor({"executor.workspaces": disk.place / "workspaces"}, prefix=disk.enter)

    def run(script):
        return s.result("worker", s.ask("worker", "shell", {"script": script}, session_id="s"))

    assert run("echo kept >first")["status"] == "succeeded"
    with open(disk.path / "filler", "wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, SIZE - RESERVE - 2 * MIB)
    assert "executor.disk_reserve" in run("head -c 5000000 /dev/zero >second")["reason"]
    assert run("ls")["output"]["stdout"] == "first\n"


@pytest.mark.every_level
def test_the_quota_holds_at_every_level(host):
    executor, folder = host.start({"WARDEN_EXECUTOR_MOUNT_QUOTA": "4MiB"}), host.folder()
    grant = {"mounts": [mount(folder, "/data", write=True)], "time_ms": 80_000}
    little = "! fallocate -l 1G /data/big && head -c 1000000 /dev/zero >/data/big"
    assert executor.run(shell(little), **grant)["status"] == "succeeded"
    stopped = executor.run(shell("cat /dev/zero >/data/big"), **grant)
    assert "executor.mount_quota" in stopped["reason"]
    (folder / "big").unlink()
