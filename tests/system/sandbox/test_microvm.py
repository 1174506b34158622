"""What is the `microvm` level's own. Each job takes a boot, so each test asks much of one."""

import fcntl
import hashlib
import os
import signal
import tempfile
from pathlib import Path

import pytest

from harness import microvm
from harness.jobs import (
    MIB,
    USERS,
    Host,
    alive,
    descendants,
    mount,
    python,
    shell,
    status_of,
    stdout,
)
from harness.programs import wait_for

WORKSPACE = {"expires_ms": 600_000}
IDENTITY = "cat /proc/sys/kernel/random/boot_id; od -An -N16 -tx8 /dev/urandom"


@pytest.fixture(scope="module")
def home():
    """As an ordinary user, since the tests of every level run as the first one."""
    with tempfile.TemporaryDirectory(prefix="warden-test-") as folder:
        host = Host(USERS[-1], Path(folder), "microvm")
        yield host
        for executor in host.executors:
            executor.stop()


@pytest.fixture(scope="module")
def vm(home):
    return home.start(env={"WARDEN_EXECUTOR_WORKSPACES": str(home.folder())})


def qemus(executor):
    names = {pid: status_of(pid).get("Name", [""])[0] for pid in descendants(executor.pid)}
    return [pid for pid, name in names.items() if name.startswith("qemu")]


def test_a_mount_is_the_host_s_folder_while_the_job_runs(home, vm):
    data, shown = home.folder(held="", old="old"), home.folder(f="kept")
    (data / "shown").mkdir()
    blob = os.urandom(MIB + 1)
    (data / "blob").write_bytes(blob)
    for n in range(300):
        (shown / f"a-name-that-is-long-{n}").touch()
    home.own(data)
    source = """
        import errno, fcntl, mmap, os, time
        def fails(step):
            try: step()
            except OSError as error: return errno.errorcode[error.errno]
        os.chdir("/data")
        print(open("old").read())
        os.mkdir("a"); os.chdir("a")
        open("copy", "wb").write(open("../blob", "rb").read())
        os.rename("../a", "../b")
        os.link("copy", "hard"); os.symlink("copy", "soft")
        os.chmod("soft", 0o640); os.utime("hard", (1, 2))
        with open("gone", "w+b", 0) as f:
            os.unlink("gone"); f.write(b"abc"); f.truncate(2)
            print(os.fstat(f.fileno()).st_size, mmap.mmap(f.fileno(), 0)[:])
        os.chdir("..")
        print(len(os.listdir("shown")), fails(lambda: open("shown/f", "a")))
        held, free = open("held"), open("free", "w")
        print([fails(lambda: fcntl.flock(held, fcntl.LOCK_EX | how)) for how in (fcntl.LOCK_NB, 0)])
        fcntl.lockf(free, fcntl.LOCK_EX)
        os.mkdir("up")
        while not os.path.exists("go"): time.sleep(0.05)
        print(open("old").read())
    """
    with open(data / "held") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        vm.send(python(source), mounts=[mount(data, write=True), mount(shown, "/data/shown")])
        wait_for((data / "up").exists, timeout=300)
    with open(data / "free", "w") as free, pytest.raises(BlockingIOError):
        fcntl.lockf(free, fcntl.LOCK_EX | fcntl.LOCK_NB)
    (data / "old").write_text("longer and new")
    (data / "go").touch()
    assert stdout(vm.report()).splitlines() == [
        "old",
        "2 b'ab'",
        "301 EROFS",
        "['EAGAIN', 'ENOLCK']",
        "longer and new",
    ]
    status = (data / "b/copy").stat()
    assert (status.st_mode & 0o777, status.st_mtime, status.st_nlink) == (0o640, 2, 2)
    assert (data / "b/soft").read_bytes() == blob and status.st_uid == home.uid


def test_guests_share_nothing_and_one_that_dies_loses_no_workspace(home, vm):
    pinned = {"/pinned/f": hashlib.sha256(b"checked").hexdigest()}
    first = vm.run(
        shell(f"""
            {IDENTITY}; uname -r; cut -sd: -f1 /proc/net/dev; echo kept >f; touch /tmp/f
            cmp /pinned/f /job/pinned-1
        """),
        workspace=WORKSPACE,
        mounts=[mount(home.folder(f="checked"), "/pinned")],
        pins=pinned,
    )
    *identity, kernel, card = stdout(first).splitlines()
    assert "cloud" in kernel and card.strip() == "lo"
    assert {"kvm", "emulation"} & set(first["output"]["layers"])

    data = home.folder()
    job = shell(f"{IDENTITY}; ls /tmp; rm f; mkdir /data/up; sleep 999")
    vm.send(job, workspace=WORKSPACE, mounts=[mount(data, write=True)])
    wait_for((data / "up").exists, timeout=300)
    [qemu] = qemus(vm)
    status = status_of(qemu)
    assert "0" not in status["Uid"] and status["CapEff"] == ["0" * 16]
    assert int(status["Seccomp_filters"][0]) >= 3 and len(status["NSpid"]) > 1  # ours, and its own
    if os.geteuid() == 0:
        assert os.readlink(f"/proc/{qemu}/ns/net") != os.readlink("/proc/self/ns/net")
        assert not Path(f"/proc/{qemu}/root/data").exists()
        maps = Path(f"/proc/{qemu}/smaps").read_text().splitlines()
        flags = {flag for line in maps if line.startswith("VmFlags") for flag in line.split()}
        assert "mg" not in flags  # no page of it may be merged with another's
        assert not [line for line in maps if " rw-s " in line]
    os.kill(qemu, signal.SIGKILL)
    second = vm.report()
    assert second["status"] == "failed" and "workspace were not kept" in second["reason"]
    assert "the virtual machine was given up" in second["output"]["stderr"]
    other = second["output"]["stdout"].splitlines()
    assert len(other) == 2 and not set(other) & set(identity)

    # Too large for a machine that is ready, and cut short: its files come back all the same.
    third = vm.run(
        shell("cp f out; grep MemTotal /proc/meminfo; yes"),
        workspace=WORKSPACE,
        outputs=["out"],
        memory=600 * MIB,
        output=1024,
    )["output"]
    assert (third["limit"], third["files"]["out"]["text"]) == ("output", "kept\n")
    assert int(third["stdout"].split()[1]) * 1024 > 600 * MIB


def test_no_machine_survives_a_killed_executor(vm):
    processes = wait_for(lambda: qemus(vm) and descendants(vm.pid))
    vm.popen.kill()
    wait_for(lambda: not any(map(alive, processes)))


@pytest.mark.parametrize(
    "change, words",
    [
        ({"WARDEN_EXECUTOR_MICROVM_IMAGE": "/nowhere"}, "microvm-image.sh"),
        ({"WARDEN_EXECUTOR_MICROVM_EMULATION": "false"}, "executor.microvm_emulation"),
    ],
)
def test_what_is_missing_refuses_the_job_and_is_named(home, change, words):
    report = home.start(env=change).run(shell("true"))
    if "kvm" not in report.get("output", {}).get("layers", []):  # which needs no emulation
        assert "output" not in report and words in report["reason"]


def test_an_image_that_does_not_boot_says_why(home):
    image = home.folder(kernel="not one", root="")
    report = home.start(env=microvm.settings(image)).run(shell("true"))
    assert "did not boot: qemu" in report["reason"]


def test_no_action_can_be_a_porter(home):
    executor = home.start(env={"WARDEN_EXECUTOR_ISOLATION": "container"})
    report = executor.run({"kind": "porter"}, isolation="container")
    assert 'no tool kind "porter"' in report["reason"]
