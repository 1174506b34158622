"""`warden topics`. test_secured_servers.py has its ACLs on a broker that enforces them."""

import pytest

from harness.work import RULES


def with_signer(s):
    signer = {"key": s.key("signer")[1], "tools": ["note"]}
    s.write_rules(RULES | {"agents": RULES["agents"] | {"signer": signer}})
    return s


@pytest.fixture
def bare(stack):
    return with_signer(stack(RULES, wardens=0, executors=0))


def partitions(s):
    topics = s.kafka.admin().list_topics(timeout=30).topics
    return {
        name.removeprefix(s.topic("")): len(topic.partitions)
        for name, topic in topics.items()
        if name.startswith(s.prefix)
    }


def test_create_makes_only_what_is_missing(bare):
    listing = bare.run("topics", settings={"kafka": None}).stdout
    assert partitions(bare) == {}
    bare.run("topics", "--create")
    expected = dict.fromkeys(["requests", "requests.worker", "requests.other"], 1)
    expected |= dict.fromkeys(["results.worker", "results.other", "results.signer"], 1)
    expected |= {"jobs.default": 6, "jobs.far": 6, "outcomes": 1, "alerts": 1, "checkpoints": 1}
    expected["audit"] = 1
    assert partitions(bare) == expected
    listed = [line.split()[0] for line in listing.split("\n\n")[0].split("\n")[1:]]
    assert sorted(listed) == sorted(map(bare.topic, expected))

    bare.write_rules(RULES | {"agents": {"new": RULES["agents"]["worker"]}})
    assert "created 2 of" in bare.run("topics", "--create", "--partitions", 2).stderr
    assert partitions(bare) == expected | {"requests.new": 2, "results.new": 2}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--create", "--replicas", "2"], "cannot create the topic"),
        (["--create", "--partitions", "0"], "--partitions must be"),
        (["--partitions", "2"], "needs --create"),
        (["--apply-acls"], "enforces no ACLs"),
        (["--agent-principal", "User:agents"], "would share the principal"),
        (["--agent-principal", "User:{agent}", "--warden-principal", "User:other"], "would share"),
        (["--warden-principal", "warden"], "no Kafka principal"),
        (["--executor-principal", "User:*"], "everybody"),
    ],
)
def test_a_mistake_is_named(bare, flags, cause):
    done = bare.run("topics", *flags, check=False)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert cause in done.stderr
