"""The `changes` kind: what a change set shows, and what apply, discard and undo do."""

import os
import random
import subprocess
import time

import pytest

from harness.changes import Staged, changes, listed, snapshot
from harness.jobs import USERS, mount, only_as, python, shell, stdout

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
FILES = "seq 20 >a; echo b >b; mkdir -p d/e; echo 1 >d/one; echo 2 >d/e/two"
GIT = "git init -q -b main; git config user.name A; git config user.email a@example.com"


@pytest.fixture(scope="module")
def store(host):
    return host.folder()


@pytest.fixture(scope="module")
def executor(host, store):
    env = {"WARDEN_EXECUTOR_WORKSPACES": str(store), "WARDEN_EXECUTOR_WORKSPACES_PER_AGENT": "999"}
    return host.start(env=env)


@pytest.fixture
def stage(host, executor):
    return lambda setup=FILES, **sandbox: Staged(host, executor, setup, **sandbox)


def kinds(report):
    return {path: file["change"] for path, file in listed(report).items()}


def refused(report, *words):
    assert report["status"] == "failed" and all(word in report["reason"] for word in words), report
    return report


def test_the_list_has_each_change_and_nothing_that_was_only_touched(stage):
    staged = stage(FILES + "; echo c >c; mkdir empty")
    staged.shell(r"""sed -i s/^9$/nine/ a; touch c; chmod +x b; rm -r d empty; ln -s /etc l
        printf 'x\0' >bin; mkdir -p new/inner; printf 'no\033end' >new/f; chmod 755 new/f
        mkfifo pipe""")
    report = staged.list()
    files = {path: file | {"path": 0} for path, file in listed(report).items()}
    assert [*files] == sorted(files)
    sizes = {path: file.pop("bytes") for path, file in files.items() if "bytes" in file}
    assert (sizes["bin"], sizes["new/f"], sum(sizes.values())) == (2, 6, 68)
    assert files == {
        path: {"path": 0, "change": change, **more}
        for path, change, more in [
            ("a", "modified", {"plus": 1, "minus": 1, "diff": files["a"]["diff"]}),
            ("b", "modified", {"executable": True, "mode": "755", "old_mode": "644"}),
            ("bin", "added", {"binary": True}),
            ("d/e/two", "deleted", {"minus": 1, "diff": "@@ -1 +0,0 @@\n-2\n"}),
            ("d/one", "deleted", {"minus": 1, "diff": "@@ -1 +0,0 @@\n-1\n"}),
            ("empty", "deleted", {"type": "folder"}),
            ("l", "added", {"type": "link", "target": "/etc"}),
            ("new/f", "added", {"plus": 1, "executable": True, "mode": "755"}
             | {"diff": "@@ -0,0 +1 @@\n+no\\u{1B}end\n\\ No newline at end of file\n"}),
            ("new/inner", "added", {"type": "folder"}),
        ]
    }  # fmt: skip
    assert files["a"]["diff"] == "@@ -6,7 +6,7 @@\n 6\n 7\n 8\n-9\n+nine\n 10\n 11\n 12\n"
    sums = report["output"]["changes"]
    assert [sums[key] for key in ("added", "modified", "deleted", "bytes")] == [4, 2, 3, 68]
    shown = stdout(staged.run(changes("show")))
    assert shown.startswith("Staged: 4 added, 2 modified, 3 deleted.\nmodified /work/a  +1 -1\n")
    assert "--- /work/a\n+++ /work/a\n" + files["a"]["diff"] in shown

    stdout(staged.apply())
    assert staged.tree()[b"new/f"][0] == "-rwxr-xr-x" and b"pipe" not in staged.tree()
    assert stdout(staged.run(changes("show"))) == "No changes.\n"
    staged.directly("echo real >a; echo real >c")
    assert staged.shell("cat a c") == "real\nreal\n"


def test_findings_follow_the_layer_and_not_the_real_folder(stage):
    staged = stage()
    staged.shell("echo 1 >a")
    first = staged.list()
    staged.directly("echo other >a")
    again = staged.list()
    assert again["findings"] == first["findings"] != first["output"]["changes"]["digest"]
    assert again["output"]["changes"]["digest"] == first["output"]["changes"]["digest"]
    assert again["output"]["changes"]["conflicts"] == ["/work/a"]
    seen = {first["findings"]}
    for script in ["echo 2 >a", "chmod 600 a", "mkdir -m 700 n; touch n/f", "chmod 750 n"]:
        staged.shell(script)
        seen.add(staged.list()["findings"])
    assert len(seen) == 5


def test_an_apply_or_a_job_runs_only_on_the_changes_that_were_judged(stage):
    staged = stage()
    before = staged.tree()
    staged.shell("echo judged >a")
    bound = staged.binding()
    assert stdout(staged.run(shell("cat /work/a"), **bound)) == "judged\n"
    staged.shell("echo other >a")
    for run in [changes("apply"), shell("echo ran")]:
        report = staged.run(run, **bound)
        assert report["stale"] and report["status"] == "failed" and "ran" not in str(report)
    refused(staged.run(changes("apply")), "must be bound")
    assert staged.tree() == before


@pytest.mark.parametrize(
    ("script", "meanwhile", "path"),
    [
        ("echo x >a", "echo y >a", "a"),
        ("echo x >a", "chmod 600 a", "a"),
        ("echo x >a", "rm a", "a"),
        ("rm a", "echo y >a", "a"),
        ("echo x >new", "echo y >new", "new"),
        ("rm -r d", "echo y >d/e/new", "d/e/new"),
        ("echo x >d/new", "rm -r d", "d/new"),
        ("echo x >d/one", "mv d other; ln -s other d", "d/one"),
        ("echo x >a", "mv a other; ln -s other a", "a"),
    ],
)
def test_a_conflict_applies_nothing_and_names_the_file(stage, script, meanwhile, path):
    staged = stage()
    staged.shell(f"echo also >b; {script}")
    bound = staged.binding()
    staged.directly(meanwhile)
    before = staged.tree()
    report = refused(staged.run(changes("apply"), **bound), "Nothing was applied", f"/work/{path}")
    assert report["output"]["changes"]["conflicts"] == [f"/work/{path}"] and "stale" not in report
    assert staged.tree() == before
    stdout(staged.apply(paths=["/work/b"]))
    assert (staged.real / "b").read_text() == "also\n"


def test_paths_and_omissions_stay_in_the_layer(stage):
    staged = stage()
    staged.shell("echo x >a; echo x >b; rm -r d; mkdir -p n/m; echo 1 >n/m/1; echo 2 >n/m/2")
    view = staged.shell("find . | sort")
    assert kinds(staged.apply(paths=["/work/n/m/1", "/work/d/e/"])) == {
        "d/e/two": "deleted",
        "n/m/1": "added",
    }
    report = staged.apply(omit=["/work/a", "/work/d/one"])
    assert kinds(report) == {"b": "modified", "n/m/2": "added"}
    assert report["output"]["changes"]["omitted"] == ["/work/a", "/work/d/one"]
    assert (staged.real / "d/one").exists() and not (staged.real / "d/e").exists()
    assert kinds(staged.list()) == {"a": "modified", "d/one": "deleted"}
    assert staged.shell("find . | sort") == view
    refused(staged.apply(omit=["/work/typo"]), "/work/typo", "not among")
    refused(staged.run(changes("show", paths=["/etc"])), "/etc is in no staged folder")

    assert kinds(staged.run(changes("discard", paths=["/work/d/one"]))) == {"d/one": "deleted"}
    assert staged.shell("cat d/one a") == "1\nx\n"
    assert kinds(staged.run(changes("discard"))) == {"a": "modified"}
    assert staged.shell("wc -l <a") == "20\n"


def test_a_workspace_is_shown_and_discarded_but_not_applied(executor):
    def run(what):
        return executor.run(what, workspace={"expires_ms": 600_000})

    stdout(run(shell("echo 1 >/work/f")))
    assert kinds(run(changes("show"))) == kinds(run(changes("list", all=True))) == {"f": "added"}
    refused(run(changes("apply")), "`write: staged`")
    stdout(run(changes("discard")))
    assert stdout(run(shell("ls /work"))) == ""


def test_hidden_files_are_never_listed_changed_or_deleted(stage):
    setup = f"{FILES}; echo canary >.env; echo canary >d/e/.env; echo canary >t; ln -s ../t d/.env"
    staged = stage(setup, hide=["**/.env"])
    staged.shell("echo own >.env; echo own >t; rm -r d; mkdir n; echo own >n/.env; echo x >a")
    staged.sandbox = {}
    everything = staged.list(all=True)
    assert "canary" not in str(everything) and {".env", "n/.env"} < {*listed(everything)}
    report = staged.apply()
    assert kinds(report) == {"a": "modified", "d/e/two": "deleted", "d/one": "deleted"}
    for path in [".env", "t", "d/.env", "d/e/.env"]:
        assert (staged.real / path).read_text() == "canary\n"
    assert not (staged.real / "n").exists() and not kinds(staged.list())


def test_one_tools_exception_does_not_apply_what_another_hides(stage):
    staged = stage("echo old >cacert.pem", hide=["/**/*.pem", "!/**/cacert.pem"])
    staged.shell("echo new >>cacert.pem; echo key >key.pem")
    assert list(listed(staged.list())) == ["cacert.pem"]
    excepting, staged.sandbox = staged.sandbox, {"hide": ["/**/*.pem"]}
    staged.shell("test ! -e cacert.pem")
    staged.sandbox = excepting
    assert not listed(staged.list())


def test_a_tracked_file_is_not_hidden(stage):
    setup = f"{GIT}; echo 1 | tee .env.example .env.local; git add .env.example"
    staged = stage(setup, hide=["**/.env.*"])
    staged.shell("echo 2 | tee .env.example .env.local")
    assert kinds(staged.apply()) == {".env.example": "modified"}


def test_a_secret_is_masked_in_a_diff_and_exact_in_the_file(stage):
    staged = stage()
    staged.shell(f"echo key={TOKEN} >a; touch {TOKEN}; ln -s {TOKEN} link")
    report = staged.list()
    assert TOKEN not in str([report, staged.run(changes("show"))]) and listed(report)["a"]["masked"]
    assert [each["path"] for each in report["output"]["changes"]["skipped"]] == ["/work/[masked]"]
    stdout(staged.apply())
    assert (staged.real / "a").read_text() == f"key={TOKEN}\n"
    assert not (staged.real / TOKEN).exists()


def test_in_a_checkout_commits_are_applied_and_ignored_files_stay(stage):
    staged = stage(f"{FILES}; {GIT}; echo cache/ >.gitignore; git add .; git commit -qm first")
    staged.shell("""echo x >a; git -c safe.directory='*' commit -qam second
        mkdir -p n/cache; touch n/f n/cache/1 n/cache/2; echo exit >.git/hooks/pre-commit""")
    report = staged.list()
    assert [*listed(report)] == [".git/hooks/pre-commit", "a", "n/f"]
    assert report["output"]["changes"]["ignored"] == 2
    assert listed(staged.list(all=True))["n/cache"]["holds"] == 2
    assert "second" in stdout(staged.apply(omit=["/work/.git/hooks/pre-commit"]))
    assert not (staged.real / "n/cache").exists()
    assert staged.directly("git fsck; git log --format=%s") == "second\nfirst\n"
    assert kinds(staged.apply(paths=["/work/n/cache/1"])) == {"n/cache/1": "added"}
    assert staged.list()["output"]["changes"]["ignored"] == 1


def test_a_commit_is_undone_after_git_status_but_not_after_git_add(stage):
    staged = stage(f"{FILES}; {GIT}; git add .; git commit -qm first")
    staged.shell("echo x >a; git -c safe.directory='*' commit -qam second")
    stdout(staged.apply())
    applied = staged.tree()[b".git/index"]
    staged.directly("git rm -q --cached b")
    refused(staged.undo(), "/work/.git/index")
    staged.directly("git add b; git status")
    assert staged.tree()[b".git/index"] != applied
    stdout(staged.undo())
    assert staged.directly("git status -s; git log --format=%s") == "first\n"


REFRESH = "touch -d @$(($(stat -c %Y b) - 9)) b; git -c safe.directory='*' status"


def test_a_commit_is_applied_after_git_status_but_not_after_git_add(stage):
    staged = stage(f"{FILES}; {GIT}; git add .; git commit -qm first")
    staged.shell("echo x >a; git -c safe.directory='*' commit -qam second")
    binding, based = staged.binding(), staged.tree()[b".git/index"]
    staged.directly("git rm -q --cached b")
    refused(staged.run(changes("apply"), **binding), "/work/.git/index")
    staged.directly(f"git add b; {REFRESH}")
    assert staged.tree()[b".git/index"] != based
    stdout(staged.run(changes("apply"), **binding))
    assert staged.directly("git status -s; git log --format=%s") == "second\nfirst\n"


def test_git_status_in_the_session_is_no_change(stage):
    staged = stage(f"{FILES}; {GIT}; git add .; git commit -qm first")
    staged.shell(f"echo x >a; cp .git/index /tmp; {REFRESH}; ! cmp .git/index /tmp/index")
    staged.directly("echo mine >new; git add new")
    assert list(listed(staged.list())) == ["a"]
    stdout(staged.apply())
    assert staged.directly("git status -s") == " M a\nA  new\n"


def test_links_and_names_lead_nowhere_else(host, stage):
    outside = host.folder(secret="canary", shared="shared")
    staged = stage(f"{FILES}; ln -s {outside} out; ln -s {outside}/secret file")
    os.link(outside / "shared", staged.real / "hard")
    os.link(outside / "shared", staged.real / "moded")
    (outside / "shared").chmod(0o644)
    before, first = snapshot(outside), staged.tree()
    staged.shell(rf"""rm out file; mkdir out; echo x >out/secret; echo x >file; echo x >>hard
        chmod 755 moded; rm -r d; ln -s {outside} d; ln -s {outside}/secret peek
        touch $'new\nline' $'\xff' '\xFF' ./-rf ' ' '..'$'\r' $'\xe2\x80\xae' é {"n" * 255}""")
    report = staged.list()
    assert "canary" not in str(report)
    odd = [r"new\x0Aline", r"\xFF", r"\x5CxFF", r"..\x0D", r"\xE2\x80\xAE", "é", " "]
    assert {*odd} < {*listed(report)}
    stdout(staged.apply(omit=[r"/work/\xFF"]))
    assert b"\xff" not in staged.tree() and rb"\xFF" in staged.tree()
    assert (staged.real / "hard").read_text() == "sharedx\n" and snapshot(outside) == before
    stdout(staged.undo())
    assert staged.tree() == first and snapshot(outside) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount")
def test_no_mount_is_crossed(host, stage):
    staged = stage()
    staged.shell("echo x >d/one; echo x >d/new")
    line = staged.line(changes("apply"), **staged.binding())
    twin = host.folder(one="1\n")
    (twin / "one").chmod(0o644)
    script = f"mount --bind {twin} {staged.real}/d && exec setpriv --reuid={host.uid} "
    script += f"--regid={host.uid} --clear-groups {host.home}/warden-executor run"
    store = next(host.home.glob("*/.id")).parent
    env = host.env | {"WARDEN_EXECUTOR_WORKSPACES": str(store), "PATH": os.environ["PATH"]}
    argv = ["unshare", "-m", "sh", "-c", script]
    said = subprocess.run(argv, input=line, env=env, capture_output=True, text=True).stdout
    assert '"conflicts":["/work/d/new","/work/d/one"]' in said
    assert snapshot(twin) == {b"one": ("-rw-r--r--", b"1\n")}
    stdout(staged.apply())


@only_as(USERS[0])
def test_owners_and_attributes_are_kept(host, stage):
    if host.uid != 0:
        pytest.skip("only root can give files away")
    staged = stage(FILES + "; chmod 666 a; chmod 777 d")
    staged.shell("echo x >a; mkdir d/n; touch d/n/f; ln -s f d/l; rm b")
    for path, owner in [("a", 1234), ("b", 2345), ("d", 3456)]:
        os.chown(staged.real / path, owner, owner + 1)
    os.setxattr(staged.real / "a", "user.note", b"kept")

    def owners(*paths):
        return [(s.st_uid, s.st_gid) for s in ((staged.real / path).lstat() for path in paths)]

    stdout(staged.apply())
    assert owners("a", "d/n", "d/n/f", "d/l") == [(1234, 1235), *[(3456, 3457)] * 3]
    assert os.getxattr(staged.real / "a", "user.note") == b"kept"
    stdout(staged.undo())
    assert owners("a", "b") == [(1234, 1235), (2345, 2346)]


@only_as("ordinary")
def test_a_folder_that_cannot_be_written_leaves_all_as_it_was(host, stage):
    if not host.switch:
        pytest.skip("needs another user's folder")
    staged = stage()
    staged.shell("echo x >a; echo x >d/one")
    before = staged.tree()
    os.chown(staged.real / "d", 0, 0)
    refused(staged.apply(), "/work/d/one: Permission denied", "nothing was changed")
    assert staged.tree() == before
    os.chown(staged.real / "d", host.uid, host.uid)
    assert kinds(staged.apply()) == {"a": "modified", "d/one": "modified"}


def test_an_undo_happens_once_and_only_on_untouched_files(stage):
    staged = stage()
    first = staged.tree()
    staged.shell("echo x >a; rm -r d; mkdir n; echo x >n/f")
    stdout(staged.apply())
    staged.directly("echo y >a; touch n/mine")
    touched = staged.tree()
    report = refused(staged.undo(), "Nothing was undone", "/work/a, /work/n/mine")
    assert staged.tree() == touched and len(report["output"]["changes"]["conflicts"]) == 2
    staged.directly("echo x >a; rm n/mine")
    undone = {"a": "modified", "d/e/two": "added", "d/one": "added", "n/f": "deleted"}
    assert kinds(staged.undo()) == undone and staged.tree() == first
    refused(staged.undo(), "undone already")
    refused(staged.run(changes("undo", of="../other")), "no record")


def test_without_a_store_records_are_private_to_the_user_and_last_a_week(host):
    state = host.folder()
    env = {"XDG_STATE_HOME": str(state)}
    staged = Staged(host, host.start(env=env), FILES)
    ids = []
    for name in "ab":
        staged.shell(f"echo x >{name}")
        stdout(staged.apply())
        ids.append(staged.id)
    staged.executor.stop()
    folder = state / "warden/applied"
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()]} == {0}
    records = sorted(folder.glob("?" * 64), key=lambda path: path.stat().st_mtime_ns)
    for record, days in zip(records, [7.01, 6.99], strict=True):
        os.utime(record, (0, time.time() - days * 86400))
    later = host.start(env=env)
    refused(later.run(changes("undo", of=ids[0])), "kept for 7 days")
    stdout(later.run(changes("undo", of=ids[1])))
    assert (staged.real / "b").read_text() == "b\n" and not records[0].exists()


def test_no_job_gets_the_journal_or_a_folder_in_which_it_could_make_one(host):
    home, other = host.folder(), host.folder()
    (other / "link").symlink_to(home)
    executor = host.start(env={"HOME": str(other / "link"), "XDG_STATE_HOME": None})
    staged = Staged(host, executor, FILES)

    def is_refused(folder, **how):
        layer = {"layer": {"expires_ms": 60000}} if "staged" in how else {}
        report = executor.run(shell("true"), mounts=[mount(folder) | how], **layer)
        assert report["status"] == "succeeded" or "set XDG_STATE_HOME" in report["reason"], report
        return report["status"] != "succeeded"

    assert is_refused(home, staged=True) and is_refused(home, write=True)
    assert is_refused(other, write=True) and not is_refused(home)
    staged.shell("echo x >a")
    stdout(staged.apply())
    assert is_refused(home) and is_refused(home / ".local/state/warden/applied")
    (home / ".local/project").mkdir()
    host.own(home)
    assert not is_refused(home / ".local/project", staged=True)


@only_as(USERS[0])
def test_too_much_is_cut_summed_up_or_refused(stage):
    staged = stage("seq 200000 >long; echo 1 >small", disk=256 << 20)
    staged.shell("shuf -o long long; echo 2 >small; seq 3000000 >huge")
    files = listed(staged.list())
    assert files["long"]["diff_cut"] and files["long"]["plus"] > 190_000
    assert files["huge"]["diff_cut"] and files["huge"]["plus"] == 3_000_000
    assert files["small"]["diff"] == "@@ -1 +1 @@\n-1\n+2\n"
    staged.shell("mkdir many; cd many; seq 10001 | xargs touch")
    refused(staged.run(changes("list")), "10004 changed files", "`paths`")
    assert "and 9804 more" in stdout(staged.run(changes("show")))
    assert kinds(staged.apply(paths=["/work/small"])) == {"small": "modified"}
    assert staged.run(changes("discard"))["output"]["changes"]["added"] == 10002


# Seeded, it does the same wherever it sees the same tree.
OPERATIONS = r"""
import os, random, shutil
os.chdir("/work")
NAMES = [b"a", b"b", b"a.b", b"a b", b"-", b"\n", b"\xff", b"\\x0A", b".wh.a", "é".encode()]

def walk(folder):
    for name in sorted(os.listdir(folder)):
        yield (path := folder + b"/" + name)
        if is_folder(path):
            yield from walk(path)

def is_folder(path):
    return os.path.isdir(path) and not os.path.islink(path)

def remove(path):
    shutil.rmtree(path) if is_folder(path) else os.unlink(path)

def write(path, mode="w"):
    with open(path, mode) as file:
        file.write("".join(f"{pick(range(9))}\n" for _ in range(pick(range(4)))))

def unshare(path):  # a layer keeps hard links as copies
    shutil.copy(path, b"./twin")
    os.rename(b"./twin", path)

pick = random.Random(SEED).choice
for _ in range(COUNT):
    paths = list(walk(b"."))
    old, new = pick(paths or [None]), pick([b".", *filter(is_folder, paths)]) + b"/" + pick(NAMES)
    is_file = old and not is_folder(old) and not os.path.islink(old)
    what = pick("create create mkdir mkdir append remove rename replace chmod link hard".split())
    if what in ("create", "mkdir", "link", "hard", "rename") and os.path.lexists(new):
        if is_folder(new) or (old + b"/").startswith(new + b"/"):
            continue
        os.unlink(new)
    if what == "create":
        write(new)
    elif what == "mkdir":
        os.mkdir(new)
    elif what == "link":
        os.symlink(pick([*NAMES, b"/etc/passwd", b"../.."]), new)
    elif not old:
        continue
    elif what == "append" and is_file:
        write(old, "a")
    elif what == "hard" and is_file:
        os.link(old, new)
        unshare(pick([old, new]))
    elif what == "remove":
        remove(old)
    elif what == "rename" and not new.startswith(old + b"/"):
        shutil.move(os.fsdecode(old), os.fsdecode(new))
    elif what == "replace":
        was_folder = is_folder(old)
        remove(old)
        write(old) if was_folder and pick([0, 1]) else os.mkdir(old)
    elif what == "chmod" and not os.path.islink(old):
        os.chmod(old, pick([0o700, 0o755, 0o775] + [0o600, 0o644] * is_file))
for path in reversed(list(walk(b".")) * LOCKS):
    if not os.path.islink(path) and pick(range(5)) == 0:
        os.chmod(path, pick([0o555, 0o500, 0o400, 0]))
"""


def operations(seed, count, locks=False):
    return python(f"SEED, COUNT, LOCKS = {seed}, {count}, {locks}{OPERATIONS}")


@pytest.mark.parametrize("seed", range(int(os.environ.get("WARDEN_TEST_SEEDS", 12))))
def test_staging_and_applying_is_doing_it_directly_and_undo_takes_it_back(stage, seed):
    staged, direct = (stage(operations(seed, 50)) for _ in range(2))
    first, chance, applied = staged.tree(), random.Random(seed), []
    assert first == direct.tree() != {}
    for job in range(3):
        run = operations(1000 * seed + job + 100, 15, locks=job == 2)
        direct.directly(run)
        before = staged.tree()
        stdout(staged.run(run))
        assert staged.tree() == before
        files = staged.list()["output"]["changes"]["files"]
        part = [file["path"] for file in files if chance.random() < 0.3]
        for how in [chance.choice([{"paths": part}, {"omit": part}]), {}][: 1 + (job == 2)]:
            before = staged.tree()
            stdout(staged.apply(**how))
            applied += [(staged.id, before)] * (staged.tree() != before)
    assert staged.tree() == direct.tree() != first and not listed(staged.list())
    for staged.id, before in reversed(applied):
        stdout(staged.undo())
        assert staged.tree() == before
    assert staged.tree() == first
