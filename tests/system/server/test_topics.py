"""`warden topics`. test_secured_servers.py has its ACLs on a broker that enforces them."""

import signal

import pytest
from confluent_kafka.admin import ConfigResource, NewTopic

from harness import free_port, wait_for
from harness.servers import SCRIPTS, Kafka, Server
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


class Broker(Kafka):
    """One of a cluster, whose controllers' ports are given by number."""

    def __init__(self, folder, number, controllers):
        folder.mkdir()
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        voters = ",".join(f"{n}@127.0.0.1:{p}" for n, p in controllers.items())
        argv = ["env", "KAFKA_CLUSTER_ID=dGhyZWUtYnJva2Vycy1pZA", SCRIPTS / "kafka.sh"]
        argv += [folder / "kafka", port, controllers[number], f"node.id={number}"]
        argv += [f"controller.quorum.voters={voters}", "default.replication.factor=3"]
        Server.__init__(self, folder, port, argv, signal.SIGKILL)


@pytest.fixture
def brokers(tmp_path):
    controllers = {number: free_port() for number in (1, 2, 3)}
    brokers = [Broker(tmp_path / f"broker{n}", n, controllers) for n in controllers]
    try:
        wait_for(lambda: len(brokers[0].wait().answers() or ()) == 3, "three brokers")
        yield brokers
    finally:
        for broker in brokers:
            broker.stop()


def test_a_write_has_to_reach_two_replicas_where_there_are_two(stack, brokers):
    s = stack(RULES, {"postgres": None}, wardens=0, executors=0, kafka=brokers[0])
    admin = s.kafka.admin()

    def make(name, replicas, config):
        [made] = admin.create_topics([NewTopic(s.topic(name), 1, replicas, config=config)]).values()
        made.result()

    def setting(name, key="min.insync.replicas"):
        [told] = admin.describe_configs([ConfigResource("topic", s.topic(name))]).values()
        return not told.exception() and told.result()[key].value

    def doctor():
        said = " ".join(s.run("doctor", "--servers", check=False).stdout.split())
        return said.partition(" replicas ")[2].partition(" acls ")[0]

    make("alerts", 3, {"retention.ms": "12345678"})
    make("audit", 3, {"min.insync.replicas": "3"})
    s.run("topics", "--create")
    expected = {"alerts": "2", "audit": "3", "requests.worker": "2", "checkpoints": "2"}
    wait_for(lambda: {name: setting(name) for name in expected} == expected, "the settings")
    assert setting("alerts", "retention.ms") == "12345678"
    assert setting("checkpoints", "retention.ms") == "-1"
    wait_for(lambda: doctor().startswith("holds"), "the doctor's consent")

    s.write_rules(RULES | {"agents": {"new": RULES["agents"]["worker"]}})
    make("requests.new", 3, {})
    make("results.new", 3, {})
    weak = "weak every partition has 3 or more in sync; "
    weak += f"min.insync.replicas of {s.topic('requests.new')} is 1"
    wait_for(lambda: doctor().startswith(weak), "the doctor's objection")

    for replicas, minimum in ("1", "1"), ("2", "2"):
        s.write_rules(RULES | {"agents": {f"of{replicas}": RULES["agents"]["worker"]}})
        s.run("topics", "--create", "--replicas", replicas)
        wait_for(lambda r=replicas, m=minimum: setting(f"results.of{r}") == m, "the setting")

    brokers[2].stop()
    wait_for(lambda: "takes no writes" in doctor(), "the doctor to miss a replica")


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
