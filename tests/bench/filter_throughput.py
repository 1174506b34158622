"""How fast output passes the filter: build/venv/bin/python tests/bench/filter_throughput.py"""

import base64
import json
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SIZE, JOBS = 15_000_000, 2
TEXTS = {
    "source code": b"".join(path.read_bytes() for path in sorted(ROOT.glob("executor/**/*.c"))),
    "random bytes": os.urandom(1 << 20),
    "near misses": b"eyJaaaaaaaaa-://a:bbbb Authorization: -----BEGIN PRIVATE KEY----- %\\\033[m",
}


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(folder, count):
    """Megabytes for each second of the executor's own CPU time."""
    values = {f"KEY{n}": base64.b64encode(os.urandom(30)).decode() for n in range(count)}
    env = values | {
        "WARDEN_EXECUTOR_TRUST_RULES": "true",
        "WARDEN_EXECUTOR_SECRETS": json.dumps({name: {"env": name} for name in values}),
    }
    limits = {"time_ms": 60000, "memory": 1 << 28, "processes": 8, "disk": 1 << 20, "output": 65536}
    sandbox = {"isolation": "container", "mounts": [{"host": folder, "at": "/data"}], **limits}
    run = {"kind": "code", "language": "shell", "source": "cat /data/text"}
    argv, pipe = [ROOT / "build/bin/warden-executor", "run"], subprocess.PIPE
    with subprocess.Popen(argv, env=env, stdin=pipe, stdout=pipe, text=True) as executor:
        for _ in range(JOBS):
            print(json.dumps({"run": run, "sandbox": sandbox}), file=executor.stdin, flush=True)
            assert json.loads(executor.stdout.readline())["status"] == "succeeded"
        return JOBS * SIZE / 1e6 / cpu_seconds(executor.pid)


def measure_sed(folder):
    """The peer, which masks one key and one shape."""
    script = "s/canary-0123456789/[masked]/g; s/(AKIA|ghp_|xox[bp]-)[0-9A-Za-z-]{16,}/[masked]/g"
    before = sum(os.times()[2:4])
    argv = ["sed", "-E", script, *[Path(folder, "text")] * JOBS]
    subprocess.run(argv, env={"LC_ALL": "C"}, stdout=subprocess.DEVNULL, check=True)
    return JOBS * SIZE / 1e6 / (sum(os.times()[2:4]) - before)


for name, text in TEXTS.items():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "text").write_bytes((text * (SIZE // len(text) + 1))[:SIZE])
        peer = measure_sed(folder)
        print(f"{name}: sed {peer:.0f} MB/s")
        for count in (0, 1, 10):
            speed = measure(folder, count)
            print(f"    {count:2} secrets {speed:.0f} MB/s, {speed / peer:.2f} of sed's")
