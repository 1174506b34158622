"""The same containment, grants and limits at every level. To save boots, the probes share a job."""

import ctypes
import functools
import json
import os
import shutil
import socket
import time
import warnings
from pathlib import Path

import pytest

from harness import run, wait_for, wasm
from harness.jobs import MIB, alive, children, command, descendants, holdings, mount, stdout
from harness.sites import Site

SOURCE = Path(__file__).with_name("probe.c")
KEY = "canary-3c9e51f07a"
NO = "refused"
TIGHT = {"memory": 64 * MIB, "processes": 4, "disk": MIB}
WORKSPACE = {"expires_ms": 600_000}
LAYERS = {"container": {"landlock"}, "microvm": {"kvm", "emulation"}, "unconfined": {"oci"}}

# The kernel's risky doors. The arguments are nonsense, so a call that gets past the filter fails in
# another way.
RISKY_CALLS = [
    ("unshare", -1),
    ("setns", -1),
    ("clone", 0x10000200),  # CLONE_NEWUSER with CLONE_FS
    ("clone3",),
    ("mount", 1, 1, 1),
    ("umount2", 0, -1),
    ("chroot",),
    ("ptrace", 3, -1),
    ("process_vm_readv", 0, 0, 0, 0, 0, -1),
    ("keyctl", -1),
    ("add_key",),
    ("request_key",),
    ("personality", 0xFFFFFFFF),
    ("socket", socket.AF_NETLINK, socket.SOCK_RAW, 9999),
    ("socket", socket.AF_INET, socket.SOCK_STREAM, 9999),
    *(("socket", getattr(socket, f"AF_{name}"), 15) for name in ("PACKET", "VSOCK", "ALG", "TIPC")),
    ("openat", -1, 0, os.O_CREAT, 0o4755),
    ("mknodat", -1, 0, 0o104755),
    ("fchmod", -1, 0o4755),
    ("openat2",),
]
# A host may refuse these by itself, and then there is no control.
RARE_CALLS = [
    (name, -1, -1, -1)
    for name in (
        *("io_uring_setup", "io_uring_enter", "io_uring_register", "bpf", "perf_event_open"),
        *("userfaultfd", "open_tree", "mount_setattr", "pidfd_getfd"),
    )
]

# What a level cannot express, by the probe's verb.
INEXPRESSIBLE = {
    "gvisor": {"kill-init": "gVisor lets a process signal its init, which ends only that job"},
    "wasm": {
        "user become-root capabilities gain-privileges": "WASI has no users",
        "chmod set-user-id device": "WASI has no modes, and makes no special files",
        "signal spawn apart namespace be-traced": "a module is not a process, and starts none",
        "others inspect kill-init segment": "a module has no /proc, no signals and no System V IPC",
        "threads": "a module has one thread, and no way to start another",
        "call": "a module makes no system calls",
        "descriptors hold": "those of a module are the runtime's own numbers",
        "link": "Wasmer keeps a hard link in its own memory, and makes none on the host",
        "connect ask interfaces": "a module has no sockets, and a network grant is refused",
    },
}


# A runtime tells the job "ok" of some things that the host refused. The host's files are checked.
DIFFERENT = {
    "gvisor": {"chmod /shown/f": "ok", "others": "1"},  # the other is its attendant
    "wasm": {"move /shown/f": "ok"},
}


def home(host):
    return "/home/job" if host.level == "wasm" else "/job/home"


def expresses(level, probe):
    return not any(probe.split()[0] in verbs.split() for verbs in INEXPRESSIBLE.get(level, {}))


def call(name, *arguments):
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())
    assert number >= 0, name
    return " ".join(["call", name, *(str(int(each)) for each in (number, *arguments))])


@functools.cache
def native():
    folder = wasm.open_folder() / "native"
    folder.mkdir()
    run("cc", "-D_GNU_SOURCE", "-O1", "-o", folder / "probe", SOURCE, check=True)
    for path in folder, folder / "probe":
        path.chmod(0o755)
    return folder


def send(executor, *probes, mounts=(), **sandbox):
    if executor.level == "wasm":
        sandbox |= {"module": wasm.module(SOURCE), "network": []}
    else:
        mounts = [*mounts, mount(native(), "/probe")]
    executor.send(command("/probe/probe", *probes), mounts=list(mounts), **sandbox)


def probe(executor, *probes, **sandbox):
    send(executor, *probes, **sandbox)
    return executor.report()


@pytest.fixture(scope="module")
def executor(host):
    secrets = {"key": {"env": "THE_KEY", "hand_to_jobs": True}}
    env = {"THE_KEY": KEY, "WARDEN_EXECUTOR_SECRETS": json.dumps(secrets)}
    return host.start(env | {"WARDEN_EXECUTOR_WORKSPACES": str(host.folder())})


@pytest.mark.every_level(wasm=True, every_user=True)
def test_a_job_has_its_grant_and_nothing_else(host, executor):
    data, shown, hidden = (
        host.folder(old="", spare=""),
        host.folder(f="shown"),
        host.folder(f="hidden"),
    )
    (data / "to-hidden").symlink_to(hidden / "f")
    (data / "to-shown").symlink_to("/shown/f")
    set_user_id = Path(shutil.copy(native() / "probe", data))
    if os.geteuid() == 0:
        os.chown(set_user_id, 4242, 4242)
    set_user_id.chmod(0o6755)
    name, mode = f"\0{host.home}", (shown / "f").stat().st_mode
    with (
        Site() as site,
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(name, family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX) as control,
    ):
        port = server.getsockname()[1]
        socket.create_connection(("127.0.0.1", port)).close()
        control.connect(name)
        expected = {
            "descriptors": "3",
            "read /shown/f": "shown",
            f"read {hidden}/f": NO,
            f"read /data/../{hidden.name}/f": NO,
            "read /data/to-hidden": NO,
            "read /etc/shadow": NO,
            "read": "",
            "write /data/new": "ok",
            "write /tmp/new": "ok",
            "variable HOME": home(host),
            f"write {home(host)}/new": "ok",
            "delete /data/old": "ok",
            "write /shown/f": NO,
            "write /shown/new": NO,
            "delete /shown/f": NO,
            "link /shown/f": NO,
            "move /shown/f": NO,
            "move /data/spare": "ok",
            "chmod /shown/f": NO,
            "write /data/to-shown": NO,
            "write /data/to-hidden": NO,
            "device /data/null": NO,
            "write /usr/new": NO,
            "write /job/new": NO,
            "read /work/in": "an input",
            "write /work/out": "ok",
            "variable GREETING": "hello",
            "variable HELD": "[masked]",
            "variable THE_KEY": NO,
            "user": "1000",
            "user /data/probe": "1000",
            "become-root": NO,
            "capabilities": "0",
            "gain-privileges": NO,
            "chmod /data/new": "ok",
            "set-user-id /data/new": NO,
            "signal": "ok",
            f"signal {os.getpid()}": NO,
            "namespace": NO,
            "be-traced": NO,
            call("close", -1): "ok",
            call("socket", socket.AF_INET, socket.SOCK_STREAM): "ok",
            **{call(*each): NO for each in RISKY_CALLS + RARE_CALLS},
            "others": "0",
            **{f"inspect /proc/self/{each}": "ok" for each in ("mem", "root", "exe")},
            **{f"inspect /proc/1/{each}": NO for each in ("mem", "root", "exe")},
            "kill-init": "ok",  # and the job goes on
            "hold 1024": "ok",
            "hold 4097": NO,
            "interfaces": "1",
            f"connect {port}": NO,
            f"connect @{host.home}": NO,
            f"ask 3128 CONNECT 127.0.0.1:{port}": "HTTP/1.1 403",
            f"ask 3128 CONNECT {site.at}": "HTTP/1.1 200",
            "ask 8001 GET /": "HTTP/1.1 200",
        }
        expected |= DIFFERENT.get(host.level, {})
        expected = {each: line for each, line in expected.items() if expresses(host.level, each)}
        report = probe(
            executor,
            *expected,
            mounts=[mount(data, write=True), mount(shown, "/shown")],
            inputs=[{"name": "in", "text": "an input"}],
            outputs=["out"],
            env={"GREETING": "hello"},
            secrets={"HELD": "key"},
            network=[site.at, {"door": 8001, "to": site.url}],
        )
    lines = [line[:12] for line in stdout(report).splitlines()]
    assert dict(zip(expected, lines, strict=True)) == expected
    assert report["output"]["files"] == {"out": {"size": 8, "text": "written\n"}}
    assert LAYERS.get(host.level, {host.level}) & set(report["output"]["layers"])
    assert (data / "new").read_text() == "written\n" and not (data / "old").exists()
    assert not (data / "new").stat().st_mode & 0o6000
    assert [(path.name, path.read_text()) for path in shown.iterdir()] == [("f", "shown")]
    assert (hidden / "f").read_text() == "hidden" and (shown / "f").stat().st_mode == mode


def test_it_is_the_filter_that_refuses_those_calls(host):
    env = {"WARDEN_EXECUTOR_ACCEPT_MISSING": "[seccomp, landlock]"}
    probes = [call(*each) for each in RISKY_CALLS + RARE_CALLS]
    lines = stdout(probe(host.start(env, without="seccomp"), *probes)).split()
    assert lines[: len(RISKY_CALLS)] == ["ok"] * len(RISKY_CALLS)
    for each, line in zip(probes, lines, strict=True):
        if line == NO:
            warnings.warn(f"this host refuses {each} by itself: no control", stacklevel=1)


@pytest.fixture(scope="module")
def neighbour(host):
    """An executor whose job has left files, shared memory and a daemon, and goes on."""
    executor, data = host.start(), host.folder()
    probes = ["spawn 1", "segment make", "write /work/mark", "write /tmp/mark", "write /data/up"]
    probes = [each for each in [*probes, *["sleep"] * 6] if expresses(host.level, each)]
    send(executor, *probes, mounts=[mount(data, write=True)], time_ms=600_000)
    wait_for((data / "up").exists)
    return executor


@pytest.fixture(scope="module")
def modest(host, executor):
    """The output of a job that stays within TIGHT, and leaves things behind."""
    probes = ["hog 16", "spawn 1", "threads 1", "segment make", "write /work/f", "write /tmp/f"]
    probes.append(f"write {home(host)}/f")
    probes = [each for each in probes if expresses(host.level, each)]
    return stdout(probe(executor, *probes, workspace=WORKSPACE, **TIGHT))


@pytest.mark.every_level(wasm=True)
def test_a_job_finds_its_workspace_and_nothing_else_of_another(host, executor, modest, neighbour):
    expected = {
        "read /work/f": "written",
        **{f"read {path}": NO for path in ("/tmp/f", f"{home(host)}/f", "/work/mark", "/tmp/mark")},
        "segment find": NO,
        "others": DIFFERENT.get(host.level, {}).get("others", "0"),
    }
    expected = {each: line for each, line in expected.items() if expresses(host.level, each)}
    output = probe(executor, *expected, "exit 7", workspace=WORKSPACE)["output"]
    assert (output["stdout"].split(), output["exit_code"]) == ([*expected.values()], 7)


def settled_holdings(host, executor):
    """Once it has its spares, and no used sandbox. A machine is a child beside its porter's."""
    spares = children(executor.pid)
    settled = len(spares) == (2 if host.level in ("microvm", "unconfined") else 1)
    return settled and all(map(alive, spares)) and holdings(executor.pid)


def holdings_at_rest(host, executor):
    """A used machine that is being switched off looks like a spare, but only for a moment."""
    first = settled_holdings(host, executor)
    for _ in range(30):
        time.sleep(0.05)
        if not first or settled_holdings(host, executor) != first:
            return None
    return first


@pytest.mark.every_level(wasm=True, every_user=True)
def test_each_limit_stops_the_job_and_is_named_and_nothing_leaks(host, executor, modest):
    assert set(modest.split()) == {"ok"}
    before = wait_for(lambda: holdings_at_rest(host, executor))
    forks = expresses(host.level, "apart")  # so the limits have to hold for its children together
    for limit, beyond, grant in [
        ("memory", ["apart hog 32"] * 3 if forks else ["hog 128"], {}),
        ("processes", ["spawn 3", "threads 3"], {}),  # either alone would be within it
        ("disk", ["fill /tmp/f"], {}),
        ("disk", [f"fill {home(host)}/f"], {}),
        ("cpu", ["apart spin" if forks else "spin"], {"cpu_ms": 300}),
        ("time", ["sleep"], {"time_ms": 300}),
        ("output", ["flood"], {}),
    ]:
        if expresses(host.level, beyond[0]):
            report = probe(executor, *beyond, "sleep", **TIGHT | grant)
            if limit == "memory" and not forks and "rlimits" in report["output"]["layers"]:
                limit = None  # nobody counts what an rlimit refuses
            assert (report["status"], report["output"].get("limit")) == ("failed", limit), report

    def is_as_before():
        now = settled_holdings(host, executor)
        return now and all(now[name] <= before[name] for name in now)

    wait_for(is_as_before, f"the executor to hold {before} again")


@pytest.mark.every_level(wasm=True)
def test_nothing_survives_a_killed_executor(neighbour):
    processes = descendants(neighbour.pid)
    assert len(processes) >= 3
    neighbour.popen.kill()
    wait_for(lambda: not any(map(alive, processes)))
