"""OAUTHBEARER against a real broker that checks a real provider's tokens, and listed principals."""

import json
import sys

import pytest
import warden_client
from warden_client import tokens
from warden_client.kafka import Kafka

from harness import free_port, json_lines, run, wait_for
from harness.oidc import CLIENT_SECRET, Provider
from harness.programs import BIN
from harness.secured import Authority, SecuredKafka
from harness.slack import Receiver
from harness.stack import variables
from harness.work import RULES

PRINCIPALS = {
    "kafka_principals.warden": "User:sa-1",
    "kafka_principals.pools": {"default": "User:sa-2", "far": "User:sa-2"},
    "kafka_principals.agents": {"worker": "User:sa-3", "other": "User:sa-4"},
}
JOB = {"tool_name": "shell", "parameters": {"script": "echo ran"}}
ASK = """
import json, sys
from warden_client import tokens
token, seconds = tokens.from_provider(*sys.argv[1:])()
print(json.dumps({"access_token": token, "expires_in": int(seconds)}))
"""


@pytest.fixture(scope="module")
def s(module_stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("token")
    with Provider(folder) as provider:
        for number in range(1, 5):
            provider.add_service(f"sa-{number}", "kafka")
        kafka = SecuredKafka(folder, Authority(folder, "ours"), provider)
        try:
            s = module_stack(RULES, kafka.wait().login("admin") | PRINCIPALS, 0, 0, kafka)
            s.provider = provider
            s.run("topics", "--create", "--apply-acls")
            yield s
        finally:
            kafka.stop()


def login(s, client=None, **more):
    own = {"url": s.provider.token_url, "client_id": client, "client_secret": CLIENT_SECRET}
    own = (own if client else {}) | more
    return {
        "kafka": s.kafka.sasl_address,
        "kafka_properties": {"ssl.ca.location": str(s.kafka.authority.path)},
    } | {f"kafka_token.{name}": value for name, value in own.items()}


def token_of(s, client):
    return tokens.from_provider(s.provider.token_url, client, CLIENT_SECRET)()[0]


def test_the_whole_path_outlives_its_tokens(s, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", warden_client.__path__[0] + "/..")
    s.provider.control(token_seconds=5)  # after which the broker ends each session
    warden = s.start_warden(s.kafka.login("admin"))
    warden.stop()
    warden = s.start_warden(login(s, "sa-1"))
    command = [sys.executable, "-c", ASK, s.provider.token_url, "sa-2", CLIENT_SECRET]
    executor = s.start_executor(login(s, command=command))

    source = tokens.from_provider(s.provider.token_url, "sa-3", CLIENT_SECRET)
    brokers, properties = login(s).values()
    place = {"topic_prefix": s.prefix, "properties": properties, "token": source}
    try:
        with warden_client.Client(Kafka("worker", brokers, **place)) as client:
            assert client.call("shell", {"script": "echo first"}).stdout == "first\n"
            before = s.provider.calls("/token")
            wait_for(lambda: s.provider.calls("/token") >= before + 6, "two more tokens each")
            assert client.call("shell", {"script": "echo later"}).stdout == "later\n"
        with pytest.raises(warden_client.Unauthorized):
            Kafka("other", brokers, **place)
    finally:
        s.provider.control(token_seconds=600)

    own = login(s, "sa-3", extensions={"logicalCluster": "lkc-1"})
    done = s.run("submit", "--agent", "worker", "--wait", input=JOB, settings=own)
    assert json_lines(done.stdout)[0]["output"]["stdout"] == "ran\n"
    done = s.run("submit", "--agent", "other", input=JOB, settings=own, check=False)
    assert (done.returncode, "uthoriz" in done.stderr) == (1, True), done.stderr
    assert (executor.stop(), warden.stop()) == (0, 0)
    assert not any(secret in warden.log() + executor.log() for secret in ("eyJ", CLIENT_SECRET))


def doctor(s, settings):
    done = s.run("doctor", "--servers", settings=settings | {"postgres": None}, check=False)
    assert "eyJ" not in done.stdout + done.stderr and CLIENT_SECRET not in done.stdout
    return done.returncode, " ".join(done.stdout.split())


def test_doctor_and_tokens_that_the_broker_refuses(s, tmp_path):
    good, other = token_of(s, "sa-1"), token_of(s, "sa-2")
    (tmp_path / "good").write_text(good + "\r\n")
    (tmp_path / "forged").write_text(good.rpartition(".")[0] + "." + other.rpartition(".")[2])
    s.provider.control(audience="another service")
    (tmp_path / "misdirected").write_text(token_of(s, "sa-1"))
    s.provider.control(audience="kafka")
    for settings, code, says in [
        (login(s, "sa-1"), 0, "token holds"),
        (login(s, "sa-1") | {"kafka_principals.warden": "User:sa-3"}, 1, "would share"),
        (login(s, command=["cat", str(tmp_path / "good")]), 0, "acls holds"),
        (login(s, command=["cat", str(tmp_path / "forged")]), 1, "invalid_token"),
        (login(s, command=["cat", str(tmp_path / "misdirected")]), 1, "invalid_token"),
        (login(s, "sa-1", url=f"http://127.0.0.1:{free_port()}/token"), 1, "token FAILED no token"),
        (
            login(s, "sa-1") | {"kafka_principals.agents": {"worker": "User:sa-3"}},
            0,
            "logins weak",
        ),
    ]:
        found = doctor(s, settings)
        assert (found[0], says in found[1]) == (code, True), found


def test_a_server_waits_for_a_provider_that_is_away(s):
    with Receiver() as front:
        front.fault = lambda call: (503, "", {})
        s.run("migrate")
        settings = login(s, "sa-2", url=front.url, scope="a b", audience="k&k")
        executor = s.start_executor(settings)
        executor.wait_for_log("no token from kafka_token.url: the provider answered HTTP 503")
        assert executor.running()
        executor.kill()
    assert front.calls[0].body == b"grant_type=client_credentials&scope=a%20b&audience=k%26k"


def test_what_cannot_work_is_refused_at_the_start(s):
    plain = {"kafka_properties": {"security.protocol": "SSL"}}
    bearer = {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"}
    for settings, why in [
        (login(s, "sa-1", client_secret="wrong"), "HTTP 401 (invalid_client)"),
        (login(s, "sa-1", client_id=None), '"kafka_token.client_id" is missing'),
        (login(s, "sa-1", url="http://127.0.0.2/token"), "has to use https"),
        (login(s, "sa-1", command=["true"]), "not both"),
        (login(s, "sa-1", extensions={"auth": "x"}), "an extension has"),
        (login(s, "sa-1") | plain, "needs security.protocol SASL_SSL"),
        (login(s) | {"kafka_properties": bearer}, "set kafka_token.url or kafka_token.command"),
        (login(s, command="cat token"), "no shell reads"),
        (login(s, command=["/no/such/program"]), "cannot start /no/such/program"),
        (login(s, command=["sh", "-c", "echo eyJ; echo no role >&2; exit 3"]), "code 3: no role"),
        (login(s, command=["echo", "eyJ and more"]), "neither a token nor JSON"),
        (login(s, command=["echo", '{"access_token": "eyJ", "expires_in": 0}']), "expires_in"),
        (login(s, command=["yes"]), "ended with code 1"),
    ]:
        settings |= {"signing_key": s.key("warden")[0], "listen": f"127.0.0.1:{free_port()}"}
        done = s.run("serve", settings=settings, check=False)
        assert (done.returncode, why in done.stderr) == (2, True), done.stderr
        assert "eyJ" not in done.stderr


def test_the_python_client_names_what_is_wrong(s):
    brokers, properties = login(s).values()
    place = {"topic_prefix": s.prefix, "properties": properties}
    source = tokens.from_command(["echo", token_of(s, "sa-3")])
    Kafka("worker", brokers, token=source, token_extensions={"a": "b"}, **place).close()
    away = f"http://127.0.0.1:{free_port()}"
    for source, kind, why in [
        (
            tokens.from_provider(s.provider.token_url, "sa-3", "x"),
            warden_client.Unauthorized,
            "401",
        ),
        (tokens.from_provider(away, "sa-3", "x"), warden_client.Unreachable, "no token"),
        (tokens.from_command(["false"]), warden_client.Unauthorized, "code 1"),
        (tokens.from_command(["echo", "{}"]), warden_client.Unauthorized, "neither"),
        (lambda: ("forged", 60), warden_client.Unauthorized, "invalid_token"),
    ]:
        with pytest.raises(kind, match=why):
            Kafka("worker", brokers, token=source, **place)


@pytest.mark.parametrize(
    ("change", "flags", "code", "says"),
    [
        ({}, [], 0, "User:sa-4"),
        ({"agents": {"worker": "User:sa-3"}}, [], 2, "has no principal for other"),
        ({"agents": {"worker": "User:x"}}, ["--agent-principal", "User:a-{agent}"], 0, "a-other"),
        ({"agents": {"worker": "User:sa-3", "other": "User:sa-3"}}, [], 2, "would share"),
        ({"agents": {"worker": "User:sa-3", "other": "User:sa-2"}}, [], 2, "would share"),
        ({"agents": {"worker": "User:sa-3", "other": "User:*"}}, [], 2, "is everybody"),
        ({"agents": {"worker": "User:sa-3", "other": "sa-4"}}, [], 2, "like User:NAME"),
        ({"agents": {"worker": "User:sa-3", "othr": "User:sa-4"}}, [], 2, '"othr"'),
        ({"pools": {"default": "User:sa-2", "gone": "User:sa-5"}}, [], 2, '"gone"'),
    ],
)
def test_listed_principals(tmp_path, change, flags, code, says):
    (tmp_path / "rules.yaml").write_text(json.dumps(RULES))
    settings = PRINCIPALS | {f"kafka_principals.{name}": value for name, value in change.items()}
    env = variables(settings | {"rules": tmp_path / "rules.yaml"})
    done = run(BIN / "warden", "topics", *flags, env=env)
    assert (done.returncode, says in done.stdout + done.stderr) == (code, True), done.stderr
    assert "User:warden" not in done.stdout
