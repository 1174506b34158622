"""`warden audit`: reading the trail."""

import json

import pytest

from harness import json_lines
from harness.work import RULES, Work

HOSTILE = "a\x1b[2J\u202e\nforged line\r\x9b"


@pytest.fixture(scope="module")
def s(module_stack):
    """A trail that has come to rest, with one chain of several pages."""
    s = module_stack(RULES)
    s.job = Work(s)
    s.job.result()
    notes = [{"tool_name": "note", "parameters": {"text": "x"}}] * 100
    s.run("submit", "--agent", "worker", "--wait", input=notes)
    for agent in ("worker", "other"):
        s.result(agent, s.ask(agent, "note", {"text": "x"}, request_id="shared"))
    body = {"request_id": "hostile", "tool_name": HOSTILE, "parameters": {HOSTILE: HOSTILE}}
    s.publish("requests.other", HOSTILE, json.dumps(body, ensure_ascii=False), partition=0)
    s.result("other", "hostile")
    s.wardens[0].stop()
    s.run("agent", "token", "worker")  # a later chain
    return s


def audit(s, *args):
    return json_lines(s.run("audit", *args, "--json").stdout)


def test_show_has_every_step_under_either_id(s):
    steps = audit(s, "show", s.job.name)
    assert [step["kind"] for step in steps] == [
        "request.received",
        "job.queued",
        "job.claimed",
        "request.finished",
    ]
    assert steps[-1]["payload"] == s.job.result()
    assert audit(s, "show", steps[0]["id"]) == steps
    text = s.run("audit", "show", s.job.name).stdout
    assert "job.claimed  by executor:executor1" in text and "status: succeeded" in text


def test_show_asks_whose_id_is_meant(s):
    for name, cause in [("shared", "--agent"), ("absent", "no request"), ("", "no request")]:
        done = s.run("audit", "show", name, check=False)
        assert (done.returncode, done.stdout, cause in done.stderr) == (1, "", True)
    assert {step["agent"] for step in audit(s, "show", "shared", "--agent", "other")} == {"other"}


def test_list_filters_and_keeps_the_latest(s):
    everything = audit(s, "list", "--limit", 0)
    assert [event["number"] for event in everything] == [
        row["id"] for row in s.sql("SELECT id FROM audit_events ORDER BY id")
    ]
    assert audit(s, "list") == audit(s, "list", "--since", "1d") == everything[-50:]
    assert audit(s, "list", "--since", everything[-1]["at"]) == everything[-1:]
    assert audit(s, "list", "--agent", "other") == [e for e in everything if e["agent"] == "other"]
    assert [e["kind"] for e in audit(s, "list", "--kind", "job")] == ["job.queued", "job.claimed"]
    assert len(audit(s, "list", "--kind", "job.queued")) == 1
    for flag in ("--since", "--limit"):
        done = s.run("audit", "list", flag, "soon", check=False)
        assert (done.returncode, flag in done.stderr) == (2, True)


@pytest.mark.parametrize("args", [["list"], ["list", "--json"], ["show", "hostile"]], ids=" ".join)
def test_hostile_text_stays_text(s, args):
    text = s.run("audit", *args, input=b"").stdout.decode()
    assert "forged line" in text
    for line in text.split("\n"):
        assert line.isprintable() and not line.startswith("forged")
