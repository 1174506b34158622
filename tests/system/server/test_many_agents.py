"""Agents without topics, and more agents than one request to Kafka can serve."""

from confluent_kafka import Consumer

from harness import wait_for
from harness.agents import Agent, request
from harness.web import Client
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
    assert len(Client(s, s.add_user("admin1", "admin")).get("/v1/agents").json["agents"]) == 10_002
    wait_for(lambda: nothing_is_unsent(s), "an empty outbox")
    assert "does not exist" not in s.wardens[0].log()


def test_ready_means_that_every_agents_topic_is_being_read(stack):
    """Their topics take several requests to make."""
    s = stack(with_agents("topic", 60), executors=0)
    assert len([t for t in topics(s) if t.startswith(("requests.", "results."))]) == 2 * 62
    assert s.wardens[0].stop() == 0
    for n in range(60):
        s.ask(f"a{n}", "note", {"text": "a"})

    # A member that never polls again keeps the group from handing out its partitions.
    group = {"bootstrap.servers": s.kafka.address, "group.id": s.topic("intake")}
    stuck, joined = Consumer(group), []
    stuck.subscribe([s.topic("requests")], lambda *_: joined.append(1), lambda *_: None)
    wait_for(lambda: stuck.poll(0.1) or joined, "the other member to join")
    s.start_warden()
    admin = s.kafka.admin()

    def members():
        return (
            admin.describe_consumer_groups([group["group.id"]])[group["group.id"]].result().members
        )

    wait_for(lambda: len(members()) == 2, "the warden to join")
    wait_for(lambda: Client(s).get("/readyz").json.get("missing") == ["intake"], "its word")
    assert not s.sql("SELECT 1 FROM requests")
    stuck.close()
    wait_for(lambda: Client(s).get("/readyz").status == 200, "readiness")
    wait_for(lambda: len(s.sql("SELECT 1 FROM requests")) == 60, "every agent's request")
