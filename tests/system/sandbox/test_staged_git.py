"""A change set in a git checkout: commits as commits, ignored files, and data that lies."""

import itertools
import json
import random
import shlex

import pytest

from harness.changes import staged_action
from harness.checkouts import GIT_ENV, git, staged, tree
from harness.jobs import shell, stdout

SESSIONS = itertools.count()
# Writes what is on its input as the loose object $1, whatever that holds.
FORGE = """
    forge() {
        file=.git/objects/${1:0:2}/${1:2}; mkdir -p ${file%/*}; rm -f $file
        python3 -c 'import sys, zlib; data = sys.stdin.buffer.read()
sys.stdout.buffer.write(zlib.compress(b"blob %d\\0" % len(data) + data))' >$file
    }
"""


class Checkout:
    """Two commits on main and a branch at the first, staged for one session."""

    def __init__(self, host, executor):
        self.host, self.executor, self.session = host, executor, f"s{next(SESSIONS)}"
        lines = "".join(f"{i}\n" for i in range(200))
        self.folder = tree(host, {"a": "1\n", "d/b": lines, ".gitignore": "*.o\n.venv/\n"})
        self.git("init -qb main . && git add . && git commit -qm one && git branch old")
        self.git("status && echo 2 >>d/b && git commit -qam two")

    def git(self, script):
        return git(self.host, self.folder, script)

    def send(self, run, **more):
        grant = {"mounts": [staged(self.folder)], "layer": {"expires_ms": 600_000}}
        return self.executor.run(run, session=self.session, env=GIT_ENV, **grant | more)

    def run(self, script, **more):
        return stdout(self.send(shell(f"set -e\n{FORGE}\n{script}"), **more))

    def changes(self, script, **more):
        self.run(script, **more)
        report = self.send({"kind": "changes", "action": "list"}, **more)
        stdout(report)
        self.findings = report["findings"]
        return report["output"]["changes"]

    def apply(self):
        job = staged_action(self.folder, {"kind": "changes", "action": "apply"}, self.session)
        bound = {"id": self.session, "changes": {"findings": self.findings}}
        self.executor.send_line(json.dumps(job | bound))
        stdout(self.executor.report())


def files(changes):
    return [each["path"].removeprefix("/work/") for each in changes.get("files", [])]


def commits(repository):
    return [(c["subject"], c["files"], c.get("differs", False)) for c in repository["commits"]]


@pytest.fixture(scope="module")
def executor(host):
    return host.start(env={"WARDEN_EXECUTOR_WORKSPACES": str(host.folder())})


@pytest.fixture
def checkout(host, executor):
    return Checkout(host, executor)


@pytest.mark.parametrize("before, after", [("status", ":"), ("gc -q", ":"), ("gc -q", "git gc -q")])
def test_commits_are_listed_as_commits_packed_or_not(checkout, before, after):
    checkout.git(before)
    changes = checkout.changes(f"""
        echo 3 >>d/b; git commit -qam three
        git rm -q a; echo new >d/n; git add d/n; git commit -qm four; git tag -a v1 -m v1
        {after}
    """)
    [repository] = changes["git"]
    assert files(changes) == ["a", "d/b", "d/n"]
    assert commits(repository) == [("four", ["a", "d/n"], False), ("three", ["d/b"], False)]
    assert repository["commits"][0]["author"] == "An Author <author@example.com>"
    assert repository["objects"] == 9
    new, tag = checkout.run("git rev-parse main v1").split()
    assert repository["refs"] == [
        {"name": "refs/heads/main", "old": checkout.git("rev-parse main"), "new": new},
        {"name": "refs/tags/v1", "new": tag},
    ]
    checkout.apply()
    assert checkout.git("fsck --strict && git status --short && git rev-parse main") == new


@pytest.mark.parametrize(
    "script, rewritten",
    [
        ("git branch -f old main", []),
        ("git checkout -q old", []),
        ("git reset -q --hard old", ["refs/heads/main"]),
        ("git commit -q --amend -m other", ["refs/heads/main"]),
        ("git pack-refs --all; git branch -qD old", ["refs/heads/old"]),
    ],
)
def test_a_ref_that_loses_commits_says_so(checkout, script, rewritten):
    [repository] = checkout.changes(script)["git"]
    assert len(repository["refs"]) == 1
    assert [ref["name"] for ref in repository["refs"] if ref.get("rewrites")] == rewritten
    assert len(repository["commits"]) == ("amend" in script)


@pytest.mark.parametrize(
    "script, expected",
    [
        ("echo bad >a; git commit -qam c; echo good >a", ("c", ["a"], True)),
        ("echo bad >a; git commit -qam c; git show old:a >a", ("c", ["a"], True)),
        ("chmod +x a; git commit -qam c; chmod -x a; echo 2 >>a", ("c", ["a"], True)),
        ("echo 1 >x.o; git add -f x.o; git commit -qm c; git rm -q --cached x.o", None),
        ("echo bad >a; git add a; echo good >a", ("Staged for the next commit", ["a"], True)),
    ],
)
def test_what_git_holds_beyond_the_listed_files_is_called_out(checkout, script, expected):
    [repository] = checkout.changes(script)["git"]
    assert commits(repository)[0] == (expected or ("c", ["x.o"], True))


def test_a_path_that_only_a_commit_has_is_never_cut_from_the_list(checkout):
    [repository] = checkout.changes("""
        touch z $(seq 120); git add .; git commit -qm many; rm z
        for n in $(seq 101); do git commit -q --allow-empty -m $n; done
    """)["git"]
    many = repository["commits"][-1]
    assert (many["subject"], many["files"][-1], many["more_files"]) == ("many", "z", 20)
    assert repository["more_commits"] == 1


def test_a_commit_that_no_ref_led_to_is_new_once_one_does(checkout):
    lost = checkout.git("commit-tree -p main -m lost old^{tree}")
    [repository] = checkout.changes(f"git update-ref refs/heads/old {lost}")["git"]
    assert commits(repository) == [("lost", ["d/b"], True)]


@pytest.mark.parametrize(
    "script, listed",
    [
        ("git config core.pager x", "config"),
        ("echo >.git/hooks/pre-commit", "hooks/pre-commit"),
        ("git rev-parse main >.git/info/grafts", "info/grafts"),
        ("git rev-parse main >.git/shallow", "shallow"),
        ("echo /tmp >.git/objects/info/alternates", "objects/info/alternates"),
        ("git replace old main", "refs/replace/"),
        ("echo >.git/logs/unknown", "logs/unknown"),
        ("ln -s /etc/passwd .git/FETCH_HEAD", "FETCH_HEAD"),
        ("git update-index --assume-unchanged a", "index"),
        ("rm -f .git/objects/$(git rev-parse old:a | sed 's|..|&/|')", "objects/"),
    ],
)
def test_what_git_obeys_or_loses_is_listed_as_a_file(checkout, script, listed):
    [path] = files(checkout.changes(script))
    assert path.startswith(f".git/{listed}")


@pytest.mark.parametrize(
    "script, why",
    [
        ("echo bad | forge $(git rev-parse main:a)", "false name"),
        ("echo bad | forge $(echo later | git hash-object --stdin)", "false name"),
        ("git gc -q; chmod u+w .git/objects/pack/*; echo >>.git/objects/pack/*.pack", "damaged"),
        ("git replace old main; git pack-refs --all", "packed-refs changes refs/replace/"),
        ("printf '%040d\\n' 1 >.git/refs/heads/old", "is missing"),
        (
            "tree=$(printf '100644 blob %040d\\tx' 1 | git mktree --missing)\n"
            "git update-ref refs/heads/old $(git commit-tree -m c $tree)",
            "is missing",
        ),
        (
            "tree=$(printf '040000 tree %s\\t.git' $(git rev-parse main:d) | git mktree)\n"
            "git update-ref refs/heads/old $(git commit-tree -m c $tree)",
            'a name like ".." or ".git"',
        ),
        (
            "echo n >n; git add n; git commit -qm n\n"
            "python3 -c 'import sys; old, new = map(bytes.fromhex, sys.argv[1:])\n"
            'index = open(".git/index", "rb").read().replace(old, new)\n'
            'open(".git/index", "wb").write(index)\' $(git rev-parse main: old:)',
            "would commit other files",
        ),
    ],
)
def test_data_that_cannot_be_verified_is_all_listed_as_files(checkout, script, why):
    changes = checkout.changes(f"git branch more; {script}")
    [repository] = changes["git"]
    assert why in repository["unverified"] and not repository["refs"]
    assert ".git/logs/refs/heads/more" in files(changes)


def test_gits_caches_stay_in_the_layer(checkout):
    changes = checkout.changes("git commit-graph write --reachable; git update-server-info")
    assert not files(changes) and not changes.get("git")
    checkout.apply()
    assert not (checkout.folder / ".git/objects/info/commit-graph").exists()


def test_nested_checkouts_and_submodules_have_their_own_commits_and_ignores(host, checkout):
    origin = tree(host, {"m": "1\n", ".gitignore": "*.tmp\n"})
    git(host, origin, "init -qb main . && git add . && git commit -qm one")
    checkout.git(f"-c protocol.file.allow=always submodule -q add {origin} lib/logs")
    checkout.git(f"commit -qm module && git clone -q {origin} nested")
    changes = checkout.changes("""
        for top in lib/logs nested; do
            (cd $top; echo 2 >>m; git commit -qam inner; touch x.tmp x.o; git config a.b c)
        done
        git init -q .venv/src
    """)
    assert [(each["path"], commits(each)) for each in changes["git"]] == [
        ("/work/lib/logs", [("inner", ["m"], False)]),
        ("/work/nested", [("inner", ["m"], False)]),
    ]
    assert files(changes) == [
        *[".git/modules/lib/logs/config", "lib/logs/m", "lib/logs/x.o"],
        *["nested/.git/config", "nested/m", "nested/x.o"],
    ]


@pytest.mark.parametrize("name", [".env", "later/.env", "hard", "d/.env"])
def test_an_index_that_would_unhide_a_file_is_refused(host, checkout, name):
    for path in [".env", "d/.env"]:
        (checkout.folder / path).write_text("secret\n")
    (checkout.folder / "hard").hardlink_to(checkout.folder / ".env")
    host.own(checkout.folder)
    hide = {"hide": ["/**/.env"]}
    assert files(checkout.changes("touch new; git add new", **hide)) == ["new"]
    nest = "cd d; git init -q .;" if name == "d/.env" else ""
    empty = "100644,$(git hash-object -w /dev/null)"
    checkout.run(f"{nest} git update-index --add --cacheinfo {empty},{name.removeprefix('d/')}")
    report = checkout.send({"kind": "changes", "action": "list"}, **hide)
    assert report["status"] == "failed"
    assert f"would start to track /work/{name}, which is hidden" in report["reason"]


def random_pattern(rng):
    words = ["a", "b", "ab", "*", "*", "**", "?", "a*", "*.o", "[ab]", "[!a]*", "[a", "\\a", "#a"]
    words += ["\\#a", "a\\ ", "[[:alpha:]]", "[a-b].o", "***", "\\!a", "A"]
    body = "/".join(rng.choices(words, k=rng.choice([1, 1, 2, 2, 3, 4])))
    starts, ends = ["", "", "", "/", "!", "!", "!/"], ["", "", "", "/", "  ", "\r"]
    return rng.choice(starts) + body + rng.choice(ends)


@pytest.mark.parametrize("seed", range(3))
def test_ignored_files_are_those_that_git_ignores(checkout, seed):
    rng = random.Random(seed)
    folders = ["", "a/", "b/", "a/a/", "a/b/", "b/ab/", "a/b/a/"]
    names = ["c", "a.o", "b.o", "#a", "a ", "!a", "[a", "a", "ab"]
    paths = [f + n for f in folders for n in names if f"{f}{n}/" not in folders]
    script = []
    for top in (f"case{i}/" for i in range(30)):
        script += ["mkdir -p " + " ".join(top + folder for folder in folders)]
        script += ["touch " + shlex.join(top + path for path in paths)]
        script += ["git add -f " + shlex.quote(top + rng.choice(paths))]
        for place in [f"{top}.gitignore", f"{top}{rng.choice(folders[1:])}.gitignore"]:
            text = "\n".join(random_pattern(rng) for _ in range(rng.randint(1, 4)))
            script += [f"printf '%s\\n' {shlex.quote(text)} >{place}"]
        script += [f"echo {shlex.quote(top + random_pattern(rng))} >>.git/info/exclude"]
    changes = checkout.changes("\n".join(script))
    by_git = checkout.run("git ls-files --cached --others --exclude-standard 'case*'")
    listed = [each for each in changes["files"] if each.get("type") != "folder"]
    assert set(files({"files": listed})) - {".git/info/exclude"} == set(by_git.splitlines())
    assert changes["ignored"] > 300
