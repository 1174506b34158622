"""A linked worktree as a job's folder: git works there, as safely as in a plain checkout."""

import json
import secrets

import pytest

from harness.changes import changes, staged_action
from harness.checkouts import git, staged, tree
from harness.jobs import mount, shell, stdout

HIDE = ["/**/.env", "/**/.env.*"]
NO_GIT = {"microvm": "the tests' image has no git"}


class Worktree:
    """The branch `fix` of a repository, whose main checkout and other worktree lie beside it."""

    def __init__(self, host, executor, bare=False):
        self.host, self.executor, self.session = host, executor, secrets.token_hex(4)
        files = {"a": "1\n", ".gitignore": "*.o\n", ".env.example": "KEY=\n"}
        self.top = tree(host, {f"main/{name}": content for name, content in files.items()})
        self.main, self.folder = self.top / "main", self.top / "fix"
        git(host, self.main, "init -qb main . && git add . && git commit -qm one && git gc -q")
        if bare:
            git(host, self.top, "clone -q --bare main shared.git")
            self.main = self.top / "shared.git"
        git(host, self.main, "worktree add -q ../fix && git worktree add -q ../other")
        self.git("status && echo KEY=canary >.env")

    def git(self, script):
        return git(self.host, self.folder, script)

    def send(self, run, **members):
        job = staged_action(
            self.folder, run, self.session, hide=HIDE, isolation=self.executor.level
        )
        self.executor.send_line(json.dumps(job | members))
        return self.executor.report()

    def changes(self, script):
        stdout(self.send(shell(f"set -e; {script}")))
        report = self.send(changes("list"))
        stdout(report)
        self.findings = report["findings"]
        return report["output"]["changes"]

    def apply(self):
        return self.send(changes("apply"), id=self.session, changes={"findings": self.findings})


@pytest.fixture(scope="module")
def executor(host):
    return host.start(env={"WARDEN_EXECUTOR_WORKSPACES": str(host.folder())})


@pytest.fixture
def worktree(host, executor):
    return Worktree(host, executor)


def paths(listed, key="files"):
    return [each["path"] for each in listed.get(key, [])]


@pytest.mark.every_level(**NO_GIT)
@pytest.mark.parametrize("bare", [False, True])
def test_a_commit_reaches_the_change_set_and_then_the_repository(host, executor, bare):
    worktree = Worktree(host, executor, bare)
    first = worktree.git("rev-parse HEAD")
    listed = worktree.changes("""
        test -z "$(git status --short)"; test ! -e .env; test -e .env.example
        echo 2 >>a; touch a.o; git commit -qam two
    """)
    [repository] = listed["git"]
    [commit] = repository["commits"]
    assert (paths(listed), repository["path"]) == (["/work/a"], "/work")
    assert (commit["subject"], commit["files"], "differs" in commit) == ("two", ["a"], False)
    assert repository["refs"] == [{"name": "refs/heads/fix", "old": first, "new": commit["id"]}]
    assert worktree.git("rev-parse HEAD") == first

    worktree.git("status && touch -d yesterday .gitignore && git status")
    stdout(worktree.apply())
    assert worktree.git("fsck --strict && git status --short && git rev-parse HEAD main") == (
        f"?? .env\n{commit['id']}\n{first}"
    )
    assert worktree.changes(":").get("files", []) == []
    stdout(worktree.send(changes("undo", of=worktree.session)))
    assert worktree.git("status --short && git rev-parse HEAD") == f"?? .env\n{first}"


def test_what_git_obeys_is_listed_under_dot_git(worktree):
    listed = worktree.changes("""
        git config core.pager evil; echo evil >$(git rev-parse --git-path hooks)/pre-commit
        echo /tmp >$(git rev-parse --git-dir)/commondir
        if echo 'gitdir: /tmp' >.git || rm .git; then exit 1; fi
    """)
    assert paths(listed) == [
        "/work/.git/config",
        "/work/.git/hooks/pre-commit",
        "/work/.git/worktrees/fix/commondir",
    ]


def test_other_worktrees_are_never_changed(worktree):
    listed = worktree.changes("""
        git switch -qc new; git worktree prune
        echo 'ref: refs/heads/new' >$(git rev-parse --git-common-dir)/HEAD
    """)
    assert paths(listed) == [] and "/work/.git/HEAD" in paths(listed, "skipped")
    stdout(worktree.apply())
    branches = [
        git(worktree.host, worktree.top / name, "branch --show-current")
        for name in ("main", "other", "fix")
    ]
    assert branches == ["main", "other", "new"]


def test_a_forged_object_and_a_lost_commit_are_noticed(worktree):
    [repository] = worktree.changes("git commit -q --amend -m other")["git"]
    assert repository["refs"][0]["rewrites"]
    listed = worktree.changes("""
        cd $(git rev-parse --git-path objects); mkdir -p ab; echo junk >ab/$(printf %038d 0)
    """)
    assert listed["git"][0]["unverified"] and "/work/.git/refs/heads/fix" in paths(listed)


def test_its_index_cannot_unhide_a_file(worktree):
    stdout(
        worktree.send(shell("git update-index --add --cacheinfo 100644,$(git rev-parse :a),.env"))
    )
    assert "would start to track /work/.env" in worktree.send(changes("list"))["reason"]


@pytest.mark.every_level(**NO_GIT)
def test_the_repository_has_the_rights_of_the_mount(executor, worktree):
    job = shell("cd /data; git log --format=%s && git branch -q made")
    report = executor.run(job, mounts=[mount(worktree.folder)])
    assert (report["status"], report["output"]["stdout"]) == ("failed", "one\n")
    assert worktree.git("branch --list made") == ""
    stdout(executor.run(job, mounts=[mount(worktree.folder, write=True)]))
    assert worktree.git("branch --list made") == "made"


def test_a_job_cannot_point_its_folder_at_a_repository(host, executor, worktree):
    def sees_repository(folder, executor=executor, **more):
        job = shell("ls -d /job/git/* 2>/dev/null | wc -l")
        return stdout(executor.run(job, **{"mounts": [mount(folder, write=True)]} | more)) != "0\n"

    assert sees_repository(worktree.folder)
    assert not sees_repository(host.folder(**{".git": (worktree.folder / ".git").read_text()}))
    # In a folder named like one of git's own, the job can write both ends.
    own = worktree.main / ".git/worktrees/other"
    (own / ".git").write_text(f"gitdir: {own}\n")
    (own / "gitdir").write_text(f"{own}/.git\n")
    assert not sees_repository(own)
    bare = Worktree(host, executor, bare=True).main
    git(host, bare, "worktree add -q inside")
    assert not sees_repository(bare / "inside")

    assert not sees_repository(worktree.folder, hide=["/**/.git/**"])
    both = [staged(worktree.folder), staged(worktree.main, "/main")]
    assert not sees_repository(None, mounts=both, layer={"expires_ms": 60000})
    for listed, sees in (worktree.folder, False), (worktree.top, True):
        fenced = {"WARDEN_EXECUTOR_TRUST_RULES": "false", "WARDEN_EXECUTOR_MOUNTS": f"[{listed}]"}
        fenced["WARDEN_EXECUTOR_ACCEPT_MISSING"] = "[cgroups]"
        assert sees_repository(worktree.folder, host.start(fenced)) == sees
