"""The trail as it grows and leaves: --follow, the topic, CSV and the SQL views."""

import csv
import io
import json
import re
import secrets

import psycopg
import pytest
from confluent_kafka.admin import AdminClient

from harness import json_lines, wait_for
from harness.agents import Agent
from harness.programs import BIN, PATIENCE, ROOT, Process
from harness.work import RULES

INSERT = (
    "INSERT INTO audit_blocks SELECT n, n, 1, now(), 'made-up', 'test.late', '', '', '', '{}'"
    " FROM take_event_numbers(1) AS n RETURNING first"
)


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, executors=0)
    s.api = Agent(s, s.add_user("auditor1", role="auditor"))
    return s


def note(s, text="x", **fields):
    request_id = s.ask("worker", "note", {"text": text}, **fields)
    assert s.result("worker", request_id)["status"] == "allowed"
    return request_id


def listed(s):
    return json_lines(s.run("audit", "list", "--json", "--limit", 0).stdout)


def published(s):
    """When all that is stored has been sent."""
    behind = "SELECT max(id) > (SELECT sent FROM audit_topic) AS behind FROM audit_events"
    wait_for(lambda: not s.sql(behind)[0]["behind"], "the topic to catch up")
    return list({event["number"]: event for event in s.read("audit")}.values())


def test_an_event_that_commits_late_is_not_skipped(s):
    arguments = [BIN / "warden", "audit", "list", "--follow", "--json", "--limit", "1"]
    follower = Process(arguments, s.folder / "follow.log", s.env())
    try:
        follower.wait_for_log("\n")
        start = json_lines(follower.log())
        with psycopg.connect(s.database) as slow:
            [late] = slow.execute(INSERT).fetchone()
            note(s)
            held = s.api.get(f"/v1/audit/events?after={start[0]['number']}").json
            assert held == {"events": [], "next": start[0]["number"]}
        expected = [event for event in listed(s) if event["number"] >= start[0]["number"]]
        assert [event["number"] for event in expected[1:]] == [late, late + 1]
        follower.wait_for_log(f'"number":{late + 1},')
        assert json_lines(follower.log()) == expected
        assert s.api.get(f"/v1/audit/events?after={held['next']}").json["events"] == expected[1:]
        assert published(s) == listed(s)
        follower.stop()
        assert follower.wait() == 0
    finally:
        follower.kill()


def test_a_missing_topic_holds_up_no_result_and_loses_no_event(stack):
    s = stack(RULES, {"audit_topic": False}, executors=0)
    s.wardens[0].stop()
    admin = AdminClient({"bootstrap.servers": s.kafka.address})
    admin.delete_topics([s.topic("audit")])[s.topic("audit")].result(PATIENCE)
    warden = s.start_warden({"audit_topic": True})
    note(s)
    warden.wait_for_log(f"{s.topic('audit')} does not exist")
    note(s)
    s.run("topics", "--create")
    assert len(published(s)) == 2 and published(s) == listed(s)


def test_an_event_too_large_for_kafka_goes_without_its_payload(s):
    s.publish("requests.worker", b"\x01" * 250_000)
    request_id = note(s)
    wait_for(lambda: s.sql("SELECT 1 FROM audit_events WHERE status = 'invalid'"), "the refusal")
    [cut] = [event for event in published(s) if "payload" not in event]
    whole = s.api.get(f"/v1/audit/requests/{cut['id']}").json["events"][0]
    assert cut["cut"] and (whole["hash"], len(whole["payload"]["body"])) == (cut["hash"], 250_000)
    story = s.api.get(f"/v1/audit/requests/{request_id}").json["events"]
    keyed = [
        json.loads(m.value()) for m in s.messages("audit") if m.key() == story[0]["id"].encode()
    ]
    assert keyed == story


def test_text_is_found_as_the_agent_meant_it(s):
    text = f'say "{secrets.token_hex(4)}" in C:\\temp'
    request_id = note(s, "y", justification=text)
    [found] = json_lines(s.run("audit", "list", "--json", "--text", text).stdout)
    assert request_id in found["payload"]["body"]


def test_no_cell_of_a_csv_is_a_formula(s):
    text, request_id = '=1+1;=cmd|x; "@SUM(1)\r\n-2' + "é" * 40_000, "formula"
    body = {"request_id": request_id, "session_id": "-2-2", "name": "note", "input": {"text": text}}
    s.publish("requests.worker", json.dumps(body, ensure_ascii=False))
    assert s.result("worker", request_id)["status"] == "allowed"
    text = s.run("audit", "show", request_id, "--format", "csv", input=b"").stdout.decode()
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["session"] for row in rows] == ["'-2-2"]
    assert "=1+1;'=cmd" in rows[0]["payload"] and rows[0]["payload"].endswith("é...")
    assert len(text.splitlines()) == 2
    for separator in ",;":
        for line in text.splitlines():
            for cell in next(csv.reader([line], delimiter=separator)):
                assert not cell.lstrip(' "').startswith(tuple("=+-@")) and len(cell) < 32_767


def test_a_reader_has_the_views_as_documented_and_nothing_else(s):
    note(s, "a\0b \\u0000", session_id="viewed")
    role = "reader" + secrets.token_hex(4)
    s.sql(f"CREATE ROLE {role}")
    s.run("migrate", "--reader", role)
    manual = (ROOT / "docs/audit.md").read_text()
    with psycopg.connect(s.database, autocommit=True) as reader:
        reader.execute(f"SET ROLE {role}")
        texts = reader.execute(
            "SELECT payload -> 'action' -> 'parameters' ->> 'text' FROM audit_log"
            " WHERE session = 'viewed' AND kind = 'request.received'"
        )
        assert texts.fetchall() == [("a\ufffdb \\u0000",)]
        examples = re.findall(r"^SELECT .*?;$", manual, re.M | re.S)
        assert examples and all(reader.execute(query).fetchall() for query in examples)
        for view in ("audit_log", "request_log"):
            [row] = re.findall(f"^\\| `{view}` .*", manual, re.M)
            columns = [c.name for c in reader.execute(f"SELECT * FROM {view} LIMIT 0").description]
            assert re.findall(r"`(\w+)`", row.split("|")[3]) == columns
        for statement in (
            "TABLE audit_events",
            "TABLE indexed_events",
            "TABLE requests",
            "DELETE FROM request_log",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(statement)
