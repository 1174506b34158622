"""A job gets git's settings without their credentials, and never changes the real ones."""

import json

import pytest

from harness.changes import Staged, changes, listed
from harness.checkouts import GIT_ENV, git, staged, tree
from harness.jobs import mount, shell, stdout

HIDE = ["/**/.env"]
URL = "https://git.example.org/a.git"
TOKEN_URL = URL + "?private_token=canary"  # which the filter for output does not mask
CHECKOUT = "init -qb main . && git commit -q --allow-empty -m one"
SEARCH = "grep -rl canary . || true"


@pytest.fixture(scope="module")
def executor(host):
    return host.start(env={"WARDEN_EXECUTOR_WORKSPACES": str(host.folder())})


def checkout(host):
    folder = tree(host, {})
    git(host, folder, f"{CHECKOUT} && git remote add origin {TOKEN_URL}")
    return folder


@pytest.mark.parametrize("hide", [{}, {"hide": HIDE}], ids=["plain", "hide"])
def test_git_works_in_a_staged_checkout_without_the_tokens(host, executor, hide):
    work = Staged(host, executor, env=GIT_ENV, **hide)
    host.own(work.real)
    git(host, work.real, f"{CHECKOUT} && git init -q --bare .git/modules/lib")
    work.shell("git status")  # the tokens come after the folder was searched
    for name in "config", "config.worktree", "modules/lib/config":
        git(host, work.real, f"config -f .git/{name} remote.origin.url {TOKEN_URL}")
    with open(work.real / ".git/config", "ab") as file:
        file.write(b'[a]\nname = J\xf6rg\n[http]\nextraheader = "A: \xff\\\n canary"\n')
    before = (work.real / ".git/config").read_bytes()
    assert len(work.directly(SEARCH).split()) == 3

    assert work.shell(f"{SEARCH}; git remote get-url origin") == URL + "\n"
    assert listed(work.list()) == {}
    work.shell("git config a.b kept; echo a >a; git add a; git commit -qm two")
    assert work.shell(f"{SEARCH}; git config a.b; git config a.name | wc -c") == "kept\n5\n"
    assert list(listed(work.apply())) == ["a"]
    assert git(host, work.real, "log -1 --format=%s") == "two"

    work.shell("mv .git moved")
    assert work.shell(SEARCH) == ""
    assert "canary" not in json.dumps(work.run(changes("show")))
    assert (work.real / ".git/config").read_bytes() == before


@pytest.mark.parametrize("write", [False, True])
def test_hide_cleans_a_mount_that_is_not_staged(host, executor, write):
    folder = checkout(host)
    mounts = [mount(folder, "/work", write=write)]
    script = f"git remote get-url origin; (rm .git/HEAD .git/config; mv .git a) 2>&-; {SEARCH}"
    assert stdout(executor.run(shell(script), mounts=mounts, hide=HIDE)) == URL + "\n"
    assert stdout(executor.run(shell(SEARCH), mounts=mounts, hide=HIDE)) == ""
    assert stdout(executor.run(shell(SEARCH), mounts=mounts)) == "./.git/config\n"


def test_hide_cleans_an_input(host, executor):
    inputs = [{"name": "in", "host": str(checkout(host))}]
    script = shell("git -C in remote get-url origin")
    assert stdout(executor.run(script, inputs=inputs, hide=HIDE)) == URL + "\n"
    assert stdout(executor.run(script, inputs=inputs)) == TOKEN_URL + "\n"


@pytest.mark.every_level
def test_every_level_cleans_all_but_what_git_tracks(host, executor):
    text = f"[remote]\nurl = {TOKEN_URL}\n"
    folder = tree(host, {f"{top}/{name}": text for top in "ab" for name in ("HEAD", "config")})
    git(host, folder, "init -q . && git add a")
    grant = {"mounts": [staged(folder)], "layer": {"expires_ms": 600_000}, "hide": HIDE}
    seen = stdout(executor.run(shell("cat a/config b/config"), **grant))
    assert seen == f"{text}[remote]\nurl = {URL}\n"
