"""Inputs go into /work and outputs come out of it, whatever lies on either side."""

import base64
import os

import pytest

from harness.jobs import KIB, MIB, mount, python, shell, stdout


def text(name, content):
    return {"name": name, "text": content}


def copy(name, host):
    return {"name": name, "host": str(host)}


def refusal(report):
    assert report["status"] == "failed" and "output" not in report, report
    return report["reason"]


def outputs(executor, script, *names):
    report = executor.run(shell(script), outputs=names)
    stdout(report)
    return report["output"]["files"]


def test_inputs_are_the_job_s_own_copies(host, executor):
    source = host.folder(a="from the host\n", run="#!/bin/sh\necho ran\n")
    (source / "run").chmod(0o4555)
    (source / "deep" / "empty").mkdir(parents=True)
    host.own(source / "deep")
    inputs = [
        copy("src", source),
        copy("one", source / "a"),
        text("src/deep/é.txt", "é\n"),
        text("nothing", ""),
    ]
    script = """
        cat src/a one src/deep/é.txt nothing; src/run; stat -c '%u %a' src/run; ls src/deep
        echo changed >src/a && rm -r src/deep one
    """
    assert stdout(executor.run(shell(script), inputs=inputs)) == (
        "from the host\nfrom the host\né\nran\n1000 755\nempty\né.txt\n"
    )
    assert (source / "a").read_text() == "from the host\n"
    assert stdout(executor.run(shell("ls -A"))) == ""


def test_no_link_in_a_host_folder_is_followed_and_no_fifo_opened(host, executor):
    source, hidden = host.folder(plain="shown"), host.folder(canary="secret")
    (source / "file").symlink_to(hidden / "canary")
    (source / "folder").symlink_to(hidden)
    os.mkfifo(source / "fifo")
    script = "ls in; cat in/plain in/file in/folder/canary 2>&-; echo; readlink in/folder"
    assert stdout(executor.run(shell(script), inputs=[copy("in", source)])) == (
        f"file\nfolder\nplain\nshown\n{hidden}\n"
    )
    for name, why in ("fifo", "neither a folder nor"), ("file", "symbolic link"), ("no", "No such"):
        assert why in refusal(executor.run(shell("true"), inputs=[copy("in", source / name)]))


def test_inputs_come_only_from_where_mounts_may(host):
    listed, other = host.folder(f="listed"), host.folder(f="secret")
    (listed / "out").symlink_to(other)
    executor = host.start(
        env={
            "WARDEN_EXECUTOR_TRUST_RULES": "false",
            "WARDEN_EXECUTOR_ACCEPT_MISSING": "cgroups",
            "WARDEN_EXECUTOR_MOUNTS": str(listed),
        }
    )
    assert stdout(executor.run(shell("cat f"), inputs=[copy("f", listed / "f")])) == "listed"
    for path in other / "f", listed / "out" / "f", listed / ".." / other.name:
        assert "executor.mounts" in refusal(executor.run(shell("true"), inputs=[copy("f", path)]))


def test_the_file_of_a_secret_is_no_input(host):
    keys = host.folder(key="a-canary-of-some-length", plain="shown")
    executor = host.start(env={"WARDEN_EXECUTOR_SECRETS": f"{{api: {{file: {keys}/key}}}}"})
    assert stdout(executor.run(shell("cat f"), inputs=[copy("f", keys / "plain")])) == "shown"
    for path in keys, keys / "key":
        assert "secret" in refusal(executor.run(shell("true"), inputs=[copy("f", path)]))


@pytest.mark.parametrize(
    ("size", "grant", "why"),
    [
        (1 << 40, {}, "`disk`"),
        (MIB + 1, {"disk": MIB}, "`disk`"),
        (9 * MIB, {"memory": 8 * MIB}, "`memory`"),
    ],
)
def test_inputs_have_to_fit(host, executor, size, grant, why):
    source = host.folder(f="")
    job = {"inputs": [copy("in", source)], **grant}
    os.truncate(source / "f", MIB)
    assert stdout(executor.run(shell("wc -c <in/f"), **job)) == f"{MIB}\n"
    os.truncate(source / "f", size)
    assert why in refusal(executor.run(shell("true"), **job))


@pytest.mark.parametrize(
    "grant",
    [
        *({"inputs": [text(name, "")]} for name in ("", "/etc/f", "../tmp/f", "a/../b", "a\0b")),
        *({"outputs": [name]} for name in ("", "/etc/passwd", "../tmp/f", "a" * 256, 1)),
        {"inputs": [{"name": "f"}]},
        {"inputs": [{"name": "f", "text": "", "mode": 4755}]},
        {"inputs": [copy("f", "relative")]},
        {"outputs": ["a", "a"]},
        {"outputs": [str(n) for n in range(33)]},
        {"outputs": ["a"], "mounts": [mount("/usr", "/work/usr")]},
        {"workspace": True},
        {"workspace": {"expires_ms": 1000}, "session": "../other"},
        {"workspace": {"expires_ms": 1000}, "agent": ".."},
    ],
)
def test_a_malformed_action_is_refused(executor, grant):
    refusal(executor.run(shell("true"), **grant))


def test_outputs_come_back_as_text_or_base64(executor):
    script = r"mkdir o; echo é >o/a; printf '\x89PNG\0' >b; : >c; echo d >d; chmod 0 d; echo no >e"
    assert outputs(executor, script, "o/a", "b", "c", "d", "gone", "c/gone") == {
        "o/a": {"size": 3, "text": "é\n"},
        "b": {"size": 5, "base64": base64.b64encode(b"\x89PNG\0").decode()},
        "c": {"size": 0, "text": ""},
        "d": {"size": 2, "text": "d\n"},
        "gone": {"problem": "missing"},
        "c/gone": {"problem": "missing"},
    }


def test_a_job_that_failed_has_outputs_too(executor):
    report = executor.run(shell("echo so far >log; yes"), outputs=["log"])
    assert report["output"]["limit"] == "output"
    assert report["output"]["files"]["log"]["text"] == "so far\n"


def test_only_plain_files_are_outputs(host, executor):
    hidden = host.folder(canary="secret")
    script = f"""
        echo shown >plain; ln -s plain near; ln -s {hidden}/canary far; ln -s {hidden} through
        ln -s /dev/zero device; mkfifo fifo; mkdir folder; truncate -s 1T sparse
    """
    odd = ["near", "far", "through/canary", "device", "fifo", "folder"]
    assert outputs(executor, script, *odd, "sparse", "plain") == {
        **{name: {"problem": "not_a_file"} for name in odd},
        "sparse": {"size": 1 << 40, "problem": "too_large"},
        "plain": {"size": 6, "text": "shown\n"},
    }


def test_outputs_are_filtered(host):
    canary = "canary-4f1d9c0b7e2a"
    executor = host.start(env={"KEY": canary, "WARDEN_EXECUTOR_SECRETS": "{api: {env: KEY}}"})
    script = rf"""
        printf 'a {canary} \e[31mb' >text; printf {canary} | base64 >encoded
        printf '\0{canary}\xff' >bytes; printf '\0other\xff' >clean
    """
    report = executor.run(shell(script), outputs=["text", "encoded", "bytes", "clean"])
    files = report["output"]["files"]
    assert files["text"]["text"] == "a [masked] b" and "[masked]" in files["encoded"]["text"]
    assert files["bytes"] == {"size": len(canary) + 2, "problem": "withheld"}
    assert base64.b64decode(files["clean"]["base64"]) == b"\0other\xff"
    assert report["output"]["masked"] == 3


def test_outputs_share_one_cap(executor):
    script = "yes | head -c 200K >a; cp a b; head -c 184K /dev/zero >c; echo >d"
    files = outputs(executor, script, *"abcd")
    assert [file.get("problem") for file in files.values()] == [
        None,
        "too_large",
        None,
        "too_large",
    ]
    assert len(base64.b64decode(files["c"]["base64"])) == 184 * KIB


@pytest.mark.parametrize("filling", ["b'\\xff'", "b'\"'", "'\\u00ad'.encode()"])
def test_any_outputs_make_a_report_that_fits(executor, filling):
    names = [f"{n:02}" + "\x01" * 253 for n in range(32)]
    source = f"""
        import os
        for name in {names!r}:
            open(name, "wb").write(({filling} * 16384)[:16384])
        for fd in 1, 2:
            open(fd, "wb").write(b"\\xff" * (1 << 20))
    """
    report = executor.run(python(source), outputs=names, output=MIB)
    files = report["output"]["files"]
    assert stdout(report) and list(files) == names
    assert "problem" not in files[names[0]] and files[names[-1]]["problem"] == "too_large"
