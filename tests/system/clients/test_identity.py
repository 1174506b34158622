"""Who is asking: an agent is accepted in its declared way only, and a forgery gets nothing."""

import base64
import json
import signal
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from harness.programs import wait_for

KEY, OLD_KEY, STRANGER = (Ed25519PrivateKey.generate() for _ in range(3))


def public(key):
    return "ed25519:" + base64.b64encode(key.public_key().public_bytes_raw()).decode()


def rules(*keys):
    return {
        "version": 1,
        "agents": {
            "signer": {"key": [public(key) for key in keys], "tools": ["note"]},
            "twin": {"key": public(KEY), "tools": ["note"]},
            "plain": {"auth": "topic", "tools": ["note"]},
        },
        "tools": {"note": {"parameters": {"text": {"type": "string"}}}},
        "rules": [{"id": "notes", "tool": "note", "then": "allow"}],
    }


@pytest.fixture(scope="module")
def s(module_stack):
    return module_stack(rules(KEY, OLD_KEY), executors=0)


def body(request_id, age=0, **fields):
    issued_at = (datetime.now(UTC) - timedelta(seconds=age)).isoformat()
    request = {"request_id": request_id, "issued_at": issued_at, "tool_name": "note"}
    return json.dumps(request | {"parameters": {"text": "x"}} | fields).encode()


def signature(text, agent="signer", key=KEY):
    return base64.b64encode(key.sign(f"warden-request-v1\n{agent}\n".encode() + text))


def headers(agent, proof):
    return [("warden-agent", agent), ("warden-signature", proof)]


def send(s, text, key=KEY):
    s.publish("requests", text, headers=headers("signer", signature(text, key=key)), partition=0)


def forged(s, text):
    return s.sql(
        "SELECT agent, request FROM audit_events"
        " WHERE kind = 'message.forged' AND payload::json->>'body' = %s",
        text.decode(),
    )


FORGERIES = {
    "no-headers": lambda text: [],
    "no-signature": lambda text: [("warden-agent", "signer")],
    "null-headers": lambda text: headers(None, None),
    "another-key": lambda text: headers("signer", signature(text, key=STRANGER)),
    "another-body": lambda text: headers("signer", signature(text + b" ")),
    "another-agent": lambda text: headers("signer", signature(text, agent="twin")),
    "unpadded": lambda text: headers("signer", signature(text).rstrip(b"=")),
    "unknown-agent": lambda text: headers(b"\xff\n\0", signature(text)),
    "topic-agent": lambda text: headers("plain", signature(text, agent="plain")),
    "two-names": lambda text: [("warden-agent", "twin"), *headers("signer", signature(text))],
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_is_audited_and_alerts_but_reserves_no_id(s, name):
    alerts = len(s.read("alerts"))
    text = body(name, parameters={"text": "forged"})
    s.publish("requests", text, headers=FORGERIES[name](text), partition=0)
    send(s, body(name))
    assert s.result("signer", name)["status"] == "allowed"
    assert forged(s, text) == [{"agent": "", "request": ""}]
    assert s.sql("SELECT agent FROM requests WHERE request_id = %s", name) == [{"agent": "signer"}]
    [alert] = wait_for(lambda: s.read("alerts")[alerts:], "an alert")
    assert alert["kind"] == "forgery"
    assert "agent" not in alert


@pytest.mark.parametrize(
    ("age", "status"), [(200, "allowed"), (-200, "allowed"), (400, "invalid"), (-400, "invalid")]
)
def test_issued_at_has_to_be_near(s, age, status):
    send(s, body(f"age{age}", age))
    assert s.result("signer", f"age{age}")["status"] == status


def test_the_id_is_looked_up_before_the_age(s):
    send(s, body("old-repeat"))
    send(s, body("old-repeat", age=4000))

    def both():
        results = [r for r in s.read("results.signer") if r["request_id"] == "old-repeat"]
        return len(results) == 2 and results

    assert [r["status"] for r in wait_for(both, "two answers")] == ["allowed", "allowed"]


def test_a_signed_request_needs_an_id_and_a_time(s):
    send(s, body("timeless", issued_at=None))
    send(s, body(None))
    assert "issued_at" in s.result("signer", "timeless")["reason"]
    [nameless] = wait_for(
        lambda: [r for r in s.read("results.signer") if r["request_id"].startswith("k-")], "it"
    )
    assert nameless["status"] == "invalid"


def test_a_signer_is_not_believed_on_a_topic(stack):
    s = stack(rules(KEY), wardens=0, executors=0)
    admin = AdminClient({"bootstrap.servers": s.kafka.address})
    [made] = admin.create_topics([NewTopic(s.topic("requests.signer"), 1)]).values()
    made.result()
    s.start_warden()
    text = body("on-topic")
    s.publish("requests.signer", text, headers=headers("signer", signature(text)))
    s.publish("requests.plain", text)
    assert s.result("plain", "on-topic")["status"] == "allowed"
    wait_for(lambda: forged(s, text), "the forgery's record")
    assert s.sql("SELECT agent FROM requests") == [{"agent": "plain"}]


def test_a_key_is_rotated_and_revoked_in_the_rules(stack):
    s = stack(rules(KEY, OLD_KEY), executors=0)
    send(s, body("before"), OLD_KEY)
    assert s.result("signer", "before")["status"] == "allowed"
    s.write_rules(rules(KEY))
    s.wardens[0].signal(signal.SIGHUP)
    s.wardens[0].wait_for_log("reloaded")
    revoked = body("revoked")
    send(s, revoked, OLD_KEY)
    send(s, body("after"))
    assert s.result("signer", "after")["status"] == "allowed"
    assert forged(s, revoked)


def test_topic_identity_needs_the_operators_word(s):
    settings = {"topic_acls_enforced": None, "signing_key": s.key("warden")[0]}
    refused = s.run("serve", settings=settings, check=False)
    assert refused.returncode == 2
    assert '"plain"' in refused.stderr
    assert "topic_acls_enforced" in refused.stderr
