"""A failed job's result says what the sandbox refused it, and set-group-ID folders work."""

import json
import stat

import pytest

from harness.jobs import mount, python, shell, stdout
from harness.schemas import validator

KEY = "canary3c9e51f07a"
NO_COUNTERS = {"gvisor": "it has a kernel of its own, which tells nothing of this"}


@pytest.fixture(scope="module")
def executor(host):
    secrets = {"key": {"env": "THE_KEY", "hand_to_jobs": True}}
    return host.start({"THE_KEY": KEY, "WARDEN_EXECUTOR_SECRETS": json.dumps(secrets)})


def silently(statements, code=1):
    """A job that tries each, and prints nothing."""
    return python(f"""
        import ctypes, os, socket
        for statement in {statements!r}:
            try:
                exec(statement)
            except OSError:
                pass
        raise SystemExit({code})
    """)


LOOK_UP = "socket.getaddrinfo('index.invalid', 443)"
# Inside a network namespace that has nothing but its loopback.
CONNECT = "socket.create_connection(('192.0.2.1', 80))"
UNSHARE = "ctypes.CDLL(None).unshare(0x10000000)"
SET_ID = "open('f', 'w'); os.chmod('f', 0o2755)"


@pytest.mark.every_level
def test_a_look_up_is_named_and_filtered(executor):
    job = silently([LOOK_UP, LOOK_UP, "socket.getaddrinfo(os.environ['KEY'] + '.invalid', 1)"])
    assert executor.run(job, secrets={"KEY": "key"})["reason"] == (
        "The job exited with code 1. The sandbox refused a look-up of index.invalid, "
        "[masked].invalid. This tool has no network grant."
    )


@pytest.mark.every_level(**NO_COUNTERS)
def test_connections_calls_and_modes_are_named(executor):
    local = "socket.create_connection(('127.0.0.1', 5432))"
    report = executor.run(silently([CONNECT, local, UNSHARE, "socket.socket(40)", SET_ID]))
    validator("output").validate(report["output"])
    assert report["output"]["refused"] == [
        "a connection to an address outside. This tool has no network grant",
        "a connection to localhost, which is the job's own and not the host's",
        "the system calls unshare, socket",
        "a set-user-ID or set-group-ID mode, which no program may get",
    ]
    assert all(each in report["reason"] for each in report["output"]["refused"])


def test_a_job_with_a_network_is_pointed_to_the_proxy(executor, plain_site):
    for statement in LOOK_UP, CONNECT, "socket.create_connection(('2001:db8::1', 80))":
        reason = executor.run(silently([statement]), network=[plain_site.at])["reason"]
        assert "A job has no DNS and no route" in reason


def test_it_is_told_beside_a_limit(executor):
    report = executor.run(silently([LOOK_UP, "import signal; signal.pause()"]), time_ms=2000)
    assert "out of time" in report["reason"] and "index.invalid" in report["reason"]


def test_the_sandbox_is_blamed_for_nothing_else(executor):
    script = """
        echo 'Could not resolve host: Network is unreachable: Operation not permitted' >&2
        python3 -c 'import socket, threading
threading.Thread(target=socket.gethostbyname, args=[socket.gethostname()]).start()'
        git init -q --shared=group r; ls -l r | sort; exit 1
    """
    report = executor.run(shell(script))
    assert report["reason"] == "The job exited with code 1." and "refused" not in report["output"]
    report = executor.run(silently([LOOK_UP, CONNECT, UNSHARE, SET_ID], code=0))
    assert report["reason"] == "The job succeeded." and "refused" not in report["output"]


def modes(folder):
    return {
        str(path.relative_to(folder)): stat.S_IMODE(path.lstat().st_mode)
        for path in folder.rglob("*")
    }


@pytest.mark.every_level(every_user=True)
def test_folders_take_a_set_group_id_mode_and_files_do_not(host, executor):
    data = host.folder(file="")
    data.chmod(0o2775)
    script = """
        set -e; cd /data
        mkdir a; chmod 750 a; cp -a a b; mkdir a/locked; chmod 0 a/locked; chmod 700 a/locked
        mkdir /work/c; chmod g+s /work/c; tar -C /work -c c | tar -xp
        ! chmod 2755 file 2>/dev/null || :
    """
    stdout(executor.run(shell(script), mounts=[mount(data, write=True)]))
    assert not (data / "file").stat().st_mode & 0o6000
    assert modes(data) | {"file": 0} == {
        "a": 0o2750,
        "a/locked": 0o2700,
        "b": 0o2750,
        "c": 0o2755,
        "file": 0,
    }


def test_such_a_chmod_that_a_signal_has_interrupted_is_not_carried_out(executor):
    source = """
        import os, signal
        signal.signal(signal.SIGALRM, lambda *_: None)
        succeeded = set()
        for name in map(str, range(100)):
            os.mkdir(name)
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.0002)
                os.chmod(name, 0o2750)
                succeeded.add(name)
            except InterruptedError:
                pass
            signal.setitimer(signal.ITIMER_REAL, 0)
        os.mkdir("last"); os.chmod("last", 0o2750)
        print({name for name in os.listdir() if os.stat(name).st_mode & 0o2000} ^ succeeded)
    """
    assert stdout(executor.run(python(source))) == "{'last'}\n"


def test_such_a_chmod_reaches_nothing_that_the_job_could_not(host, executor):
    data, shown, outside = host.folder(file=""), host.folder(), host.folder()
    (data / "out").symlink_to(outside)
    (data / "to-file").symlink_to("file")
    source = f"""
        import errno, os
        os.chdir("/data"); os.makedirs("shut/inner"); os.chmod("shut", 0); os.mkdir("own")
        for path in ("/data/own", "out", "../../..{outside}", "/shown", "/usr", "/proc/1/cwd",
                     "shut/inner", "to-file", os.open("file", os.O_RDONLY), 99, "x" * 5000):
            try:
                os.chmod(path, 0o2777)
                print("ok")
            except OSError as error:
                print(errno.errorcode[error.errno])
        os.chmod("shut", 0o700)
    """
    report = executor.run(python(source), mounts=[mount(data, write=True), mount(shown, "/shown")])
    assert stdout(report).split() == [
        *("ok", "ENOENT", "ENOENT", "EROFS", "EROFS", "EACCES"),
        *("EACCES", "EPERM", "EPERM", "EBADF", "ENAMETOOLONG"),
    ]
    assert {stat.S_IMODE(each.stat().st_mode) for each in (shown, outside)} == {0o700}
    assert [name for name, mode in modes(data).items() if mode & 0o6000] == ["own"]
