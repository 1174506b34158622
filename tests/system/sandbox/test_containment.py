"""How a container holds its job, beyond what test_every_level.py asks of each level.

Each refusal has a control, which shows that the probe could succeed.
"""

import ctypes
import json
import os
import resource
import socket

import pytest

from harness.jobs import command, descendants, mount, python, shell, spare_of, status_of, stdout
from harness.programs import wait_for

WAIT_FOR_GO = "touch /data/up; until [ -e /data/go ]; do sleep 0.02; done"
NO_LAYERS = {"WARDEN_EXECUTOR_ACCEPT_MISSING": "[seccomp, landlock]"}


@pytest.fixture(scope="module")
def unfiltered(host):
    return host.start(env=NO_LAYERS, without="seccomp")


def attempts(executor, *statements, **sandbox):
    """Run each Python statement in one job: "ok", or the name of its errno."""
    source = f"""
        import ctypes, errno, json, os, socket, sys
        libc, names = ctypes.CDLL(None, use_errno=True), ctypes.CDLL("libseccomp.so.2")
        def call(name, *arguments):
            number = names.seccomp_syscall_resolve_name(name.encode())
            if libc.syscall(number, *map(ctypes.c_long, [*arguments, 0, 0, 0, 0, 0, 0][:6])) < 0:
                raise OSError(ctypes.get_errno(), name)
        def attempt(statement):
            try:
                exec(statement, globals())
            except OSError as error:
                return errno.errorcode[error.errno]
            return "ok"
        print(json.dumps([attempt(statement) for statement in {statements!r}]))
    """
    return json.loads(stdout(executor.run(python(source), **sandbox)))


def test_it_is_not_root_inside_or_out(host):
    executor = host.start(**({"extra_groups": [0, 4]} if host.user == "root" else {}))
    data = host.folder()
    executor.send(shell(f"id -u; {WAIT_FOR_GO}"), mounts=[mount(data, write=True)])
    wait_for((data / "up").exists)
    [job] = [
        pid for pid in descendants(executor.pid) if status_of(pid).get("NSpid", [0])[-1] == "2"
    ]
    status = status_of(job)
    for kind in ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup"):
        assert os.readlink(f"/proc/{job}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
    (data / "go").touch()

    assert stdout(executor.report()) == "1000\n"
    assert "0" not in status["Uid"] + status["Gid"]
    assert host.user != "root" or status["Groups"] == []
    assert {status[f"Cap{s}"][0] for s in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {"0" * 16}
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])


def test_no_call_makes_a_setuid_file(host, executor):
    mounts = [mount(host.folder(plain=""), write=True)]
    assert attempts(
        executor,
        "os.chmod('/data/plain', 0o755)",
        "os.chmod('/data/plain', 0o4755)",
        "os.chmod(os.open('/data/plain', os.O_RDONLY), 0o2755)",
        "os.open('/data/new', os.O_CREAT, 0o4755)",
        "os.mknod('/data/new', 0o104755)",
        "call('openat2')",
        "os.setuid(0)",
        mounts=mounts,
    ) == ["ok", "EPERM", "EPERM", "EPERM", "EPERM", "ENOSYS", "EINVAL"]


def test_it_can_add_a_filter_but_no_listener_that_would_let_held_calls_through(executor):
    """The launcher's own listener would keep it from that too, but only while it is open."""
    allow_all = """
import struct
code = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
program = ctypes.create_string_buffer(struct.pack("HP", 1, ctypes.addressof(code)))"""
    loads = [f"call('seccomp', 1, {flags}, ctypes.addressof(program))" for flags in (8, 0)]
    assert attempts(executor, allow_all, *loads) == ["ok", "EINVAL", "ok"]


def test_its_root_has_only_the_listed_paths(executor):
    top = set(stdout(executor.run(shell("ls /"))).split()) - {"lib64"}
    assert top == {"bin", "dev", "etc", "job", "lib", "proc", "sbin", "tmp", "usr", "var", "work"}
    assert stdout(executor.run(shell("cut -d: -f1 /etc/passwd"))) == "job\nnobody\n"


def test_it_sees_no_host_process_and_cannot_reach_its_init(executor):
    listing = python("import os; print([p for p in os.listdir('/proc') if p.isdigit()])")
    assert stdout(executor.run(listing)) == "['1', '2']\n"
    assert attempts(
        executor,
        "os.kill(os.getpid(), 0); open('/proc/self/mem'); os.listdir('/proc/self/root')",
        f"os.kill({os.getpid()}, 0)",
        "open('/proc/1/mem')",
        "os.listdir('/proc/1/root')",
        "os.readlink('/proc/1/exe')",
    ) == ["ok", "ESRCH", "EACCES", "EACCES", "EACCES"]


def test_it_inherits_no_descriptor_or_variable(host):
    with open(host.folder(canary="secret") / "canary") as canary:
        executor = host.start(env={"CANARY": "secret"}, pass_fds=[canary.fileno()])
        if os.geteuid() == 0:  # once it has started, an executor is closed to all others
            assert os.readlink(f"/proc/{executor.pid}/fd/{canary.fileno()}") == canary.name
    source = "import os; print(sorted(os.environ), os.listdir('/proc/self/fd'))"
    seen = stdout(executor.run(python(source)))  # 3 is the listing's own
    assert seen == "['HOME', 'JAVA_TOOL_OPTIONS', 'LANG', 'PATH', 'USER'] ['0', '1', '2', '3']\n"
    with open(f"/proc/{spare_of(executor.pid)[0]}/environ") as launcher:
        assert launcher.read() == ""


def test_a_host_socket_in_a_mount_is_out_of_reach_where_landlock_can_tell(host, executor):
    data = host.folder()
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(data / "host"))
        server.listen()
        host.own(data)
        got = attempts(
            executor,
            "own = socket.socket(socket.AF_UNIX); own.bind('/data/own'); own.listen()",
            "socket.socket(socket.AF_UNIX).connect('/data/own')",
            "socket.socket(socket.AF_UNIX).connect('/data/host')",
            mounts=[mount(data, write=True)],
        )
    landlock_version = ctypes.CDLL(None).syscall(444, None, 0, 1)
    assert got == ["ok", "ok", "EACCES" if landlock_version >= 9 else "ok"]


@pytest.mark.every_level
def test_a_host_socket_in_a_read_only_mount_is_out_of_reach(host, executor):
    data = host.folder(plain="")
    (data / "a folder").mkdir()
    (data / "link").symlink_to("a folder")
    with (
        socket.create_server(str(data / "link/stream"), family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log,
        socket.socket(socket.AF_UNIX) as control,
    ):
        log.bind(str(data / "log"))
        control.connect(str(data / "a folder/stream"))
        host.own(data)
        script = """
            import os, socket
            print(os.path.isfile("/data/plain"))
            for kind, name in (socket.SOCK_STREAM, "a folder/stream"), (socket.SOCK_DGRAM, "log"):
                print(socket.socket(socket.AF_UNIX, kind).connect_ex("/data/" + name) == 0)
        """
        assert stdout(executor.run(python(script), mounts=[mount(data)])) == "True\nFalse\nFalse\n"


def test_it_sees_nothing_of_an_earlier_or_a_concurrent_job(host, executor):
    leave = "touch /work/mark /tmp/mark /dev/shm/mark; ipcmk -M 1 >/dev/null; sleep 99 &"
    look = """
        ls /work/mark /tmp/mark /dev/shm/mark 2>/dev/null | wc -l
        tail -n +2 /proc/sysvipc/shm | wc -l
        cat /proc/[0-9]*/cmdline | tr '\\0' ' ' | grep -c 'sleep 9[9]' || true
    """
    data, neighbour = host.folder(), host.start()
    asleep = "until grep -q sleep /proc/$!/comm; do :; done"
    neighbour.send(
        shell(f"{leave}\n{asleep}\n{WAIT_FOR_GO}\n{look}"), mounts=[mount(data, write=True)]
    )
    wait_for((data / "up").exists)
    assert stdout(executor.run(shell(look))) == "0\n0\n0\n"
    (data / "go").touch()
    assert stdout(neighbour.report()) == "3\n1\n1\n"
    assert stdout(neighbour.run(shell(look))) == "0\n0\n0\n"


@pytest.mark.parametrize("without", [None, "seccomp,landlock_create_ruleset"])
def test_it_cannot_write_outside_its_grant(host, without):
    executor = host.start(env=NO_LAYERS, without=without)
    writable, shown, hidden = host.folder(), host.folder(f="kept"), host.folder(f="kept")
    mounts = [mount(writable, write=True), mount(shown, "/shown")]
    allowed = [
        *(f"open('{folder}/f', 'w')" for folder in ("/data", "/work", "/tmp", "/dev/shm")),
        "os.link('/data/f', '/data/g'); os.rename('/data/g', '/data/h')",
        f"os.symlink('/shown/f', '/data/to-shown'); os.symlink('{hidden}/f', '/data/to-hidden')",
    ]
    refused = [
        *(f"open('{folder}/f', 'w')" for folder in ("", "/usr", "/etc", "/dev", "/job", "/shown")),
        "open('/job/main', 'w')",
        "open('/proc/self/oom_score_adj', 'w')",
        "open('/data/to-shown', 'w')",
        "open('/data/to-hidden', 'w')",
        "open(f'/proc/self/fd/{os.open(\"/shown/f\", os.O_RDONLY)}', 'w')",
        "os.link('/shown/f', '/data/hard')",
        "os.rename('/shown/f', '/data/moved')",
        "os.rename('/data/f', '/shown/f')",
        "os.truncate('/shown/f', 0)",
        "os.chmod('/shown/f', 0o777)",
        "os.unlink('/shown/f')",
        "os.mknod('/data/null', 0o20666, os.makedev(1, 3))",
    ]
    got = attempts(executor, *allowed, *refused, mounts=mounts)
    assert [
        s for s, result in zip(allowed + refused, got, strict=True) if result == "ok"
    ] == allowed
    assert (shown / "f").read_text() == (hidden / "f").read_text() == "kept"


def test_a_mount_in_the_place_of_tmp_has_its_own_rights(host, executor):
    """The rules for /tmp are drawn up before the mount is known."""
    folder = host.folder(f="kept")
    for write, want in [(False, ["ok", "EROFS"]), (True, ["ok", "ok"])]:
        mounts = [mount(folder, "/tmp", write)]
        assert attempts(executor, "open('/tmp/f')", "open('/tmp/g', 'w')", mounts=mounts) == want


def test_a_lone_program_is_confined_like_any_other(executor):
    """It is started in another way, and its limits were set before it was known."""
    seen = stdout(executor.run(command("cat", "/proc/self/status", "/proc/self/limits")))
    lines = {" ".join(line.split()) for line in seen.splitlines()}
    assert {f"Cap{s}: {'0' * 16}" for s in ("Inh", "Prm", "Eff", "Bnd", "Amb")} <= lines
    assert {"NoNewPrivs: 1", "Seccomp: 2", "Max realtime priority 0 0"} <= lines
    files = min(4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    assert f"Max open files {files} {files} files" in lines


def test_a_job_that_hoards_descriptors_in_flight_keeps_no_other_from_starting(host, executor, site):
    data = host.folder()
    hoard = f"""
        import errno, os, socket
        pair = socket.socketpair()
        try:
            while True:
                socket.send_fds(pair[0], [b"x"], [0] * 253)
        except OSError as refusal:
            print(errno.errorcode[refusal.errno])
        os.system("{WAIT_FOR_GO}")
    """
    executor.send(python(hoard), mounts=[mount(data, write=True)])
    wait_for((data / "up").exists)
    other = host.start().run(shell("echo ran"), network=[site.at])
    (data / "go").touch()
    assert (stdout(executor.report()), stdout(other)) == ("ETOOMANYREFS\n", "ran\n")


def test_it_cannot_make_a_namespace_or_trace_its_own_child(executor, unfiltered):
    trace = """
pid = os.fork()
if pid == 0: signal.pause()
try: call('ptrace', 0x4206, pid)  # PTRACE_SEIZE
finally: os.kill(pid, 9)
"""
    real = [f"import signal{trace}", "call('unshare', 0x10020000)"]  # user and mount
    assert set(attempts(executor, *real)) <= {"EPERM", "ENOSYS"}
    assert attempts(unfiltered, *real) == ["ok", "ok"]
