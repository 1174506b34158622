"""Programs and root images that are pinned by SHA-256."""

import hashlib
import io
import json
import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness.jobs import mount, shell, stdout
from harness.programs import wait_for

GOOD, EVIL = "#!/bin/sh\necho good\n", "#!/bin/sh\necho evil\n"


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def refusal(report):
    assert report["status"] == "failed" and "output" not in report, report
    return report["reason"]


def write_program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def tools(host):
    folder = host.folder(neighbour="still here\n")
    write_program(folder / "v1/tool", GOOD)
    write_program(folder / "v2/tool", EVIL)
    (folder / "current").symlink_to("v1")
    host.own(folder)
    return folder


@pytest.mark.parametrize("path", ["/usr/bin/cat", "/bin/sh", "/usr/bin/awk"])
def test_a_program_of_the_host_runs_only_if_it_matches(executor, path):
    job = shell("echo ok | cat | awk 1; touch /usr/bin/x 2>/dev/null || echo sealed")
    assert stdout(executor.run(job, pins={path: sha256(path)})) == "ok\nsealed\n"
    reason = refusal(executor.run(job, pins={path: "0" * 64}))
    assert f"{path}: its SHA-256 is {sha256(path)}, not {'0' * 64}" in reason


def overwrite(folder):
    (folder / "v1/tool").write_text(EVIL)


def replace_file(folder):
    (folder / "v2/tool").rename(folder / "v1/tool")


def replace_folder(folder):
    (folder / "v1").rename(folder / "old")
    (folder / "v2").rename(folder / "v1")


def replace_link(folder):
    (folder / "current").unlink()
    (folder / "current").symlink_to("v2")


@pytest.mark.parametrize("swap", [overwrite, replace_file, replace_folder, replace_link])
@pytest.mark.parametrize("pinned", [True, False])
def test_what_was_checked_is_what_runs(host, executor, tools, swap, pinned):
    signals = host.folder()
    pins = {"/tools/current/tool": sha256(tools / "v1/tool")} if pinned else {}
    sandbox = {"mounts": [mount(tools, "/tools"), mount(signals, write=True)], "pins": pins}
    job = shell("""
        touch /data/started
        until [ -e /data/swapped ]; do sleep 0.01; done
        /tools/current/tool; cat /tools/neighbour
    """)
    executor.send(job, **sandbox)
    wait_for((signals / "started").exists, "the job to start")
    swap(tools)
    (signals / "swapped").touch()
    assert stdout(executor.report()) == f"{'good' if pinned else 'evil'}\nstill here\n"
    if pinned:
        assert sha256(tools / "current/tool") in refusal(executor.run(job, **sandbox))


@pytest.mark.every_level
def test_a_mount_inside_a_pinned_folder_stays_as_it_was(host, executor, tools):
    inner = host.folder()
    report = executor.run(
        shell("/tools/v1/tool >/tools/v2/out; echo x >>/tools/v1/tool || echo sealed"),
        mounts=[mount(tools, "/tools"), mount(inner, "/tools/v2", write=True)],
        pins={"/tools/v1/tool": sha256(tools / "v1/tool")},
    )
    assert stdout(report) == "sealed\n"
    assert (inner / "out").read_text() == "good\n"


@pytest.mark.parametrize(
    ("path", "sandbox", "cause"),
    [
        ("/tools/none", {}, "No such file"),
        ("/tools/v1", {}, "not a plain file"),
        ("/tools/loop", {}, "Too many levels"),
        ("/writable/v1/tool", {}, "keep it in a read-only mount"),
        ("/usr/bin/python3", {"memory": 4 << 20}, "memory"),
        ("tool", {}, "absolute path"),
    ],
)
def test_a_pin_that_cannot_hold_refuses_the_job(executor, tools, path, sandbox, cause):
    (tools / "loop").symlink_to("loop")
    mounts = [mount(tools, "/tools"), mount(tools, "/writable", write=True)]
    pins = {path: sha256(tools / "v1/tool")}
    assert cause in refusal(executor.run(shell("true"), mounts=mounts, pins=pins, **sandbox))


def entry(name, content=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(content)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, io.BytesIO(content)


def make_image(host, *entries, mode="w", shell="/bin/sh"):
    """A shell with its libraries, and these entries."""
    path = host.folder() / "root.tar"
    linked = subprocess.check_output(["ldd", shell], text=True)
    with tarfile.open(path, mode, dereference=True) as tar:
        tar.addfile(*entry("./", type=tarfile.DIRTYPE))
        for file in [shell, *re.findall(r"/\S+", linked)]:
            tar.add(file, "." + file)
        for each in entries:
            tar.addfile(*each)
    host.own(path.parent)
    return {"file": str(path), "sha256": sha256(path)}


@pytest.fixture
def cached(host):
    """An executor, and the folder that it unpacks images in."""
    cache = host.folder()
    return host.start({"TMPDIR": str(cache)}), cache


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_an_image_takes_the_place_of_the_hosts_programs(host, cached, mode):
    executor, cache = cached
    image = make_image(
        host,
        entry("opt/tool", GOOD.encode(), mode=0o4755),
        entry("opt/hard", type=tarfile.LNKTYPE, linkname="opt/tool"),
        entry("opt/sóft", type=tarfile.SYMTYPE, linkname="/opt/hard"),
        entry("opt/device", type=tarfile.CHRTYPE),
        entry("mnt", type=tarfile.DIRTYPE),
        entry("etc/motd", b"of the image\n"),
        entry("etc/passwd", b"root:x:0:0::/:/bin/sh\n"),
        mode=mode,
    )
    job = shell("""
        /opt/sóft; echo /opt/* /usr/bin/*; [ -u /opt/tool ] && echo setuid
        for file in /etc/motd /mnt/data/a; do read line <$file; echo $line; done
        IFS=: read user rest </etc/passwd; echo $user
        true >/opt/new || echo sealed
    """)
    mounts = [mount(host.folder(a="mounted\n"), "/mnt/data")]
    pins = {"/opt/tool": hashlib.sha256(GOOD.encode()).hexdigest()}
    for more in ({}, {"pins": pins}):
        assert stdout(executor.run(job, image=image, mounts=mounts, **more)).splitlines() == [
            "good",
            "/opt/hard /opt/sóft /opt/tool /usr/bin/*",
            "of the image",
            "mounted",
            "job",
            "sealed",
        ]
    assert stdout(executor.run(shell("ls /usr/bin/ls"))) == "/usr/bin/ls\n"
    executor.stop()
    assert not list(cache.iterdir())


@pytest.mark.every_level
def test_an_image_and_a_pin_work_with_a_workspace_files_a_door_and_secrets(host, site, authority):
    keys = {"OUTSIDE": "canary-for-the-door", "INSIDE": "canary-for-the-job"}
    listed = {"outside": {"env": "OUTSIDE"}, "inside": {"env": "INSIDE", "hand_to_jobs": True}}
    settings = {"WARDEN_EXECUTOR_SECRETS": json.dumps(listed), "TMPDIR": str(host.folder())}
    executor = host.start(keys | settings)
    grant = {
        "image": make_image(host, entry("etc/ssl/own", b"own"), shell="/bin/bash"),
        "pins": {"/bin/bash": sha256("/bin/bash")},
        "workspace": {"expires_ms": 60000},
        "inputs": [{"name": "request", "text": "GET /a HTTP/1.0\r\n\r\n"}],
        "outputs": ["log"],
        "secrets": {"KEY": "inside"},
        "network": [
            {"door": 8001, "to": site.url, "auth": {"secret": "outside"}, "ca": str(authority[0])}
        ],
    }
    job = shell("""
        exec 3<>/dev/tcp/127.0.0.1/8001
        echo "$(<request)" >&3; read -r _ status _ <&3
        echo "$status $KEY ${#KEY} $(</etc/ssl/own)" >>log; test -s "$SSL_CERT_FILE"
    """)
    for count in (1, 2):
        report = executor.run(job, **grant)
        assert stdout(report) == ""
        assert report["output"]["files"]["log"]["text"] == "200 [masked] 18 own\n" * count
    sent = [request.headers["Authorization"] for request in site.requests]
    assert sent == [f"Bearer {keys['OUTSIDE']}"] * 2


def test_an_image_is_unpacked_once_and_refused_when_it_differs(host, cached):
    executor, cache = cached
    image, job = make_image(host), shell("echo ok")
    assert image["sha256"] in refusal(executor.run(job, image=image | {"sha256": "0" * 64}))
    assert not list(cache.rglob("sh"))

    assert stdout(executor.run(job, image=image)) == "ok\n"
    (program,) = cache.rglob("sh")
    unpacked = program.stat().st_ctime_ns
    os.utime(image["file"])
    assert stdout(executor.run(job, image=image)) == "ok\n"
    assert program.stat().st_ctime_ns == unpacked

    with open(image["file"], "ab") as file:
        file.write(b"more")
    assert f"its SHA-256 is {sha256(image['file'])}" in refusal(executor.run(job, image=image))


def test_an_image_lies_in_a_folder_that_the_executor_lists(host):
    listed, other = make_image(host), make_image(host)
    executor = host.start(
        {
            "TMPDIR": str(host.folder()),
            "WARDEN_EXECUTOR_TRUST_RULES": "false",
            "WARDEN_EXECUTOR_ACCEPT_MISSING": "cgroups",
            "WARDEN_EXECUTOR_MOUNTS": str(Path(listed["file"]).parent),
        }
    )
    assert stdout(executor.run(shell("echo ok"), image=listed)) == "ok\n"
    assert "executor.mounts" in refusal(executor.run(shell("echo ok"), image=other))


def test_an_image_writes_nothing_outside_its_folder(host, cached):
    executor, cache = cached
    outside = host.folder(kept="as it was")
    link = entry("link", type=tarfile.SYMTYPE, linkname=str(outside))
    for entries, cause in [
        ([entry("../../new")], "not plain"),
        ([link, entry("link/new")], "behind a symbolic link"),
        ([link, entry("hard", type=tarfile.LNKTYPE, linkname="link/kept")], "behind a symbolic"),
    ]:
        assert cause in refusal(executor.run(shell("true"), image=make_image(host, *entries)))
    text = {"file": str(outside / "kept"), "sha256": sha256(outside / "kept")}
    assert "as a tar file" in refusal(executor.run(shell("true"), image=text))
    assert os.listdir(outside) == ["kept"] and not list(cache.rglob("new"))


def test_the_images_of_a_killed_executor_are_cleared_away(host, cached):
    first, cache = cached
    image = make_image(host)
    second, third = (host.start({"TMPDIR": str(cache)}) for _ in range(2))
    for executor in (first, second):
        stdout(executor.run(shell("true"), image=image))
    before = set(cache.iterdir())
    first.popen.kill()
    first.popen.wait()
    stdout(third.run(shell("true"), image=image))
    assert len(before) == 2 and len(before & set(cache.iterdir())) == 1
    stdout(second.run(shell("true"), image=image))
