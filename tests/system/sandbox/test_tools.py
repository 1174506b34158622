"""The tool kinds `code`, `command` and `file`, and the ordinary work that has to succeed."""

import os

import pytest

from harness.jobs import KIB, mount, python, shell, stdout


def words(*argv, **more):
    return {"words": list(argv), **more}


def step(*pipeline, when="always"):
    return {"when": when, "pipeline": list(pipeline)}


def to(path, mode="write", fd=1):
    return {"fd": fd, "mode": mode, "path": path}


def file(action, path, **more):
    return {"kind": "file", "action": action, "path": path, **more}


ERRORS_TO_OUTPUT = {"fd": 2, "mode": "copy", "from": 1}
A_AND_B = {"steps": [step(words("echo", "a")), step(words("echo", "b"))]}

COMMANDS = {
    "words stay words": ([step(words("echo", "$HOME", "*", "a;b", ""))], 0, "$HOME * a;b \n"),
    "pipe": ([step(words("seq", "3"), words("tac"), words("head", "-1"))], 0, "3\n"),
    "the reader leaves first": ([step(words("yes"), words("head", "-1"))], 0, "y\n"),
    "the last of a pipeline counts": ([step(words("true"), words("false"))], 1, ""),
    "and, or": (
        [
            step(words("false")),
            step(words("echo", "and"), when="success"),
            step(words("echo", "or"), when="failure"),
        ],
        0,
        "or\n",
    ),
    "env is for one command": (
        [step(words("printenv", "A", env=["A=1=2"])), step(words("printenv", "A"))],
        1,
        "1=2\n",
    ),
    "redirects": (
        [
            step(words("echo", "old", redirects=[to("f")])),
            step(words("echo", "a", redirects=[to("f")])),
            step(words("echo", "b", redirects=[to("/work/f", "append")])),
            step(words("cat", redirects=[to("f", "read", 0)])),
        ],
        0,
        "a\nb\n",
    ),
    "redirects apply in order": (
        [step(words("sh", "-c", "echo o; echo e >&2", redirects=[ERRORS_TO_OUTPUT, to("f")]))],
        0,
        "e\n",
    ),
    "to /dev/stdout": ([step(words("echo", "a", redirects=[to("/dev/stdout")]))], 0, "a\n"),
    "a redirect that fails": ([step(words("echo", "a", redirects=[to("/usr/f")]))], 1, ""),
    "nested steps": ([step(A_AND_B, words("wc", "-l"))], 0, "2\n"),
    "cd": ([step(words("cd", "/tmp")), step(words("pwd"), when="success")], 0, "/tmp\n"),
    "no input": ([step(words("cat"))], 0, ""),
    "killed": ([step(words("sh", "-c", "kill -TERM $$"))], 143, ""),
    "not a program": ([step(words("/etc/passwd"))], 126, ""),
}

WORK = {
    "pipeline": (shell("seq 100 | awk '{s += $1} END {print s}' | sed s/50/x/"), "x50\n"),
    "process substitution": (shell("cat <(echo a) <<<b -"), "a\nb\n"),
    "opaque command": ({"kind": "command", "shell": "for i in 1 2; do echo $i; done"}, "1\n2\n"),
    "big python": (python("#" * 256 * KIB + "\nprint('é')"), "é\n"),
    "big shell": (shell("#" * 256 * KIB + "\necho end"), "end\n"),
    "empty": (python(""), ""),
    "asyncio": (
        python("""
            import asyncio
            def greet(_, writer): writer.write(b"hi\\n")
            async def main():
                server = await asyncio.start_server(greet, "localhost", 8000)
                reader, _ = await asyncio.open_connection("localhost", 8000)
                print((await reader.readline()).decode(), end="")
                await (await asyncio.create_subprocess_exec("echo", "child")).wait()
            asyncio.run(main())
        """),
        "hi\nchild\n",
    ),
    "multiprocessing": (
        python("""
            import multiprocessing
            def square(n): return n * n
            if __name__ == "__main__":
                for method in "fork", "spawn", "forkserver":
                    with multiprocessing.get_context(method).Pool(2) as pool:
                        print(sum(pool.map(square, range(4))))
        """),
        "14\n14\n14\n",
    ),
    "sqlite3": (
        python("""
            import sqlite3
            db = sqlite3.connect("a.db")
            db.executescript("pragma journal_mode=wal; create table t(n); insert into t values (7)")
            print(*db.execute("select n from t").fetchone())
        """),
        "7\n",
    ),
    "gcc": (shell("echo 'int main(){return 7;}' >a.c && cc a.c && ./a.out; echo $?"), "7\n"),
    "git": (
        shell("""
            git init -q r && cd r && echo a >f && git add f &&
            git -c user.name=job -c user.email=job@example.org commit -qm first &&
            git clone -q . /tmp/copy && git -C /tmp/copy log --format=%s
        """),
        "first\n",
    ),
    "archives": (
        shell("mkdir -p a/b && echo x >a/b/f && tar czf - a | tar xzf - -C /tmp && cp -a /tmp/a c"),
        "",
    ),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_command(executor, name):
    steps, exit_code, printed = COMMANDS[name]
    output = executor.run({"kind": "command", "steps": steps})["output"]
    assert (output["exit_code"], output["stdout"]) == (exit_code, printed), output


def test_a_missing_program_is_named(executor):
    output = executor.run({"kind": "command", "steps": [step(words("nonesuch"))]})["output"]
    assert output["exit_code"] == 127
    assert "nonesuch: command not found" in output["stderr"]


@pytest.mark.parametrize("name", WORK)
def test_ordinary_work(executor, name):
    run, printed = WORK[name]
    assert stdout(executor.run(run)) == printed


@pytest.mark.every_level
def test_a_file_is_written_read_listed_and_deleted(host, executor):
    data = host.folder(old="a longer text")

    def act(*arguments, **more):
        return stdout(executor.run(file(*arguments, **more), mounts=[mount(data, write=True)]))

    act("write", "/data/old", content="é\0\n")
    act("write", "/data/new/er/f", content="")
    act("write", "/data/two\nlines", content="")
    assert (data / "old").read_text() == "é\0\n"
    assert act("read", "/data/old") == "é\ufffd\n"  # as the filter leaves it
    assert (data / "new/er/f").stat().st_uid == host.uid
    assert act("list", "/data") == "new/\nold\ntwo\\nlines\n"
    act("delete", "/data/old")
    assert not (data / "old").exists()


@pytest.mark.parametrize(
    ("action", "path", "reason"),
    [
        ("read", "/data/missing", "no such file"),
        ("delete", "/data/missing/f", "no such file"),
        ("read", "/data/folder", "is a folder"),
        ("write", "/data", "is a folder"),
        ("delete", "/data/folder", "is a folder"),
        ("list", "/data/f", "a file stands where a folder"),
        ("write", "/data/f/g", "a file stands where a folder"),
        ("read", "/etc/passwd", "outside every mount"),
        ("read", "/database", "outside every mount"),
        ("read", "/data/../etc/passwd", "must be absolute"),
        ("write", "/data/folder/shown", "read-only"),
        ("delete", "/data/folder/shown", "read-only"),
        ("read", "/data/link", "symbolic link"),
        ("write", "/data/link", "symbolic link"),
        ("list", "/data/here", "symbolic link"),
        ("read", "/data/here/f", "symbolic link"),
        ("write", "/data/here/g", "symbolic link"),
        ("delete", "/data/here/f", "symbolic link"),
        ("read", "/data/fifo", "not a plain file"),
        ("write", "/data/fifo", "not a plain file"),
        ("list", "/data/fifo", "a file stands where a folder"),
    ],
)
def test_a_file_tool_says_why_not(host, executor, action, path, reason):
    data = host.folder(f="kept")
    (data / "folder").mkdir()
    (data / "link").symlink_to("f")
    (data / "here").symlink_to(".")
    os.mkfifo(data / "fifo")
    host.own(data)
    mounts = [mount(data / "f", "/data/folder/shown"), mount(data, write=True)]
    content = {"content": "x"} if action == "write" else {}
    report = executor.run(file(action, path, **content), mounts=mounts)
    assert report["status"] == "failed" and reason in report["reason"], report
    assert stdout(executor.run(file("read", "/data/folder/shown"), mounts=mounts)) == "kept"
