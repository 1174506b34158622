"""One agent's backlog on Kafka stands before nobody else's request."""

import json
from datetime import UTC, datetime

import psycopg
import pytest

from harness import wait_for
from harness.agents import request
from harness.work import RULES, Key


def stored(s):
    return s.sql("SELECT count(*) FROM requests")[0]["count"]


def stored_before(s, agent):
    earlier = (
        "SELECT count(*) FROM requests WHERE seq < (SELECT seq FROM requests WHERE agent = %s)"
    )
    return s.sql(earlier, agent)[0]["count"]


def repeats(s):
    return s.sql("SELECT 1 FROM audit_events WHERE kind = 'request.repeated'")


@pytest.mark.parametrize(("count", "size"), [(12_000, 1), (280, 200_000)])
def test_a_request_overtakes_the_backlog_of_another_topic(stack, count, size):
    """The large ones are more than a warden keeps in memory, so their partition is paused."""
    s = stack(RULES, executors=0)
    s.result("worker", s.ask("worker", "note", {"text": "first"}))
    with psycopg.connect(s.database) as holder:
        holder.execute("LOCK TABLE requests")
        s.publish("requests.worker", *(request("banned", pad="x" * size) for _ in range(count)))
        quiet = s.ask("other", "note", {"text": "quiet"})
    assert s.result("other", quiet)["status"] == "allowed"
    assert stored_before(s, "other") < count / 2
    wait_for(lambda: s.committed("intake", "requests.worker") == count + 1, "the backlog's end")
    assert stored(s) == count + 2 and not repeats(s)


def test_a_request_overtakes_a_backlog_on_the_shared_topic(stack):
    s, count = stack(RULES, wardens=0, executors=0), 6000
    keys = {name: Key(s, name) for name in ("noisy", "quiet")}
    agents = {name: {"key": key.public, "tools": ["note"]} for name, key in keys.items()}
    s.write_rules(RULES | {"agents": agents})
    s.run("topics", "--create")
    now = datetime.now(UTC).isoformat()
    for name in ["noisy"] * count + ["quiet"]:
        body = json.dumps(request("note", {"text": name}, issued_at=now)).encode()
        signature = keys[name].sign("request", name, body)
        headers = {"warden-agent": name, "warden-signature": signature}
        s.producer.produce(s.topic("requests"), body, headers=headers)
    s.producer.flush()
    s.start_warden()
    wait_for(lambda: s.committed("intake", "requests") == count + 1, "the backlog's end")
    assert stored_before(s, "quiet") < count / 2
    assert stored(s) == count + 1 and not repeats(s)
