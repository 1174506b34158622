"""An executor's secrets, and the filter on what its jobs print."""

import json
import subprocess
from pathlib import Path

import pytest

from harness.jobs import action, mount, only_as, python, shell, spare_of, stdout

KEY, TOKEN = 'canary/Key+7f3a"9c é=&x', "canary-Token-51d0e8b2"
HOLDS = {"secrets": {"KEY": "key"}}


def start(host, mask=None, **listed):
    env = {"WARDEN_EXECUTOR_SECRETS": json.dumps(listed), "THE_KEY": KEY}
    return host.start(env | ({"WARDEN_EXECUTOR_MASK": json.dumps(mask)} if mask else {}))


@pytest.fixture(scope="module")
def vault(host):
    return host.folder(token=TOKEN + "\n")


@pytest.fixture(scope="module")
def executor(host, vault):
    key, token = {"env": "THE_KEY", "hand_to_jobs": True}, {"file": str(vault / "token")}
    return start(host, [r"EMP-\d{6}"], key=key, token=token)


def refusal(report):
    assert report["status"] == "failed" and "output" not in report, report
    return report["reason"]


def test_a_job_holds_only_what_it_is_handed(executor):
    job = python("import os; print([v[::-1] for v in os.environ.values() if 'canary' in v])")
    assert stdout(executor.run(job, **HOLDS)) == f"{[KEY[::-1]]}\n"
    assert stdout(executor.run(job)) == "[]\n"
    assert "hand_to_jobs: true" in refusal(executor.run(job, secrets={"T": "token"}))
    assert 'no secret "other"' in refusal(executor.run(job, secrets={"T": "other"}))
    assert "sandbox.secrets" in refusal(executor.run(job, secrets={"A=B": "key"}))


def test_waiting_sandboxes_hold_no_secret(executor):
    stdout(executor.run(shell("true"), **HOLDS))
    waiting = spare_of(executor.pid)
    for pid in waiting:
        try:
            assert b"canary" not in Path(f"/proc/{pid}/environ").read_bytes()
        except PermissionError:
            assert pid != waiting[0]


@only_as("ordinary")
def test_the_executor_is_closed_to_its_own_user(host, executor):
    stdout(executor.run(shell("true")))
    user = {"user": host.uid, "group": host.uid} if host.switch else {}
    for pid, code in [("self", 0), (executor.pid, 1)]:
        read = subprocess.run(["cat", f"/proc/{pid}/environ"], capture_output=True, **user)
        assert read.returncode == code


def test_a_mount_may_not_hold_a_secrets_file(host, executor, vault):
    for shown in (vault, vault / "token", host.home):
        assert '"token"' in refusal(executor.run(shell("true"), mounts=[mount(shown)]))
    stdout(executor.run(shell("true"), mounts=[mount(host.folder())]))


def test_a_secret_that_jobs_may_hold_is_still_not_theirs_to_change(host):
    folder, links = host.folder(a=TOKEN), host.folder()
    (links / "a").symlink_to(folder / "a")
    executor = start(host, key={"file": str(links / "a"), "hand_to_jobs": True})
    for shown in (folder, links):
        stdout(executor.run(shell("true"), mounts=[mount(shown)]))
        assert '"key"' in refusal(executor.run(shell("true"), mounts=[mount(shown, write=True)]))


@pytest.mark.parametrize(
    "setting", ["executor.key", "signing_key", "tls.key", "executor.workspaces"]
)
def test_no_mount_or_input_holds_a_key_or_a_workspace(host, setting):
    folder = host.folder(other="text")
    ours = folder / "ours"
    shown = [folder, ours]
    if setting == "executor.workspaces":
        shown.append(ours / "worker")
        shown[-1].mkdir(parents=True)
    else:
        ours.write_text("a key")
    host.own(folder)
    executor = host.start({"WARDEN_" + setting.upper().replace(".", "_"): ours})

    def reports(path):
        yield executor.run(shell("true"), mounts=[mount(path)])
        yield executor.run(shell("true"), inputs=[{"name": "in", "host": str(path)}])

    for path in shown:
        assert [f'"{setting}"' in refusal(report) for report in reports(path)] == [True, True]
    assert [stdout(report) for report in reports(folder / "other")] == ["", ""]


def test_a_secret_that_every_job_could_read_is_found_at_the_start(host):
    executor = start(host, bad={"file": "/usr/lib/os-release"})
    executor.popen.communicate()
    assert executor.popen.returncode == 2
    assert '/usr would give a job the file of the secret "bad"' in executor.log_path.read_text()


def test_what_real_programs_make_of_a_secret_is_masked(executor):
    script = r"""
        show() { printf %s "$KEY"; }
        show; echo; show >&2
        show | base64 -w 8
        show | basenc --base64url; show | basenc --base16
        show | od -An -v -tx1 | cut -c2-
        show | grep --color=always Key
        python3 -c 'if 1:
            import json, os, urllib.parse as url
            key = os.environ["KEY"]
            print(json.dumps(key), url.quote(key), url.quote_plus(key), key.encode())'
    """
    report = executor.run(shell(script), **HOLDS)
    assert stdout(report) == "[masked]\n" * 6 + "\"[masked]\" [masked] [masked] b'[masked]'\n"
    assert report["output"]["stderr"] == "[masked]"
    assert report["output"]["masked"] == 11
    assert "masked" not in executor.run(shell("echo plain"))["output"]


def test_reasons_and_files_are_filtered_too(host, executor):
    read = {"kind": "file", "action": "read", "path": f"/data/{TOKEN}"}
    reason = executor.run(read, mounts=[mount(host.folder())])["reason"]
    assert "/data/[masked]" in reason
    assert "/[masked]" in refusal(executor.run(shell("true"), mounts=[mount(f"/{TOKEN}")]))
    read["path"] = "/data/a"
    assert stdout(executor.run(read, mounts=[mount(host.folder(a=TOKEN))])) == "[masked]"


def test_long_output_is_filtered_before_it_is_cut(executor):
    output = executor.run(shell('yes "$KEY" | head -n 50000; echo end'), output=200, **HOLDS)
    output = output["output"]
    head, note, tail = output["stdout"].partition(
        f"\n[... {output['cut']['stdout']} bytes cut ...]\n"
    )
    assert note and head.startswith("[masked]\n") and tail.endswith("[masked]\nend\n")
    assert len(head) + output["cut"]["stdout"] + len(tail) == 50000 * len("[masked]\n") + 4
    assert output["masked"] == 50000


def test_endless_output_that_the_filter_drops_still_ends(executor):
    report = executor.run(shell(r"""yes "$(printf '\033[0m')" | tr -d '\n'"""))
    assert (report["output"]["limit"], report["output"]["stdout"]) == ("output", "")


def test_patterns_of_the_executor_and_of_the_tool(executor):
    job = shell("echo EMP-123456 pin=4711; echo next")
    assert stdout(executor.run(job)) == "[masked] pin=4711\nnext\n"
    executor.send_line(json.dumps(action(job) | {"mask": [r"pin=\K.*"]}))
    assert stdout(executor.report()) == "[masked] pin=[masked]\nnext\n"
    executor.send_line(json.dumps(action(job) | {"mask": ["("]}))
    assert "bad regular expression" in refusal(executor.report())


def test_a_bad_pattern_is_found_at_the_start(host):
    executor = start(host, ["("])
    executor.popen.communicate()
    assert executor.popen.returncode == 2
    assert "executor.mask" in executor.log_path.read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("\n", "is empty"),
        ("tiny k3y\n", "fewer than 8"),
        ("canary\0canary", "NUL"),
        ("canary" * 3000, "16384"),
    ],
    ids=["missing", "empty", "short", "NUL", "long"],
)
def test_a_bad_secret_is_found_at_the_start(host, content, cause):
    folder = host.folder(**({} if content is None else {"a": content}))
    executor = start(host, key={"env": "THE_KEY"}, bad={"file": str(folder / "a")})
    executor.popen.communicate()
    log = executor.log_path.read_text()
    assert executor.popen.returncode == 2
    assert 'the secret "bad"' in log and cause in log
    assert "canary" not in log and "k3y" not in log


def test_each_job_reads_the_file_anew_and_none_runs_without_it(host):
    file = host.folder(a="\ufefffirst-value\r\n") / "a"
    executor = start(host, key={"file": str(file), "hand_to_jobs": True})
    job = shell("echo ${#KEY} first-value, the-second-value")
    assert stdout(executor.run(job, **HOLDS)) == "11 [masked], the-second-value\n"
    file.write_text("the-second-value")
    assert stdout(executor.run(job, **HOLDS)) == "16 first-value, [masked]\n"
    file.unlink()
    assert 'the secret "key"' in refusal(executor.run(job))
