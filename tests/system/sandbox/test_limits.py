"""Each limit stops its job and is named, and nothing of a job outlasts it."""

import os
import signal

import pytest

from harness.jobs import (
    KIB,
    MIB,
    alive,
    cgroups_of,
    children,
    descendants,
    holdings,
    mount,
    python,
    shell,
    spare_of,
    status_of,
    stdout,
)
from harness.programs import wait_for

JOBS = int(os.environ.get("WARDEN_TEST_JOBS", "100"))
HOG = "python3 -c 'import time; b = b\"x\" * (24 << 20); time.sleep({})'"
BURN = "python3 -Sc 'import time\nwhile time.process_time() < 0.08: pass'"
ASK_THE_PROXY = r"""
    exec 3<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}
    printf 'CONNECT other.invalid:443 HTTP/1.1\r\n\r\n' >&3; read -r _ code _ <&3; [ $code = 403 ]
"""
THREADS = """
import threading, time
for _ in range({}): threading.Thread(target=time.sleep, args=[{}]).start()
"""

# The limit that is named, the grant, a job that goes beyond it, and one that stays within.
CASES = {
    "cpu": ("cpu", {"cpu_ms": 300}, shell("while :; do :; done"), shell("sleep 0.5")),
    "cpu in all": (
        "cpu",
        {"cpu_ms": 300},
        shell(f"for i in {{1..9}}; do ({BURN}; sleep 99) & done; wait"),
        shell(BURN),
    ),
    "cpu, one after another": ("cpu", {"cpu_ms": 300}, shell(f"while :; do {BURN}; done"), None),
    "busy": (
        "time",
        {"time_ms": 300},
        shell("trap '' TERM; yes >/dev/null & while :; do :; done"),
        None,
    ),
    "closed streams": ("time", {"time_ms": 300}, shell("exec sleep 99 >&- 2>&-"), None),
    "memory": (
        "memory",
        {"memory": 64 * MIB},
        python("b'x' * (99 << 20)"),
        python("b'x' * (9 << 20)"),
    ),
    "memory in all": (
        "memory",
        {"memory": 64 * MIB},
        shell(f"for i in 1 2 3 4; do {HOG.format(99)} & done; wait"),
        shell(HOG.format(0)),
    ),
    "processes": (
        "processes",
        {"processes": 4},
        shell("for i in {1..20}; do sleep 99 & done; wait"),
        shell("for i in 1 2 3; do sleep 0.1 & done; wait"),
    ),
    "threads": (
        "processes",
        {"processes": 4},
        python(THREADS.format(9, 99)),
        python(THREADS.format(3, 0.1)),
    ),
    "disk": (
        "disk",
        {"disk": MIB},
        shell("for f in /work/f /tmp/f /dev/shm/f; do head -c 400K /dev/zero >$f; done 2>&-; true"),
        shell("head -c 1M /dev/zero >f"),
    ),
    "empty files": ("disk", {"disk": MIB}, shell("touch {1..9999}"), shell("touch {1..99}")),
    "output": ("output", {}, shell("yes"), shell("yes | head -c 1M")),
    "errors": ("output", {}, shell("yes >&2"), shell("yes | head -c 1M >&2")),
}


@pytest.fixture(scope="module")
def neighbour(host):
    return host.start()


@pytest.mark.parametrize("name", CASES)
def test_a_limit_stops_the_job_while_a_neighbour_finishes(host, executor, neighbour, name):
    limit, grant, beyond, within = CASES[name]
    data = host.folder()
    neighbour.send(shell("until [ -e /data/go ]; do sleep 0.02; done"), mounts=[mount(data)])
    report = executor.run(beyond, **grant)
    (data / "go").touch()
    if name == "memory" and "rlimits" in report["output"]["layers"]:
        limit = None  # nobody counts what an rlimit refuses
    assert (report["status"], report["output"].get("limit")) == ("failed", limit), report
    assert neighbour.report()["status"] == "succeeded"
    assert not within or executor.run(within, **grant)["status"] == "succeeded"


@pytest.mark.parametrize(
    "words",
    [
        "expected MemoryError",
        "cannot allocate",
        "No space left on device",
        "can't start new thread",
    ],
)
def test_no_limit_is_taken_from_what_a_job_prints(executor, words):
    report = executor.run(shell(f'echo "{words}" >&2; exit 1'))
    assert report["reason"] == "The job exited with code 1." and "limit" not in report["output"]


def test_a_cgroup_counts_the_cpu_of_children_that_nobody_waits_for(executor):
    source = """
        import os, signal, time
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        for _ in range(20):
            ended, alive = os.pipe()
            if os.fork() == 0:
                while time.process_time() < 0.03: pass
                os._exit(0)
            os.close(alive), os.read(ended, 1)
    """
    output = executor.run(python(source), cpu_ms=300)["output"]
    assert output.get("limit") == ("cpu" if "cgroups" in output["layers"] else None)


def test_long_output_keeps_its_head_and_tail(executor):
    whole = "".join(f"{n}é\n" for n in range(50000))
    report = executor.run(python("for n in range(50000): print(f'{n}é')"), output=KIB)
    cut = report["output"]["cut"]
    head, tail = stdout(report).split(f"\n[... {cut['stdout']} bytes cut ...]\n")
    assert whole.startswith(head) and whole.endswith(tail)
    assert len((head + tail).encode()) + cut["stdout"] == len(whole.encode())
    assert KIB - 64 < len(stdout(report).encode()) <= KIB and cut["stderr"] == 0
    assert "cut" not in executor.run(shell("yes | head -c 1K"), output=KIB)["output"]


@pytest.mark.parametrize("cap", [1, 2, 3, 7, 95, 96, 97])
def test_a_tiny_output_limit_holds_and_splits_no_character(executor, cap):
    output = executor.run(python("print('€' * 100, end='')"), output=cap)["output"]
    cut, kept = output["cut"]["stdout"], output["stdout"].count("€")
    assert output["stdout"].replace(f"\n[... {cut} bytes cut ...]\n", "") == "€" * kept
    assert 3 * kept + cut == 300 and len(output["stdout"].encode()) <= cap


@pytest.mark.parametrize("source", ["/dev/zero", "/dev/urandom"])
def test_any_output_makes_a_report_that_fits(executor, source):
    report = executor.run(shell(f"head -c 2M {source} | tee /dev/stderr"), output=100 * MIB)
    assert stdout(report) and all(report["output"]["cut"].values())


def start_daemon(host, executor):
    """Start a job with a child in a session of its own. Returns its mount and processes."""
    data = host.folder()
    executor.send(
        shell("""
            (setsid sh -c 'trap "" TERM HUP; : >/data/up; exec sleep 999' &)
            until [ -e /data/go ]; do sleep 0.02; done
        """),
        mounts=[mount(data, write=True)],
    )
    wait_for((data / "up").exists)
    trees = ([launcher, *descendants(launcher)] for launcher in children(executor.pid))
    [processes] = [tree for tree in trees if len(tree) >= 4]
    return data, processes


def test_no_descendant_survives_the_job(host, executor):
    data, processes = start_daemon(host, executor)
    (data / "go").touch()
    assert executor.report()["status"] == "succeeded"
    assert not any(map(alive, processes[1:]))
    wait_for(lambda: not alive(processes[0]), "the launcher to end")


def test_no_descendant_survives_its_launcher(host, executor):
    _, processes = start_daemon(host, executor)
    os.kill(processes[0], signal.SIGKILL)
    assert executor.report()["status"] == "failed"
    assert not any(map(alive, processes))


def test_a_stop_ends_the_job(host):
    executor = host.start()
    _, processes = start_daemon(host, executor)
    executor.popen.terminate()
    assert "stopped" in executor.report()["reason"]
    assert not any(map(alive, processes[1:]))


def test_nothing_survives_a_killed_executor(host):
    executor = host.start()
    start_daemon(host, executor)
    processes = descendants(executor.pid)
    assert host.user != "root" or cgroups_of(executor.pid)
    executor.popen.kill()
    executor.popen.wait()
    wait_for(lambda: not any(map(alive, processes)))
    stdout(host.start().run(shell("true")))
    assert cgroups_of(executor.pid) == []


def test_a_spare_that_was_killed_is_replaced(executor):
    stdout(executor.run(shell("true")))
    launcher, init = spare_of(executor.pid)
    os.kill(init, signal.SIGKILL)
    wait_for(lambda: not alive(launcher))
    stdout(executor.run(shell("true")))


def test_many_jobs_leak_nothing(host, authority, site):
    data, shelf = host.folder(f=""), host.folder()
    executor = host.start(env={"WARDEN_EXECUTOR_WORKSPACES": str(shelf)})

    def counts():
        stdout(executor.run(shell("true")))
        spare_of(executor.pid)
        return holdings(executor.pid)

    def settled():
        now = counts()
        return all(now[name] <= before[name] for name in now) and now

    def resident_kib():
        return int(status_of(executor.pid)["RssAnon"][0])

    files = {"inputs": [{"name": "in", "host": str(data)}], "workspace": {"expires_ms": 600_000}}
    network = {"network": [site.at, {"door": 8001, "to": site.url, "ca": str(authority[0])}]}
    connections = f"""
        exec 3<>/dev/tcp/127.0.0.1/8001 4<>/dev/tcp/127.0.0.1/3128 5<>/dev/tcp/127.0.0.1/3128
        printf 'GET / HTTP/1.1\\r\\n\\r\\n' >&3
        printf 'CONNECT {site.at} HTTP/1.1\\r\\n\\r\\n' >&4
        read -u 3 _ door _ && read -u 4 _ tunnel _ && [ $door$tunnel = 200200 ]
    """
    kinds = [
        ("succeeded", shell(connections), network),
        ("failed", shell("true"), network | {"mounts": [mount(data, "/usr/nowhere")]}),
        ("succeeded", shell("sleep 99 & echo a >/data/f"), {"mounts": [mount(data, write=True)]}),
        (
            "succeeded",
            {"kind": "file", "action": "list", "path": "/data"},
            {"mounts": [mount(data)]},
        ),
        ("failed", shell("sleep 99"), {"time_ms": 1}),
        ("failed", shell("true"), {"mounts": [mount(data, "/usr/nowhere")]}),
        ("succeeded", shell("cp in/f out"), files | {"outputs": ["out", "missing"]}),
        ("failed", shell("truncate -s 1T sparse"), files),
        ("succeeded", shell(ASK_THE_PROXY), {"network": ["granted.invalid:443"]}),
    ]
    stdout(executor.run(shell(connections), **network))  # TLS sets itself up once
    before, kib_before = counts(), resident_kib()
    for n in range(JOBS):
        status, run, grant = kinds[n % len(kinds)]
        assert executor.run(run, **grant)["status"] == status
    # The sweeper of workspaces has a few descriptors open while it looks.
    after = wait_for(settled, f"the counts to be {before} again")
    print(f"{JOBS} jobs: {before}, {kib_before} KiB; then {after}, {resident_kib()} KiB")
    assert len(list(shelf.glob("*/*"))) == 1
    assert resident_kib() < kib_before + 2 * KIB
    executor.stop()
    assert cgroups_of(executor.pid) == []
