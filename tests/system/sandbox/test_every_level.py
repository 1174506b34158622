"""The same containment, grants and limits at every level. To save boots, the probes share a job."""

import functools
import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from harness import run, wait_for, wasm
from harness.jobs import MIB, alive, command, descendants, mount, stdout
from harness.sites import Site

pytestmark = pytest.mark.every_level(wasm=True)

SOURCE = Path(__file__).with_name("probe.c")
KEY = "canary-3c9e51f07a"
NO = "refused"
RISKY_CALLS = ["mount", "setns", "bpf", "keyctl", "io_uring_setup"]
LAYERS = {"container": {"landlock"}, "microvm": {"kvm", "emulation"}}  # else the level's name

# What a level cannot express, by the probe's verb.
INEXPRESSIBLE = {
    "wasm": {
        "user become-root capabilities gain-privileges": "WASI has no users",
        "chmod set-user-id device": "WASI has no modes, and makes no special files",
        "signal spawn apart namespace be-traced": "a module is not a process, and starts none",
        "call": "a module makes no system calls",
        "descriptors": "those of a module are the runtime's own numbers",
        "link": "Wasmer keeps a hard link in its own memory, and makes none on the host",
        "connect ask socket interfaces": "a module has no sockets, and a network grant is refused",
    },
}


# Where a runtime tells the job "ok" of what the host has refused. The host's files are checked.
PRETENDED = {"gvisor": {"chmod /shown/f": "ok"}, "wasm": {"move /shown/f": "ok"}}


def expresses(level, probe):
    return not any(probe.split()[0] in verbs.split() for verbs in INEXPRESSIBLE.get(level, {}))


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
            "call close": "ok",
            **{f"call {each}": NO for each in RISKY_CALLS},
            "socket inet": "ok",
            "socket packet": NO,
            "socket vsock": NO,
            "interfaces": "1",
            f"connect {port}": NO,
            f"connect @{host.home}": NO,
            f"ask 3128 CONNECT 127.0.0.1:{port}": "HTTP/1.1 403",
            f"ask 3128 CONNECT {site.at}": "HTTP/1.1 200",
            "ask 8001 GET /": "HTTP/1.1 200",
        }
        expected |= PRETENDED.get(host.level, {})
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


@pytest.fixture(scope="module")
def neighbour(host):
    """An executor whose job has left files and a daemon, and goes on."""
    executor, data = host.start(), host.folder()
    daemon = ["spawn 1"] if expresses(host.level, "spawn") else []
    probes = [*daemon, "write /work/mark", "write /tmp/mark", "write /data/up", *["sleep"] * 6]
    send(executor, *probes, mounts=[mount(data, write=True)], time_ms=600_000)
    wait_for((data / "up").exists)
    return executor


def test_a_job_finds_its_workspace_and_nothing_else_of_another(executor, neighbour):
    workspace = {"expires_ms": 600_000}
    stdout(probe(executor, "write /work/f", "write /tmp/f", workspace=workspace))
    reads = [f"read {path}" for path in ("/work/f", "/tmp/f", "/work/mark", "/tmp/mark")]
    output = probe(executor, *reads, "exit 7", workspace=workspace)["output"]
    assert (output["stdout"].split(), output["exit_code"]) == (["written", NO, NO, NO], 7)


@pytest.mark.every_level(wasm=True, every_user=True)
def test_each_limit_stops_the_job_and_is_named(host, executor):
    tight = {"memory": 64 * MIB, "processes": 4, "disk": MIB}
    within = [each for each in ("hog 16", "spawn 2") if expresses(host.level, each)]
    assert set(stdout(probe(executor, *within, **tight)).split()) == {"ok"}
    forks = expresses(host.level, "apart")  # so the limits have to hold for its children together
    for limit, beyond, grant in [
        ("memory", ["apart hog 32"] * 3 if forks else ["hog 128"], {}),
        ("processes", ["spawn 9"], {}),
        ("disk", ["fill /tmp/f"], {}),
        ("cpu", ["apart spin" if forks else "spin"], {"cpu_ms": 300}),
        ("time", ["sleep"], {"time_ms": 300}),
        ("output", ["flood"], {}),
    ]:
        if expresses(host.level, beyond[0]):
            report = probe(executor, *beyond, "sleep", **tight | grant)
            assert (report["status"], report["output"].get("limit")) == ("failed", limit), report


def test_nothing_survives_a_killed_executor(neighbour):
    processes = descendants(neighbour.pid)
    assert len(processes) >= 3
    neighbour.popen.kill()
    wait_for(lambda: not any(map(alive, processes)))
