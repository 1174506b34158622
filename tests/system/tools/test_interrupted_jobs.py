"""A job that its executor cuts short says why, and is never said not to have run."""

import json
import signal

from harness import wait_for
from harness.mcp_tools import local, rules
from harness.work import RULES, PlayedExecutor, Work, events


def test_an_orderly_stop_is_named_and_an_idempotent_job_runs_again(stack):
    s = stack(RULES)
    once, again = Work(s, held=True).started(), Work(s, "again", held=True).started()
    assert s.executors[0].stop() == 0
    assert once.status() == "failed"
    assert once.result()["reason"].startswith("The executor was shut down. The job had started")
    s.start_executor()
    assert again.started(2).release().status() == "succeeded"
    assert (once.starts(), len(events(s, "job.interrupted"))) == (1, 1)
    s.run("audit", "verify")


def test_an_outage_is_named_and_an_idempotent_job_runs_again(stack):
    s = stack(RULES, {"lease": "3s"})
    once, again = Work(s, held=True).started(), Work(s, "again", held=True).started()
    s.wardens[0].signal(signal.SIGSTOP)
    wait_for(lambda: len(s.read("outcomes")) == 2)
    s.wardens[0].signal(signal.SIGCONT)
    assert "could not renew its lease" in once.result()["reason"]
    assert again.started(2).release().status() == "succeeded"


def test_a_refusal_after_a_lost_attempt_is_unknown(stack):
    """One is refused for its workspace, by the warden; the other for its mount, by the executor."""
    again = RULES["tools"]["again"]
    tools = {
        "again": again | {"sandbox": {"mounts": [{"host": "missing", "at": "/data"}]}},
        "shell": again | {"sandbox": {"workspace": True}},
    }
    s = stack(json.dumps(RULES | {"tools": RULES["tools"] | tools}), {"lease": "1s"}, executors=0)
    played = PlayedExecutor(s, "lost")

    def ask_both():
        return [s.ask("worker", tool, {"script": "true"}, session_id="s") for tool in tools]

    retried = ask_both()
    for job in wait_for(lambda: len(jobs := s.read("jobs.default")) == 2 and jobs):
        assert played.claim(job) is True
    wait_for(lambda: len(events(s, "job.lapsed")) == 2)
    s.start_executor({"executor.trust_rules": False, "executor.accept_missing": ["cgroups"]})
    for request_id, fresh in zip(retried, ask_both(), strict=True):
        result, control = s.result("worker", request_id), s.result("worker", fresh)
        assert (result["status"], control["status"]) == ("unknown", "failed")
        assert "may have run" in result["reason"] and control["reason"] in result["reason"]


def test_a_retried_mcp_call_goes_where_its_session_s_calls_go(stack, tmp_path):
    file = rules(peer=local(tmp_path))
    file["tools"]["peer"]["idempotent"] = True
    s = stack(json.dumps(file), {"lease": "1s"}, executors=0)
    played = PlayedExecutor(s, "lost")
    s.ask("a", "peer", {"do": "count"}, session_id="one")
    assert played.claim(wait_for(lambda: s.read("jobs.default"))[0]) is True
    wait_for(lambda: any(job["attempt"] == 2 for job in s.read("jobs.default")))
    assert {message.key() for message in s.messages("jobs.default")} == {b"a/one"}
