"""Agents without topics, and more agents than one request to Kafka can serve."""

from harness import wait_for
from harness.agents import Agent, request
from harness.work import RULES


def with_agents(auth, count):
    more = {f"a{n}": {"auth": auth, "tools": ["note"]} for n in range(count)}
    return RULES | {"agents": RULES["agents"] | more}


def topics(s):
    listed = s.kafka.admin().list_topics(timeout=30).topics
    return {name.removeprefix(s.topic("")) for name in listed if name.startswith(s.prefix)}


def nothing_is_unsent(s):
    return not s.sql("SELECT 1 FROM outbox")


def test_an_agent_with_only_a_token_needs_no_topics(stack):
    s = stack(with_agents("token", 10_000), executors=0)
    assert {t for t in topics(s) if t.startswith("results.")} == {"results.worker", "results.other"}
    assert "agent-a1" not in s.run("topics").stdout
    last = Agent(s, s.agent_token("a9999"))
    assert last.submit(request("note", {"text": "a"})).json["status"] == "allowed"
    assert s.result("worker", s.ask("worker", "note", {"text": "b"}))["status"] == "allowed"
    wait_for(lambda: nothing_is_unsent(s), "an empty outbox")
    assert "does not exist" not in s.wardens[0].log()
