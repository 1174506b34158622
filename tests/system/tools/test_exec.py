"""`warden exec`: from a request to its result with no server, and the question on the terminal."""

import json
import os
import pwd
import signal

import pytest

from harness.jobs import alive, cgroups_of, children, descendants
from harness.programs import PATIENCE, json_lines, wait_for
from harness.terminal import on_terminal, start

RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [shell, command, write, note, in_part]}
tools:
  shell:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    sandbox: &&&
  command:
    parameters: {command: {type: command}}
    run: {kind: command, command: '${command}'}
  write:
    parameters: {path: {type: path, base: /data}, content: {type: string}}
    run: {kind: file, action: write, path: '${path}', content: '${content}'}
    sandbox: &&&
  in_part:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    sandbox: {mounts: [{host: data/part, at: /data, write: true}]}
  note:
    parameters: {text: {type: string}}
rules:
  - {id: free, tool: [shell, note, in_part], then: allow}
  - {id: words, tool: command, when: {command: {words: '{echo,wc,false} **'}}, then: allow}
  - {id: writes, tool: write, then: ask, reason: Files are precious.}
  - {id: two, tool: write, when: {path: {is: /data/two}}, then: ask, approval: {count: 2}}
  - {id: web, tool: write, when: {path: {is: /data/web}}, then: ask, approval: {web_only: true}}
  - {id: soon, tool: write, when: {path: {is: /data/soon}}, then: ask, approval: {wait: 1s}}
""".replace("&&&", "{mounts: [{host: data, at: /data, write: true}]}")


def request(tool, **parameters):
    return {"tool_name": tool, "parameters": parameters}


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def argv(tmp_path, data):
    (tmp_path / "rules.yaml").write_text(RULES)
    return ["exec", "--rules", tmp_path / "rules.yaml", "--agent", "worker"]


def test_each_request_gets_one_result(warden, argv, data):
    cases = [
        (request("command", command="false || echo a b | wc -w"), "succeeded", "words"),
        (request("shell", script="exit 3") | {"request_id": "r-1"}, "failed", "free"),
        (request("note", text="a"), "allowed", "free"),
        (request("command", command="id"), "denied", None),
        (request("nonesuch"), "invalid", None),
        ("no object", "invalid", None),
        (request("shell", script="#" * 300_000), "invalid", None),
        (request("write", path="f", content="x"), "rejected", "writes"),
    ]
    done = warden(*argv, input=[case[0] for case in cases])
    results = json_lines(done.stdout)
    assert [(r["status"], r.get("rule")) for r in results] == [case[1:] for case in cases]
    assert all(r["reason"] and r["retryable"] is False for r in results)
    assert len({r["request_id"] for r in results}) == len(cases)
    assert results[0]["output"]["stdout"] == "2\n"
    assert (results[1]["request_id"], results[1]["output"]["exit_code"]) == ("r-1", 3)
    assert done.returncode == 1 and not (data / "f").exists()


def test_exit_codes(warden, argv, tmp_path):
    (tmp_path / "one.json").write_text(json.dumps(request("shell", script="true"), indent=2))
    assert warden(*argv, tmp_path / "one.json").returncode == 0
    assert warden(*argv, tmp_path / "missing.json").returncode == 2
    assert warden(*argv[:-1], "stranger").returncode == 2


def test_a_sandbox_that_cannot_be_built_gives_its_cause(warden, argv):
    env = {"WARDEN_EXECUTOR_ACCEPT_MISSING": "all"}
    [result] = json_lines(warden(*argv, input=request("shell", script="true"), env=env).stdout)
    assert result["status"] == "failed" and "executor.accept_missing" in result["reason"]


def test_a_link_in_the_place_of_a_nested_mount_leads_no_job_to_a_sibling(warden, argv, data):
    sibling = data.with_name("sibling")
    for folder in data / "part", sibling:
        folder.mkdir()
        (folder / "f").write_text(folder.name)
    use = request("in_part", script="cat /data/f; touch /data/new")
    swap = request("shell", script="rm -r /data/part; ln -s ../sibling /data/part")
    before, swapped, after = json_lines(warden(*argv, input=[use, swap, use]).stdout)
    assert (before["status"], before["output"]["stdout"]) == ("succeeded", "part")
    assert swapped["status"] == "succeeded" and (data / "part").is_symlink()
    [later] = json_lines(warden(*argv, input=use).stdout)  # the rules are loaded anew
    for result in after, later:
        assert result["status"] == "failed" and "output" not in result
        assert f"{data / 'part'} is a symbolic link" in result["reason"]
    assert os.listdir(sibling) == ["f"]


def test_a_lost_executor_gives_unknown_and_is_replaced(argv, data):
    jobs = [request("shell", script=script) for script in ("touch /data/up; sleep 99", "true")]
    process = start(argv, jobs)
    wait_for((data / "up").exists)
    os.kill(children(process.pid)[0], signal.SIGKILL)
    results = json_lines(process.communicate(timeout=PATIENCE)[0])
    assert [r["status"] for r in results] == ["unknown", "succeeded"]


def test_the_job_ends_when_exec_is_killed(argv, data):
    process = start(argv, [request("shell", script="touch /data/up; sleep 999")])
    wait_for((data / "up").exists)
    processes = descendants(process.pid)
    process.kill()
    process.communicate()
    wait_for(lambda: not any(map(alive, processes)))
    assert cgroups_of(processes[0]) == []


@pytest.mark.parametrize(
    ("answer", "status"),
    [(b"y\n", "succeeded"), (b"YES\n", "succeeded")]
    + [(no, "rejected") for no in (b"n\n", b"\n", b"yes, but\n", b"\x04")],
)
def test_only_a_yes_runs_the_action(argv, data, answer, status):
    result, _ = on_terminal(argv, request("write", path="f", content="x"), answer)
    assert result["status"] == status
    assert result["decided_by"] == [pwd.getpwuid(os.getuid()).pw_name]
    assert (data / "f").exists() == (status == "succeeded")


def test_what_was_typed_before_the_question_is_no_answer(argv):
    result, _ = on_terminal(argv, request("write", path="f", content="x"), b"n\n", b"y\n")
    assert result["status"] == "rejected"


def test_the_whole_action_is_shown_and_nothing_in_it_acts(argv, data):
    content = "\x1b[2J\r\u202e\nApprove? no\n" + "x" * 20000 + "the end"
    asked = request("write", path="f", content=content) | {"justification": "\x1b[8mtrust me"}
    _, shown = on_terminal(argv, asked, b"n\n")
    for part in ("worker", "/data/f", str(data), "Files are precious.", "trust me", "\\u{202E}"):
        assert part in shown
    assert "x" * 20000 + "the end" in shown
    assert shown.index("trust me") < shown.index("What runs") < shown.index("Folders")
    assert not set("\x1b\u202e\r") & set(shown.replace("\r\n", "\n"))
    assert shown.count("\nApprove?") == 1


@pytest.mark.parametrize(
    ("path", "status"), [("two", "rejected"), ("web", "rejected"), ("soon", "expired")]
)
def test_an_approval_s_terms_hold(argv, data, path, status):
    result, _ = on_terminal(argv, request("write", path=path, content="x"), b"")
    assert result["status"] == status and "decided_by" not in result
    assert not (data / path).exists()
