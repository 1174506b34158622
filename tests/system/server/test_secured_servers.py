"""Kafka with TLS and exactly the ACLs of `warden topics`, Postgres with TLS, and the doctor."""

import json
import re

import pytest
import warden_client
from confluent_kafka import Consumer, KafkaError, Producer
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
from warden_client.kafka import Kafka

from harness import free_port, json_lines, run, wait_for
from harness.monitor import Monitor
from harness.programs import PATIENCE
from harness.secured import Authority, SecuredKafka, SecuredPostgres
from harness.work import RULES

NOTE = {"tool_name": "note", "parameters": {"text": "x"}}
WAYS = "certificate", "password"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    authority = Authority(folder, "ours")
    both = SecuredKafka(folder, authority), SecuredPostgres(folder, authority)
    try:
        yield [server.wait() for server in both]
    finally:
        for server in both:
            server.stop()


@pytest.fixture(scope="module")
def s(secured, module_stack):
    kafka, postgres = secured
    s = module_stack(RULES, kafka.login("admin"), 0, 0, kafka, postgres)
    signer = {"key": s.key("signer")[1], "tools": ["note"]}
    s.write_rules(RULES | {"agents": RULES["agents"] | {"signer": signer}})
    s.run("topics", "--create", "--apply-acls")
    s.monitor, s.executors_monitor, s.stranger = Monitor(), Monitor(), Authority(s.folder, "other")
    s.start_warden(kafka.login("warden") | {"monitor_listen": s.monitor.listen})
    own = {"executor.monitor_listen": s.executors_monitor.listen}
    s.start_executor(kafka.login("executor-default", "password") | own)
    return s


def test_the_acls_are_enough_for_the_whole_path(s):
    job = {"tool_name": "shell", "parameters": {"script": "true"}}
    for agent, way, flags, request, status in [
        ("worker", "certificate", [], job, "succeeded"),
        ("signer", "password", ["--key", s.key("signer")[0]], NOTE, "allowed"),
    ]:
        own = s.kafka.login(f"agent-{agent}", way)
        done = s.run("submit", "--agent", agent, "--wait", *flags, input=request, settings=own)
        assert (json_lines(done.stdout)[0]["status"], done.stderr) == (status, "")
    s.monitor.wait_for_metrics({'warden_lag_messages{group="intake"}': 0})
    s.executors_monitor.wait_for_metrics({'warden_executor_lag_messages{pool="default"}': 0})
    assert "uthoriz" not in s.wardens[0].log() + s.executors[0].log()


@pytest.mark.parametrize("way", WAYS)
def test_the_python_client_is_its_own_agent_and_no_other(s, way):
    brokers, properties = s.kafka.login("agent-worker", way).values()
    place = {"brokers": brokers, "topic_prefix": s.prefix, "properties": properties}
    with warden_client.Client(Kafka("worker", **place)) as client:
        assert client.call("shell", {"script": "echo é"}).stdout == "é\n"
    with pytest.raises(warden_client.Unauthorized):
        Kafka("other", **place)


@pytest.mark.parametrize(
    ("user", "way", "topic", "allowed"),
    [
        *(("agent-other", way, "requests.other", True) for way in WAYS),
        *(("agent-other", way, "requests.worker", False) for way in WAYS),
        ("agent-other", "certificate", "results.other", False),
        ("agent-other", "certificate", "jobs.default", False),
        ("agent-other", "password", "outcomes", False),
        ("agent-signer", "password", "requests.worker", False),
        ("executor-default", "password", "requests.worker", False),
    ],
)
def test_who_may_write(s, user, way, topic, allowed):
    codes = []
    producer = Producer(s.kafka.client(user, way))
    producer.produce(
        s.topic(topic),
        json.dumps(NOTE),
        on_delivery=lambda error, _: codes.append(error and error.code()),
    )
    producer.flush(PATIENCE)
    assert codes == [None if allowed else KafkaError.TOPIC_AUTHORIZATION_FAILED]


@pytest.mark.parametrize(
    ("way", "topic", "group", "code"),
    [
        ("certificate", "results.other", "agents.other.main", None),
        *((w, "results.worker", "agents.other.x", "TOPIC_AUTHORIZATION_FAILED") for w in WAYS),
        ("password", "requests.worker", "agents.other.y", "TOPIC_AUTHORIZATION_FAILED"),
        ("password", "results.other", "agents.worker.main", "GROUP_AUTHORIZATION_FAILED"),
        ("certificate", "results.other", "intake", "GROUP_AUTHORIZATION_FAILED"),
    ],
)
def test_what_an_agent_may_read(s, way, topic, group, code):
    if not code:
        s.run("submit", "--agent", "other", input=NOTE)
    own = {"group.id": s.topic(group), "auto.offset.reset": "earliest"}
    consumer = Consumer(s.kafka.client("agent-other", way) | own)
    try:
        consumer.subscribe([s.topic(topic)])
        error = wait_for(lambda: consumer.consume(1, 0.1))[0].error()
        assert (error and error.name()) == code
    finally:
        consumer.close()


def doctor(s, settings):
    """The exit code, each row's state under "server" or "server part", and all that it said."""
    done = s.run("doctor", "--servers", settings=settings, check=False)
    states, server = {}, None
    for indent, name, state in re.findall(r"^(  )?(\w+) +(holds|weak|FAILED) ", done.stdout, re.M):
        server = server if indent else name
        states[f"{server} {name}" if indent else name] = state
    return done.returncode, states, " ".join(done.stdout.split())


def test_the_doctor_finds_what_holds(s):
    code, states, said = doctor(s, s.kafka.login("warden"))
    holding = "kafka", "kafka tls", "kafka topics", "kafka acls", "postgres", "postgres tls"
    expected = dict.fromkeys([*holding, "postgres schema", "postgres role"], "holds")
    assert (code, states) == (0, expected | {"kafka replicas": "weak", "postgres commits": "weak"})
    assert "fsync is off" in said and "min.insync.replicas of" in said
    assert "cannot read" not in said

    executors = {"postgres": None, "rules": None, "executor.key": "unread"}
    said = doctor(s, s.kafka.login("executor-default") | executors)[2]
    assert "all 2 exist" in said and "cannot read" not in said


def test_the_doctor_finds_what_is_weak(s):
    lax = s.kafka.login("admin", "password", {"ssl.endpoint.identification.algorithm": "none"})
    code, states, said = doctor(s, lax | {"postgres": f"{s.database} sslmode=require"})
    weak = "kafka tls", "kafka acls", "postgres tls", "postgres role"
    assert (code, [states[row] for row in weak]) == (0, ["weak"] * 4), said


def test_the_doctor_does_not_take_the_operators_word(s, servers):
    bare = {"kafka": servers[0].address, "kafka_properties": None}
    code, states, said = doctor(s, bare | {"postgres": servers[1].address()})
    failed = "kafka acls", "kafka topics", "postgres schema"
    assert (code, [states[row] for row in failed]) == (1, ["FAILED"] * 3)
    for fix in ("authorizer.class.name", "warden topics --create", "warden migrate", "SASL_SSL"):
        assert fix in said
    unclaimed = bare | {"postgres": None, "rules": None, "topic_acls_enforced": False}
    assert doctor(s, unclaimed)[:2] == (
        0,
        {"kafka": "holds", "kafka tls": "weak", "kafka acls": "weak"},
    )
    assert doctor(s, {"kafka": None, "postgres": None})[0] == 2


def test_kafka_and_its_clients_refuse_strangers(s):
    forged = str(s.stranger.issue("warden"))
    login = s.kafka.login
    by_name = login("warden", changes={"broker.address.family": "v4"})
    for settings, cause in [
        (login("warden", changes={"ssl.ca.location": str(s.stranger.path)}), "verify failed"),
        (by_name | {"kafka": f"localhost:{s.kafka.port}"}, "verify failed"),
        (
            login(
                "warden", changes={"ssl.certificate.location": forged, "ssl.key.location": forged}
            ),
            "ssl://",
        ),
        (login("warden", "password", {"sasl.password": "wrong"}), "Invalid username or password"),
        ({"kafka": f"127.0.0.1:{free_port()}"}, "Connection refused"),
    ]:
        code, states, said = doctor(s, settings | {"postgres": None})
        assert (code, states, cause in said) == (1, {"kafka": "FAILED"}, True), said


def test_postgres_is_refused_under_a_wrong_ca_or_name(s):
    for change, cause in [
        (f"sslrootcert={s.stranger.path}", "certificate verify failed"),
        ("host=db.example.org hostaddr=127.0.0.1", "does not match host name"),
    ]:
        settings = {"postgres": f"{s.database} {change}"}
        done = s.run("agent", "list", settings=settings, check=False)
        assert (done.returncode != 0, cause in done.stderr) == (True, True), done.stderr
        code, states, said = doctor(s, settings | {"kafka": None})
        assert (code, states, cause in said) == (1, {"postgres": "FAILED"}, True)
    sessions = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)"
    assert s.sql(f"{sessions} WHERE application_name = 'warden'") == [{"bool_and": True}]


def test_the_doctor_names_the_scram_fault(s):
    admin, scram = s.kafka.admin(), {"sasl.mechanism": "SCRAM-SHA-256"}
    terms = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096)
    change = UserScramCredentialUpsertion("warden", terms, b"warden-password")
    admin.alter_user_scram_credentials([change])["warden"].result(PATIENCE)
    # The password is right: confluent-kafka, whose librdkafka is newer, gets in with it.
    assert Producer(s.kafka.client("warden", "password", scram)).list_topics(None, PATIENCE).topics

    code, states, said = doctor(s, s.kafka.login("warden", "password", scram) | {"postgres": None})
    ours = run("pkg-config", "--modversion", "rdkafka", check=True).stdout
    if tuple(map(int, ours.split("."))) < (2, 6, 1):
        assert (code, states) == (1, {"kafka": "FAILED", "kafka scram": "FAILED"})
        assert "Before 2.6.1" in said and "invalid credentials" in said
    else:
        assert (code, "kafka scram" in states) == (0, False)
