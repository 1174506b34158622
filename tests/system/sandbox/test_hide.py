"""`hide`: no job of the tool reads a matching file of its mounts, under any name."""

import os
from pathlib import Path

import pytest

from harness.checkouts import git, staged, tree
from harness.jobs import mount, only_as, shell, stdout

HIDE = ["/**/.env", "/**/.env.*", "/**/.ssh/**", "/**/.aws/credentials", "/work/conf/*.key"]
# Prints each distinct line of every file that can be read, through links too.
READ_ALL = "find -L . -name .git -prune -o -type f -print0 2>&- | xargs -0r cat 2>&- | sort -u"
USES = {
    "staged": staged,
    "read-only": lambda folder: mount(folder, "/work"),
    "writable": lambda folder: mount(folder, "/work", write=True),
}


@pytest.fixture(scope="module")
def executor(host):
    return host.start(env={"WARDEN_EXECUTOR_WORKSPACES": str(host.folder())})


def run(executor, folder, use, script=READ_ALL, hide=HIDE):
    grant = {"mounts": [USES[use](folder)]} | ({"hide": hide} if hide else {})
    if use == "staged":
        grant["layer"] = {"expires_ms": 600_000}
    return executor.run(shell(script), **grant)


def read(*args, **options):
    return stdout(run(*args, **options)).split()


def with_other_names(host):
    secrets = [".env", "a/b/.env.local", ".ssh/deep/id", "conf/x.key", "odd\udcff/.env"]
    secrets += ["linked/near", "linked/host", "linked/job", "keys/id", "cloud/credentials"]
    files = {name: f"secret{i}\n" for i, name in enumerate(secrets)}
    folder = tree(host, files | {"a/b/c": "open1\n", "x.key": "open2\n", "cloud/x": "open3\n"})
    os.link(folder / ".env", folder / "a/hard")
    os.link(folder / "linked/near", folder / "hard")
    links = {"way": "linked", ".env.near": "way/near", ".env.host": folder / "linked/host"}
    links |= {".env.job": "/work/linked/job", "a/.ssh": "../keys", ".aws": "cloud"}
    for name, target in (links | {"plain": ".env", ".env.loop": ".env.loop"}).items():
        (folder / name).symlink_to(target)
    host.own(folder)
    return folder


@pytest.mark.parametrize("use", USES)
def test_no_name_of_a_hidden_file_can_be_read(host, executor, use):
    folder = with_other_names(host)
    assert read(executor, folder, use) == ["open1", "open2", "open3"]
    assert len(read(executor, folder, use, hide=None)) == 13


@pytest.mark.parametrize("use", ["staged", "writable"])
def test_renaming_in_one_job_shows_nothing_to_the_next(host, executor, use):
    folder = with_other_names(host)
    script = f"""
        for name in .env .env.* .ssh conf/x.key conf a/.ssh a/b a way linked .aws cloud keys; do
            chmod u+r $name; touch -c $name; ln $name ln$((++i)); mv $name mv$i
        done 2>&-
        {READ_ALL}
    """
    assert read(executor, folder, use, script) == ["open1", "open2", "open3"]
    assert read(executor, folder, use) == ["open1", "open2", "open3"]
    assert (folder / "conf/x.key").read_text() == "secret3\n"


@pytest.mark.every_level
@pytest.mark.parametrize("use", ["writable", "staged"])
def test_every_level_hides(host, executor, use):
    folder = tree(host, {"conf/x.key": "secret\n", "conf/a": "open\n"})
    move = "import os; os.rename('conf/a', 'a'); os.rename('conf', 'b')"
    assert read(executor, folder, use, f'python3 -c "{move}" 2>&-; ls a; {READ_ALL}') == [
        "a",
        "open",
    ]
    assert read(executor, folder, use) == ["open"]


@pytest.mark.parametrize("use", USES)
def test_an_exception_weakens_only_the_glob_before_it(host, executor, use):
    hide = ["/**/.ssh", "/**/*.pem", "!/**/cacert.pem", "/**/.env", "!/**/.env/lib"]
    secrets = ["key.pem", "a/.env", ".env/production", ".env/lib/server.pem", ".ssh/cacert.pem"]
    files = {name: f"secret{i}\n" for i, name in enumerate(secrets)}
    folder = tree(host, files | {".env/lib/certifi/cacert.pem": "open1\n", ".env/lib/a": "open2\n"})
    os.link(folder / "key.pem", folder / "a/cacert.pem")
    (folder / "cacert.pem").symlink_to("key.pem")
    host.own(folder)
    assert read(executor, folder, use, hide=hide) == ["open1", "open2"]
    assert read(executor, folder, use, hide=[*hide, "/**/*.pem"]) == ["open2"]


def test_a_file_is_hidden_in_every_mount_and_input_that_has_it(host, executor):
    folder = tree(host, {"conf/x.key": "secret\n", "conf/a": "open\n", "sub/.env": "secret\n"})
    mounts = [mount(folder, "/work"), mount(folder / "conf", "/data/conf")]
    mounts += [mount(folder / "conf/x.key", "/data/one"), mount(folder / "sub/.env", "/data/two")]
    assert (
        stdout(executor.run(shell(f"cd /data; {READ_ALL}"), mounts=mounts, hide=HIDE)) == "open\n"
    )

    inputs = [{"name": name, "host": str(folder / name)} for name in ("conf", "sub")]
    listing = executor.run(shell("find . -type f"), inputs=inputs, hide=HIDE)
    assert stdout(listing) == "./conf/a\n"
    alone = [{"name": "in", "host": str(folder / "sub/.env")}]
    assert "is hidden" in executor.run(shell("cat in"), inputs=alone, hide=HIDE)["reason"]
    assert stdout(executor.run(shell("cat in"), inputs=alone)) == "secret\n"


def test_in_a_staged_mount_they_are_absent_and_the_sessions_own_files_are_not(host, executor):
    files = {"a/.env": "secret\n", "gone/.env": "secret\n", "file/.env": "", ".ssh/id": "secret\n"}
    folder = tree(host, files)
    (folder / "a").chmod(0o750)
    os.utime(folder / "a", (5, 5))
    look = "find . -mindepth 1 | sort; stat -c '%a %Y' a"
    assert read(executor, folder, "staged", look) == ["./a", "./file", "./gone", "750", "5"]
    change = "rmdir gone file; echo mine1 >file; mkdir .ssh; echo mine2 >.ssh/b; echo mine3 >.env"
    read(executor, folder, "staged", change)
    after = read(executor, folder, "staged", f"ls -A; {READ_ALL}")
    assert after == [".env", ".ssh", "a", "file", "mine1", "mine2", "mine3"]


def test_a_copy_that_another_tool_left_in_the_layer_is_hidden_too(host, executor):
    folder = tree(host, {".env": "secret\n"})
    assert read(executor, folder, "staged", "echo more >>.env; cat .env", None) == [
        "secret",
        "more",
    ]
    assert read(executor, folder, "staged") == []


@pytest.mark.parametrize("use", USES)
def test_what_changes_between_two_jobs_is_seen_by_the_second(host, executor, use):
    folder = tree(host, {"a/b/c": "open\n", "plain/x.key": "key\n"})
    outside = tree(host, {"d/.env": "secret1\n"})
    assert read(executor, folder, use) == ["key", "open"]

    def flood():
        for i in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 2 + 1):
            os.rename(folder / "a/b" / "cd"[i % 2], folder / "a/b" / "dc"[i % 2])
        (folder / "a/.env.late").write_text("secret2\n")

    def replace():
        folder.rename(folder.with_suffix(".old"))
        tree(host, {"c": "open\n", ".env": "secret3\n"}).rename(folder)

    for change in [
        lambda: (folder / "plain").rename(folder / "conf"),
        lambda: (folder / "a/b/.env").write_text("secret4\n"),
        lambda: outside.rename(folder / "a/new"),
        lambda: (folder / "a/new/d/.env.2").write_text("secret5\n"),
        lambda: os.link(folder / "a/b/.env", folder / "hard"),
        lambda: os.link(folder / "a/b/.env", folder / "a/new/hard"),
        flood,
        replace,
    ]:
        change()
        assert read(executor, folder, use) == ["open"]
    (folder / ".env").rename(folder / "public")
    assert read(executor, folder, use) == ["open", "secret3"]


def test_without_inotify_each_job_walks_the_folder(host):
    executor = host.start(without="inotify_add_watch")
    folder = tree(host, {"a/c": "open\n"})
    assert read(executor, folder, "read-only") == ["open"]
    (folder / "a/.env").write_text("secret\n")
    assert read(executor, folder, "read-only") == ["open"]


@only_as("ordinary")
def test_a_folder_that_cannot_be_searched_refuses_the_job(host, executor):
    folder = tree(host, {"shut/.env": "secret\n"})
    assert read(executor, folder, "writable", "chmod 100 shut") == []
    report = run(executor, folder, "writable", "cat shut/.env")
    assert report["status"] == "failed" and "cannot list shut" in report["reason"]
    (folder / "shut").chmod(0o700)
    assert read(executor, folder, "writable") == []


@pytest.mark.parametrize("version", [2, 4])
def test_what_git_tracks_is_shown_but_no_job_can_make_it_so(host, executor, version):
    files = {".env.example": "tracked1\n", "in/.env": "tracked2\n", ".ssh/config": "tracked3\n"}
    folder = tree(host, files | {".env": "secret1\n", ".ssh/id": "secret2\n"})
    git(host, folder / "in", "init -q . && git add .env")
    git(host, folder, "init -q . && git add .env.example .ssh/config")
    git(host, folder, f"update-index --index-version {version}")
    for use in USES:
        assert read(executor, folder, use) == ["tracked1", "tracked2", "tracked3"]

    (folder / ".env.example").write_text("edited\n")
    assert read(executor, folder, "staged") == ["edited", "tracked2", "tracked3"]
    track = "git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),.env"
    for use in ["staged", "writable"]:
        assert read(executor, folder, use, f"{track}; git ls-files .env") == [".env"]
        assert "secret1" not in read(executor, folder, use)
    assert read(executor, folder, "read-only") == ["tracked2", "tracked3"]
