"""The limits that cgroups enforce, under cgroup v2, whatever the host has: in one emulated guest.

It runs the cases of test_limits.py as root, and as an ordinary user with a delegated cgroup.
Its kernel is Debian's, on whose tmpfs an ordinary user's overlay cannot mark a folder as replaced,
so it also tries layers.

The guest's clock counts instructions. On the host's clock the start of bash alone can use up the
300 ms that the controls of `cpu` allow, since emulation is slow and a guest is charged for the time
in which the host runs something else.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from test_limits import CASES

from harness import microvm
from harness.jobs import MIB, action, mount, python, shell, stdout
from harness.programs import BIN, need

NAMES = [name for name, (limit, *_) in CASES.items() if limit in ("cpu", "memory", "processes")]
USERS = ["root", "delegated"]
LASTING = {"expires_ms": 3_600_000}
STAGED = {"mounts": [mount("/mnt/own/real", "/work") | {"staged": True}], "layer": LASTING}
LAYERS = {"staged": STAGED, "workspace": {"workspace": LASTING}}
LAYER_STEPS = {
    "make": shell("mkdir -p d; : >d/made"),
    "replace": shell("rm -r d && mkdir d && : >d/new"),
    "fill": shell("rm d/new; cat /dev/zero >big; sleep 999"),
    "nest": python("import os\nfor _ in range(200): os.mkdir('x'); os.chdir('x')"),
    "look": shell("echo * d/*"),
}


def jobs():
    for kind, grant in LAYERS.items():
        for step, run in LAYER_STEPS.items():
            yield (kind, step), action(run, disk=MIB, **grant)
    for name in NAMES:
        _, grant, beyond, within = CASES[name]
        yield (name, "beyond"), action(beyond, **grant)
        yield (name, "within"), action(within or shell("true"), **grant)


def make_disk(folder, init):
    """Our programs, with the libraries that they need, and the actions."""
    tree = folder / "tree"
    (tree / "lib").mkdir(parents=True)
    for file in (BIN / "warden-executor", BIN / "warden-launcher", need("busybox")):
        shutil.copy(file, tree)
    libraries = subprocess.check_output(["ldd", BIN / "warden-executor"], text=True)
    for library in re.findall(r"=> (/\S+)", libraries):
        shutil.copy(library, tree / "lib")
    shutil.copy(init, tree / "init")
    (tree / "actions").write_text("".join(json.dumps(job) + "\n" for _, job in jobs()))
    subprocess.run(["chmod", "-R", "a+rX", tree], check=True)
    make = [
        "/sbin/mke2fs",
        "-qt",
        "ext4",
        "-O",
        "^has_journal",
        "-d",
        tree,
        folder / "disk",
        "256M",
    ]
    subprocess.run(make, check=True)
    subprocess.run(["/sbin/mke2fs", "-qt", "ext4", folder / "store", "256M"], check=True)


def make_initrd(folder, init):
    tree = folder / "first"
    tree.mkdir()
    for file in (need("busybox"), *microvm.image().glob("*.ko")):
        shutil.copy(file, tree)
    shutil.copy(init, tree / "init")
    subprocess.run("ls | ./busybox cpio -o -H newc >../initrd", shell=True, cwd=tree, check=True)


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    """The lines of each part of what the guest wrote."""
    folder, image = tmp_path_factory.mktemp("guest"), microvm.image()
    init = Path(microvm.__file__).with_name("cgroup_v2.sh")
    make_disk(folder, init)
    make_initrd(folder, init)
    options = (
        "console=ttyS0 quiet reboot=t panic=-1 cryptomgr.notests mitigations=off init_on_alloc=0"
    )
    argv = f"""
        qemu-system-x86_64 -M microvm,pic=off,rtc=on -accel tcg -icount shift=2 -m 640M
        -cpu qemu64,+arat,+rdrand -nodefaults -display none -no-reboot -serial file:console
        -kernel {image}/kernel -initrd initrd
        -drive file={image}/root,format=raw,if=none,id=a,readonly=on
        -drive file=disk,format=raw,if=none,id=b,readonly=on
        -drive file=store,format=raw,if=none,id=c
        -device virtio-blk-device,drive=a -device virtio-blk-device,drive=b
        -device virtio-blk-device,drive=c
        -chardev file,id=port,path=said -device virtio-serial-device,max_ports=2
        -device virtserialport,chardev=port,nr=1 -append
    """.split()
    argv.append(f"{options} no_timer_check tsc=reliable tsc_early_khz=1000000")
    subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, check=True, timeout=900)
    parts = [part.splitlines() for part in (folder / "said").read_text().split("== ")[1:]]
    assert len(parts) == 6, (parts, (folder / "console").read_text())
    return {lines[0]: lines[1:] for lines in parts}


def reports(said, user):
    return dict(zip((key for key, _ in jobs()), map(json.loads, said[user]), strict=True))


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("name", NAMES)
def test_a_limit_stops_the_job_beyond_it_and_not_the_one_within(said, user, name):
    beyond, within = (reports(said, user)[name, which] for which in ("beyond", "within"))
    assert (beyond["status"], beyond["output"].get("limit")) == ("failed", CASES[name][0])
    assert within["status"] == "succeeded", within
    assert "cgroups" in within["output"]["layers"]


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_works_and_is_capped_on_this_kernel(said, user, kind):
    make, replace, fill, nest, look = (reports(said, user)[kind, step] for step in LAYER_STEPS)
    assert stdout(make) == stdout(replace) == ""
    assert fill["output"].get("limit") == "disk", fill
    assert "folders are nested" in nest["reason"]
    assert stdout(look) == "d d/new\n"


@pytest.mark.parametrize("user", USERS)
def test_the_executor_leaves_no_cgroup_but_the_one_for_its_neighbours(said, user):
    assert said[f"{user} left"] == ["warden.leaf"]


def test_without_delegation_no_job_runs_and_the_fix_is_named(said):
    complaint, *answers = said["undelegated"]
    assert {json.loads(answer).get("output") for answer in answers} == {None}
    assert '"cgroups" is missing' in complaint and "Delegate=yes" in complaint
