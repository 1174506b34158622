"""`warden submit`, with both kinds of identity."""

import json
import subprocess

import pytest

from harness import BIN, free_port, json_lines
from harness.programs import environment
from harness.work import RULES


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, wardens=0, executors=0)
    signer = {"key": s.key("signer")[1], "tools": ["note"]}
    s.write_rules(RULES | {"agents": RULES["agents"] | {"signer": signer}})
    s.start_warden()
    s.add_user("approver1")
    s.start_executor()
    return s


def note(text="x", **fields):
    return {"tool_name": "note", "parameters": {"text": text}} | fields


def submit(s, requests, *flags, agent="worker", **options):
    return s.run("submit", "--agent", agent, *flags, input=requests, check=False, **options)


def outcome(done):
    return done.returncode, sorted(result["status"] for result in json_lines(done.stdout))


def test_it_prints_the_ids_that_the_results_carry(s):
    done = submit(s, json.dumps(note(request_id="mine")) + f"\n\n{json.dumps(note())}\nnonsense")
    ids = done.stdout.split()
    assert (done.returncode, ids[0]) == (0, "mine")
    assert [s.result("worker", id)["status"] for id in ids] == ["allowed", "allowed", "invalid"]


def test_waiting_misses_no_answer_and_prints_none_of_another(s):
    s.result("worker", s.ask("worker", "banned", {}))
    job = {"tool_name": "shell", "parameters": {"script": "echo hello"}}
    done = submit(s, [job] + [note()] * 600, "--wait")
    assert outcome(done) == (0, ["allowed"] * 600 + ["succeeded"])
    assert '"stdout":"hello\\n"' in done.stdout


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (b'{"tool_name": "banned", "parameters": {}}', "denied"),
        (b'{"tool_name": "shell", "parameters": {"script": "exit 3"}}', "failed"),
        (b'{"request_id": "no-tool"}', "invalid"),
        (b"\xff\x00", "invalid"),
        (json.dumps(note("x" * 300_000)).encode(), "invalid"),
    ],
    ids=["denied", "failed", "malformed", "binary", "too-large"],
)
def test_one_refusal_fails_the_command(s, line, status):
    done = submit(s, line + b"\n" + json.dumps(note()).encode(), "--wait")
    done.stdout = done.stdout.decode()
    assert outcome(done) == (1, sorted(["allowed", status]))


def test_a_line_too_large_for_kafka_is_named_and_the_rest_are_sent(s):
    done = submit(s, [note("x" * 2_000_000), note()], "--wait")
    assert outcome(done) == (1, ["allowed"])
    assert "request 1 was not sent" in done.stderr


def test_each_use_of_an_id_gets_its_answer(s):
    job = {"request_id": "twice", "tool_name": "shell", "parameters": {"script": "true"}}
    done = submit(s, [job, job, note(request_id="twice")], "--wait")
    assert outcome(done) == (1, ["invalid", "succeeded", "succeeded"])
    assert json_lines(done.stdout)[2]["about"] == "twice"


def test_one_request_may_spread_over_lines(s, tmp_path):
    text = json.dumps(note(), indent=2)
    (tmp_path / "request.json").write_text(text)
    assert outcome(submit(s, text, "--wait")) == (0, ["allowed"])
    assert outcome(submit(s, "", "--wait", tmp_path / "request.json")) == (0, ["allowed"])


def test_a_key_signs_and_fills_in_only_what_is_missing(s):
    old = note(request_id="old", issued_at="2020-01-01T00:00:00Z")
    requests = [note(), note(request_id=None), note(request_id="kept"), old, [1]]
    done = submit(s, requests, "--wait", "--key", s.key("signer")[0], agent="signer")
    assert outcome(done) == (1, ["allowed"] * 3 + ["invalid"] * 2)
    statuses = {result["request_id"]: result["status"] for result in json_lines(done.stdout)}
    assert (statuses["kept"], statuses["old"]) == ("allowed", "invalid")


def test_a_wrong_key_gets_no_answer(s):
    flags = "--wait", "--timeout", "1s", "--key", s.key("stranger")[0]
    done = submit(s, note(), *flags, agent="signer")
    assert outcome(done) == (1, [])
    assert "1 request has no final result" in done.stderr


def test_results_come_while_the_input_is_still_open(s):
    argv = [BIN / "warden", "submit", "--agent", "other", "--wait", "--timeout", "90s"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, env=environment(s.env()), **pipes) as process:
        request = {"tool_name": "gated", "parameters": {"script": "true"}}
        print(json.dumps(request), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["status"] == "pending"
        s.run("agent", "freeze", "other")
        assert json.loads(process.stdout.readline())["status"] == "cancelled"
    assert process.returncode == 1


def test_what_is_missing_is_named(s):
    nowhere = f"127.0.0.1:{free_port()}"
    unknown = submit(s, note(), agent="nobody")
    for done, cause in [
        (unknown, "results.nobody does not exist"),
        (unknown, 'Do the rules have an agent "nobody"?'),
        (submit(s, note(), agent="signer"), "--key"),
        (submit(s, note(), settings={"kafka": nowhere}), f"Kafka at {nowhere}"),
    ]:
        assert (done.returncode, done.stdout) == (1, "")
        assert cause in done.stderr
