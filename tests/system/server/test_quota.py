"""What one agent's requests may add to the database."""

import json
import secrets

from harness import wait_for
from harness.agents import Agent, request
from harness.monitor import Monitor
from harness.work import RULES, events


def large(**fields):
    return request("note", {"text": "a"}, pad=secrets.token_hex(50_000), **fields)


def test_large_requests_past_the_quota_are_denied_and_not_stored(stack):
    s = stack(RULES, {"agent_quota": "1MiB"}, executors=0)
    flood = [large() for _ in range(12)]
    s.publish("requests.worker", *flood)
    results = [s.result("worker", each["request_id"]) for each in flood]
    assert [each["status"] for each in results] == ["allowed"] * 10 + ["denied"] * 2
    assert results[-1]["retryable"] and "1 MiB an hour" in results[-1]["reason"]
    last = json.loads(events(s, "request.received")[-1]["payload"])
    assert (last["body"], last["bytes"]) == ("", len(json.dumps(flood[-1])))

    worker, other = Agent(s, s.agent_token("worker")), Agent(s, s.agent_token("other"))
    assert worker.submit(large()).json["status"] == "denied"
    assert worker.submit(flood[0]).json == results[0]  # a repeat, which is not stored again either
    assert len(events(s, "request.repeated")[0]["payload"]) < 1000
    assert worker.submit(request("note", {"text": "small"})).json["status"] == "allowed"
    assert other.submit(large()).json["status"] == "allowed"


def test_forgeries_share_a_quota(stack):
    s = stack(RULES, {"agent_quota": "1MiB"}, executors=0)
    s.publish("requests", *(large() for _ in range(12)))
    wait_for(lambda: len(events(s, "message.forged")) == 12, "the forgeries")
    kept = [len(event["payload"]) > 100_000 for event in events(s, "message.forged")]
    assert kept == [True] * 10 + [False] * 2


def test_at_the_reserve_large_requests_are_denied_and_small_ones_go_singly(stack, tmp_path):
    monitor = Monitor()
    reserve = {"database_folder": tmp_path, "database_reserve": "1000000GiB"}
    s = stack(RULES, reserve | {"monitor_listen": monitor.listen}, executors=0)
    refusal = Agent(s, s.agent_token("other")).submit(large()).json
    assert refusal["status"] == "denied" and "reserve" in refusal["reason"]
    assert monitor.metrics()["warden_disk_low"] == 1 and "database_reserve" in s.wardens[0].log()

    small = [request("note", {"text": "a"}) for _ in range(5)]
    s.publish("requests.worker", *small)
    assert {s.result("worker", each["request_id"])["status"] for each in small} == {"allowed"}
    assert len(s.sql("SELECT DISTINCT xmin::text FROM requests WHERE agent = 'worker'")) == 5
