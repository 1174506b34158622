"""A staged mount: a job changes it freely, the session remembers, and the real folder stays."""

import ctypes
import hashlib
import itertools
import os
import random
import stat
import subprocess
from pathlib import Path

import pytest

from harness.jobs import MIB, USERS, command, descriptors, mount, only_as, python, shell, stdout
from harness.programs import wait_for

LASTING = {"expires_ms": 600_000}
NOT_KEPT = "Its changes to the staged folders were not kept"
LOOK = r"""
    find . -mindepth 1 -printf '%p %y %m %l\n' 2>&- | LC_ALL=C sort
    find . -type f -exec md5sum {} + 2>&- | LC_ALL=C sort
"""


def staged(host, at="/work"):
    return mount(host, at) | {"staged": True}


def snapshot(folder):
    return {path: (path.lstat().st_ctime_ns, path.lstat().st_mode) for path in folder.rglob("*")}


class Project:
    """A real folder, a folder of sessions, and one executor that uses them."""

    def __init__(self, host):
        self.host, self.store = host, host.folder()
        self.real = self.make_folder()
        self.executor = self.start()

    def make_folder(self):
        folder = self.host.folder(a="a\n", b="b\n")
        (folder / "d" / "e").mkdir(parents=True)
        (folder / "d" / "f").write_text("f\n")
        (folder / "d" / "e" / "g").write_text("g\n")
        self.host.own(folder)
        return folder

    def start(self, **env):
        return self.host.start(env={"WARDEN_EXECUTOR_WORKSPACES": str(self.store), **env})

    def send(self, run, on=None, **grant):
        grant = {"mounts": [staged(self.real)], "layer": LASTING} | grant
        (on or self.executor).send(shell(run) if isinstance(run, str) else run, **grant)

    def run(self, run, on=None, **grant):
        self.send(run, on, **grant)
        return (on or self.executor).report()

    def hold(self, script, **grant):
        """Leaves a job running after `script`. Returns the file that lets it end."""
        data = self.host.folder()
        wait = "touch /data/up; until [ -e /data/go ]; do sleep 0.02; done"
        self.send(f"{script}; {wait}", mounts=[staged(self.real), mount(data, write=True)], **grant)
        wait_for((data / "up").exists)
        return data / "go"

    def layer(self):
        [tree] = self.store.glob("*/*/*/tree")
        return tree.parent

    def bases(self):
        records = (self.layer() / "bases").read_text().split("\0")[:-1]
        return {path: sha256 for _, sha256, path in (each.split(" ", 2) for each in records)}


@pytest.fixture
def project(host):
    first = len(host.executors)
    yield Project(host)
    for executor in host.executors[first:]:
        executor.stop()


def test_changes_last_for_the_session_and_the_real_folder_is_untouched(project):
    before = snapshot(project.real)
    stdout(project.run("echo new >n; echo more >>a; rm b; rm -r d; mkdir d; touch d/x"))
    look = "cat a; find . -mindepth 1 | sort | xargs"
    assert stdout(project.run(look, on=project.start())) == "a\nmore\n./a ./d ./d/x ./n\n"
    for other in {"session": "t"}, {"agent": "other"}, {"session": ""}:
        assert stdout(project.run("ls | xargs", **other)) == "a b d\n"
    assert snapshot(project.real) == before
    (project.real / "later").touch()
    assert stdout(project.run("ls | xargs")) == "a d later n\n"


@pytest.mark.every_level
def test_every_level_stages(project):
    before = snapshot(project.real)
    stdout(project.run("echo more >>a; rm -r b d; mkdir d; touch d/x"))
    assert stdout(project.run("cat a; echo * d/*")) == "a\nmore\na d d/x\n"
    assert snapshot(project.real) == before


def test_requests_without_a_session_share_the_agents_own(project):
    stdout(project.run("rm a", session=""))
    assert stdout(project.run("ls | xargs", session="")) == "b d\n"
    assert stdout(project.run("ls | xargs", session="", agent="other")) == "a b d\n"


def test_every_kind_of_job_sees_the_layer(project):
    def file(action, path, **more):
        return stdout(project.run({"kind": "file", "action": action, "path": path, **more}))

    stdout(project.run(command("rm", "b")))
    stdout(project.run(python("open('a', 'a').write('code')")))
    file("write", "/work/n/w", content="written\n")
    file("edit", "/work/d/f", old="f", new="edited")
    file("delete", "/work/d/e/g")
    assert "-edited\n+other\n" in file("diff", "/work/d/f", content="other\n")
    assert file("read", "/work/a") == "a\ncode"
    assert stdout(project.run("cat d/f n/w; ls d/e; ls | xargs")) == "edited\nwritten\na d n\n"


def test_several_mounts_and_mounts_in_them(project):
    second, direct = project.make_folder(), project.host.folder(r="r\n")
    mounts = [
        *(staged(project.real), staged(second, "/work/sub/second")),
        *(mount(direct, "/work/d/out", write=True), mount(direct / "r", "/work/r")),
        staged(project.real / "d" / "e", "/work/d/e"),
    ]
    stdout(project.run("rm sub/second/a d/e/g; touch d/out/made; cat r; ! rm r", mounts=mounts))
    assert (direct / "made").exists() and (second / "a").exists()
    assert stdout(project.run("find . | sort | xargs")) == ". ./a ./b ./d ./d/e ./d/e/g ./d/f\n"
    beside = {"mounts": [staged(second, "/src")], "workspace": LASTING}
    stdout(project.run("mv /src/b .", **beside))
    assert stdout(project.run("ls; ls /src", **beside)) == "b\nd\n"


def test_what_cannot_be_staged_is_named(project):
    real = project.real
    for grant, cause in [
        ({"mounts": [staged(real / "a")]}, "it is not a folder"),
        ({"mounts": [staged(real), staged(real, "/again")]}, "share files"),
        ({"mounts": [staged(real), staged(real / "d", "/again")]}, "share files"),
        ({"mounts": [staged(real) | {"write": True}]}, "both `write` and `staged`"),
        ({"mounts": [staged(real) | {"layer": "/"}]}, "layer"),
        ({"mounts": [staged(project.store)]}, "executor.workspaces"),
        ({"layer": {}}, "expires_ms"),
    ]:
        assert cause in project.run("true", **grant)["reason"]
    stdout(project.run("true"))


def operation(pick):
    """One that every user may do, and that may well fail."""
    one, other = ("/".join(pick.choices("abdefg", k=pick.randint(1, 3))) for _ in range(2))
    return pick.choice(
        [
            f"echo {pick.random()} >>{one}",
            f"mkdir -p {one}",
            f"rm -rf {one}",
            f"rm -rf {one}; mkdir -p {one}; echo new >{one}/a",
            f"rm -rf {one[0]}; echo file >{one[0]}",
            f"test -e {other} || mv -T {one} {other}",
            f"test -e {other[0]} || mv -T {one[0]} {other[0]}",
            f"ln -sT nowhere/x {one}",
            f"chmod {pick.choice(['700', '755', '750'])} {one}",
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_random_jobs_leave_what_they_would_in_a_writable_mount(project, seed):
    pick, before = random.Random(seed), snapshot(project.real)
    direct = [mount(project.make_folder(), "/work", write=True)]
    for _ in range(15):
        script = LOOK + "\n".join(operation(pick) for _ in range(6)) + "\ntrue"
        assert stdout(project.run(script)) == stdout(project.run(script, mounts=direct)), script
    assert snapshot(project.real) == before
    entries = int.from_bytes((project.layer() / "state").read_bytes()[8:16], "little")
    assert entries == len(list((project.layer() / "tree").rglob("*")))


def test_the_base_is_what_the_session_first_saw(project):
    def sha256(text):
        return hashlib.sha256(text.encode()).hexdigest()

    stdout(project.run("echo 1 >a; touch new; rm -r d"))
    (project.real / "a").write_text("later\n")
    (project.real / "d" / "f").write_text("later\n")
    go = project.hold("echo 2 >a; mkdir d; echo 2 >d/f; echo 2 >>b")
    (project.real / "b").write_text("meanwhile\n")
    go.touch()
    stdout(project.executor.report())
    files = {"a": sha256("a\n"), "d/f": sha256("f\n"), "d/e/g": sha256("g\n")}
    assert project.bases() == files | {"b": "", "d": "", "d/e": ""}


@pytest.mark.parametrize("meanwhile, is_known", [("status", True), ("add b", False)])
def test_an_index_that_is_only_refreshed_during_a_job_keeps_its_base(project, meanwhile, is_known):
    def git(words):
        subprocess.run(
            f"git -c safe.directory='*' {words}", shell=True, cwd=project.real, check=True
        )
        project.host.own(project.real)

    git("init -q")
    git("add a")
    os.utime(project.real / "a", (0, 1))
    index = (project.real / ".git/index").read_bytes()
    go = project.hold("git -c safe.directory='*' add d")
    git(meanwhile)
    assert (project.real / ".git/index").read_bytes() != index
    go.touch()
    stdout(project.executor.report())
    assert bool(project.bases()[".git/index"]) == is_known


def test_nothing_odd_reaches_the_layer_or_leads_out_of_it(project):
    outside = project.host.folder(canary="secret")
    before = snapshot(outside)
    odd = f"""
        mkfifo fifo; ln a hard; ln -s {outside} to; rm -r d; ln -s {outside} d; : >$'odd\\n\\xff'
        mkdir -p shut/in; touch shut/in/f; chmod 0 shut/in/f shut/in shut /work
    """
    stdout(project.run(odd))
    stdout(project.run("rm to d; mkdir to d; echo own | tee to/canary d/canary >hard"))
    assert stdout(project.run("cat a; ls d; stat -c %a shut; test ! -e fifo")) == "a\ncanary\n0\n"
    stdout(project.run("chmod 700 shut; chmod 700 shut/in; touch shut/in/g; chmod 0 shut/in shut"))
    stdout(project.run("chmod -R u+rwx shut; test -e shut/in/f -a -e shut/in/g && rm -r shut"))
    report = project.run(python("import os\nfor _ in range(5000): os.mkdir('x'); os.chdir('x')"))
    assert f"{NOT_KEPT}: folders are nested" in report["reason"]
    long = "import os\nfor _ in range(60): os.mkdir('x' * 255); os.chdir('x' * 255)\nopen('f', 'w')"
    stdout(project.run(python(long)))
    stdout(project.run("rm -r xx*"))
    assert snapshot(outside) == before
    for path in (project.layer() / "tree").rglob("*"):
        status = path.lstat()
        assert path.is_dir() or status.st_nlink == 1
        assert not stat.S_ISFIFO(status.st_mode) and not os.listxattr(path, follow_symlinks=False)


def test_the_cap_is_on_the_changes_and_not_on_the_real_folder(project):
    (project.real / "big").write_bytes(bytes(4 * MIB))
    project.host.own(project.real)
    stdout(project.run("cat big >/dev/null; head -c 600K big >first", disk=MIB))
    assert project.run("echo >>big", disk=MIB)["status"] == "failed"
    for script in "cp first second", "head -c 600K big | tee first >/tmp/copy":
        report = project.run(f"rm a; {script}", disk=MIB)
        assert report["output"]["limit"] == "disk" and NOT_KEPT in report["reason"], script
    stdout(project.run("test -e a && rm first big && head -c 1M /dev/zero >all", disk=MIB))


def test_a_job_that_is_cut_short_keeps_nothing(project):
    assert NOT_KEPT in project.run("rm a; yes")["reason"]
    project.hold("rm b")
    project.executor.popen.kill()
    assert stdout(project.run("ls | xargs", on=project.start())) == "a b d\n"


def test_a_crash_at_any_step_of_a_merge_leaves_all_of_it_or_none(project):
    source, shim = Path(__file__).with_name("die_in_merge.c"), project.host.home / "die.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", shim, source], check=True)
    mounts = [staged(project.real), staged(project.make_folder(), "/second")]
    change = "rm -r n a /second/d; touch n; mkdir a; echo 1 >a/f; chmod 555 a"
    seen = []
    for step in itertools.count(1):
        grant = {"mounts": mounts, "session": f"s{step}"}
        stdout(project.run("mkdir n; touch n/f", **grant))
        victim = project.start(LD_PRELOAD=str(shim), DIE_AT=str(step))
        project.send(change, victim, **grant)
        has_lived = victim.popen.stdout.readline()
        victim.stop()
        seen.append(stdout(project.run("echo $(stat -c %A a n) a/* n/* /second/*", **grant)))
        if has_lived:
            break
    assert [view for view, _ in itertools.groupby(seen)] == [
        "-rw-r--r-- drwxr-xr-x a/* n/f /second/a /second/b /second/d\n",
        "dr-xr-xr-x -rw-r--r-- a/f n/* /second/a /second/b\n",
    ]


def test_each_kind_of_layer_expires_in_its_own_time(project):
    both = {"mounts": [staged(project.real, "/src")], "workspace": {"expires_ms": 1}}
    stdout(project.run("touch w; rm /src/a", **both))
    wait_for(lambda: not any(project.store.glob("*/*/workspace*")))
    assert stdout(project.run("ls | xargs; mkdir -m 0 shut", layer={"expires_ms": 1})) == "b d\n"
    wait_for(lambda: not any(project.store.glob("*/*")))
    assert stdout(project.run("ls | xargs")) == "a b d\n"


def test_a_folder_can_be_moved(project):
    report = project.run(python("import os; os.rename('d', 'moved')"))
    if project.host.user == "ordinary":
        assert "cross-device" in report["output"]["stderr"]
        stdout(project.run("mv d moved"))
    assert stdout(project.run("ls | xargs; cat moved/f moved/e/g")) == "a b moved\nf\ng\n"


@only_as(USERS[0])
def test_under_root_a_job_acts_as_the_owner_among_files_of_any_owner(project):
    if project.host.user != "root":
        pytest.skip("only root can give files away")
    for path in project.real, *project.real.rglob("*"):
        os.chown(path, 1234, 1235)
    os.chown(project.real / "a", 1234, 77)
    os.chown(project.real / "b", 4321, 4321)
    os.chown(project.real / "d", 4321, 4321)
    stdout(project.run("echo 1 >>a && echo 1 >>d/f && ! echo 1 >>b && mv b c"))
    stdout(project.run("echo 2 >>a && echo 2 >>d/f && ! echo 2 >>c && ! touch d/new"))
    assert stdout(project.run("cat a c d/f | xargs")) == "a 1 2 b f 1 2\n"


@only_as(USERS[0])
def test_root_in_a_container_needs_no_right_to_mount(project):
    if project.host.user != "root":
        pytest.skip("it is about root")
    sys_admin, drop_from_bounding_set = 21, 24
    env = {"WARDEN_EXECUTOR_WORKSPACES": str(project.store)}
    prctl = ctypes.CDLL(None).prctl
    bound = project.host.start(env, preexec_fn=lambda: prctl(drop_from_bounding_set, sys_admin))
    grant = {"mounts": [], "workspace": LASTING}
    stdout(project.run("mkdir d; echo 1 >d/f", bound, **grant))
    stdout(project.run("rm -r d; mkdir d; echo 2 >d/g", bound, **grant))
    assert stdout(project.run("cat d/*", bound, **grant)) == "2\n"


def test_a_file_system_mounted_in_the_real_folder_is_refused(project):
    if os.geteuid() != 0:
        pytest.skip("only root can mount")
    subprocess.run(["mount", "-t", "tmpfs", "inner", project.real / "d"], check=True)
    try:
        assert "another file system" in project.run("cat d/f", on=project.start())["reason"]
    finally:
        subprocess.run(["umount", project.real / "d"], check=True)
    stdout(project.run("cat d/f", on=project.start()))


def test_the_executor_holds_on_to_nothing(project):
    stdout(project.run("date >a"))
    first = descriptors(project.executor.pid)
    for _ in range(40):
        stdout(project.run("date >a; rm -rf d; mkdir d"))
    wait_for(lambda: descriptors(project.executor.pid) < first + 20)
