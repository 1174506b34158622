"""Events are stored in blocks, each byte once, and read back the same in C and in SQL."""

import base64
import itertools
import json
import random
import uuid
from urllib.parse import urlencode

import pytest

from harness import json_lines
from harness.agents import Agent
from harness.trails import notes
from harness.work import RULES, TOOLS

LIST = {"parameters": {"items": {"type": "list", "items": {"type": "string"}, "max_length": 9999}}}
RULES = RULES | {
    "agents": {"worker": {"auth": "topic", "tools": [*TOOLS, "list"]}},
    "tools": TOOLS | {"list": LIST},
    "rules": [*RULES["rules"], {"id": "list", "tool": "list", "then": "allow"}],
}
DICE = random.Random(1)


def noise(size):
    return base64.b64encode(DICE.randbytes(size * 3 // 4)).decode()


def prose(size):
    words = [noise(DICE.randrange(4, 12)) for _ in range(3000)] + ["“é”", '"a"', "\n", "\\"] * 9
    return " ".join(DICE.choices(words, k=size // 10))


LARGE = {
    "noise": ("note", {"text": noise(200_000)}),
    "lines": ("note", {"text": "\n".join(noise(76) for _ in range(2500))}),
    "prose": ("note", {"text": prose(200_000)}),
    "list": ("list", {"items": [str(uuid.UUID(bytes=DICE.randbytes(16))) for _ in range(5000)]}),
    "waiting": ("gated", {"script": "#" + noise(60_000)}),
    "job": ("far", {"script": "#" + noise(60_000)}),
}


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, executors=0)
    s.add_user("first")
    return s


@pytest.mark.parametrize("name", LARGE)
def test_a_large_request_is_stored_once(s, name):
    tool, parameters = LARGE[name]
    body = json.dumps({"request_id": name, "tool_name": tool, "parameters": parameters})
    s.publish("requests.worker", body)
    s.result("worker", s.ask("worker", "note", {"text": "the one after"}))
    [stored] = s.sql(
        "SELECT pg_column_size(r.*) + pg_column_size(payloads) AS bytes, r.id FROM requests r"
        " JOIN audit_blocks ON event BETWEEN first AND last WHERE request_id = %s",
        name,
    )
    assert stored["bytes"] < 1.25 * len(body)

    query = "SELECT payload FROM audit_log WHERE id = %s AND kind = 'request.received'"
    [in_sql] = s.sql(query, stored["id"])
    shown = json_lines(s.run("audit", "show", name, "--json").stdout)[0]["payload"]
    assert (shown["body"], shown["action"]["parameters"]) == (body, parameters)
    assert in_sql["payload"] == shown
    s.run("audit", "verify")


def test_a_repeat_gets_the_very_bytes_of_the_first_answer(s):
    odd = 'a\0b \\u0000 \x7f \u2028 \x1e\x1f\x01\x02 ","result":{"request_id":"x"} 😀'
    requests = [
        {"request_id": f"r{n}", "tool_name": "note", "parameters": {"text": odd * (1 + n % 7 * 99)}}
        for n in range(300)
    ]
    for _ in range(2):
        s.run("submit", "--agent", "worker", "--wait", input=requests)
    answers = {}
    for message in s.messages("results.worker"):
        answers.setdefault(message.key().decode(), []).append(message.value())
    for request in requests:
        first, second = answers[request["request_id"]]
        assert first == second and json.loads(first)["parameters"] == request["parameters"]
    in_sql = s.sql(
        "SELECT member_of(payload, 'result') AS result FROM requests r JOIN audit_events e"
        " ON e.id = event WHERE request_id = 'r1'"
    )
    assert in_sql == [{"result": answers["r1"][0].decode()}]


def test_text_is_found_in_and_around_what_a_block_leaves_out(s):
    request_id = s.result("worker", s.ask("worker", "note", {"text": "sought"}))["request_id"]
    [event] = json_lines(s.run("audit", "show", request_id, "--json").stdout)
    digest = event["payload"]["digest"]
    for text in digest.upper(), f'"{digest[:9]}', f'{digest[-9:]}","action":{{"ag', "SOUGHT":
        assert json_lines(s.run("audit", "list", "--json", "--text", text).stdout) == [event]
    for text in "ction", '"action"', '}},"result"':
        assert event in json_lines(s.run("audit", "list", "--json", "--text", text).stdout)
    assert s.run("audit", "list", "--json", "--text", digest + "0").stdout == ""


def test_every_piece_of_a_payload_around_its_cuts_is_found(s):
    api = Agent(s, s.add_user("reader", role="auditor"))
    s.result("worker", s.ask("worker", "note", {"text": "x"}, session_id="cuts"))
    [stored] = s.sql("SELECT payload, content FROM audit_events WHERE session = 'cuts'")
    before, _, after = stored["content"].split("\x03")
    payload = stored["payload"]
    cuts = len(before), len(before) + 64, len(before) + 75, len(payload) - len(after)

    def count(text):
        query = urlencode({"text": text, "session": "cuts"})
        return api.get(f"/v1/audit/counts?{query}").json["counts"][0]["events"]

    for cut, left, right in itertools.product(cuts, (0, 1, 2, 3, 4, 12), (1, 2, 3, 12)):
        assert count(payload[cut - left : cut + right]) == 1, (cut, left, right)
    assert count(before[-9:] + "\x03{") == 0


def test_the_view_has_every_event_once_and_finds_it_by_number(s):
    notes(s, 300)
    listed = json_lines(s.run("audit", "list", "--json", "--limit", 0).stdout)
    viewed = s.sql("SELECT number, id, kind FROM audit_log ORDER BY number")
    assert viewed == [{key: event[key] for key in ("number", "id", "kind")} for event in listed]
    assert s.sql("SELECT count(*) FROM audit_blocks")[0]["count"] < len(listed)
    for event in viewed[-200::50]:
        assert s.sql("SELECT id FROM audit_log WHERE number = %s", event["number"]) == [
            {"id": event["id"]}
        ]
