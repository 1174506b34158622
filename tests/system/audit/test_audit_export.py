"""Exports of a trail of 100,000 events, held against the database's own answer."""

import csv
import http.client
import io
import re

import pytest

from harness import json_lines, trail, wait_for
from harness.programs import PATIENCE
from harness.web import Client, signed_in
from harness.work import RULES


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, {"audit_topic": False}, executors=0)
    s.api = Client(s, s.add_user("auditor1", role="auditor"))
    s.browser = signed_in(s, "auditor1")
    trail.fill(s, 100_002, rare=10_000, gap="1 second", together=32)
    trail.wait_for_summaries(s)
    return s


def rows_of(text, *columns):
    return [tuple(row[name] for name in columns) for row in csv.DictReader(io.StringIO(text))]


def stored(s, query):
    return [tuple(map(str, row.values())) for row in s.sql(query)]


COLUMNS = "id", "agent", "session", "request_id", "tool", "status", "rule", "approvers"
REQUESTS = """
    SELECT id, agent, session, request_id, tool, status, rule, array_to_string(approvers, ',')
    FROM request_log WHERE {} ORDER BY id DESC"""
OF_ITS_EVENTS = "id IN (SELECT request FROM audit_events WHERE payload ~ '{}')"
FIRST_HOURS = "created_at >= '2026-01-01 01:00Z' AND created_at < '2026-01-01 03:00Z'"


@pytest.mark.parametrize(
    ("query", "condition"),
    [
        ("", "true"),
        ("status=denied&agent=agent3", "status = 'denied' AND agent = 'agent3'"),
        ("since=2026-01-01+01:00&until=2026-01-01+03:00", FIRST_HOURS),
        ("approver=approver2", "'approver2' = ANY (approvers)"),
        ("rule=rare&status=allowed", "rule = 'rare' AND status = 'allowed'"),
        ("kind=request.decided&agent=agent3", "agent = 'agent3'"),
        ("text=needle", OF_ITS_EVENTS.format("Needle")),
        ("text=word+11&status=denied", OF_ITS_EVENTS.format("word 11") + " AND status = 'denied'"),
    ],
)
def test_an_export_of_requests_has_every_match(s, query, condition):
    expected = stored(s, REQUESTS.format(condition))
    assert expected
    text = s.browser.get(f"/audit?of=requests&{query}&format=csv").text
    assert rows_of(text, *COLUMNS) == expected
    counts = s.api.get(f"/v1/audit/counts?of=requests&{query}").json["counts"]
    assert counts == [{"requests": len(expected)}]


def test_an_export_of_events_has_every_match(s):
    expected = stored(s, "SELECT id, kind, request, payload FROM audit_events ORDER BY id DESC")
    text = s.browser.get("/audit?of=events&format=csv").text
    assert len(expected) > 100_000 and rows_of(text, "number", "kind", "id", "payload") == expected
    needles = json_lines(s.api.get("/v1/audit/events?text=needle&limit=0&format=jsonl").text)
    assert [str(e["number"]) for e in needles] == [row[0] for row in expected if "Needle" in row[3]]


def test_the_api_and_the_command_export_the_same(s):
    expected = [row[0] for row in stored(s, REQUESTS.format("status = 'denied'"))]
    path = "/v1/audit/requests?status=denied"
    whole = s.api.get(path + "&limit=0").json["requests"]
    assert [request["id"] for request in whole] == expected
    assert json_lines(s.api.get(path + "&format=jsonl").text) == whole
    listed = s.run("audit", "requests", "--status=denied", "--limit=0", "--json").stdout
    assert json_lines(listed) == whole[::-1]


def test_an_older_page_exports_its_whole_search(s):
    def follow(page, name):
        address = re.search(f'href="([^"]*)"[^>]*>{name}<', page)[1]
        return s.browser.get(address.replace("&amp;", "&")).text

    expected = [row[0] for row in stored(s, REQUESTS.format("agent = 'agent3' AND tool = 'tool4'"))]
    older = follow(s.browser.get("/audit?agent=agent3&tool=tool4").text, "Older requests")
    assert re.findall(r'<a href="/audit/(\w+)">', older) == expected[50:100]
    assert [id for (id,) in rows_of(follow(older, "CSV"), "id")] == expected


def test_the_first_page_has_the_first_hit_however_old(s):
    oldest = "word+7%22"
    for of, rows in ("requests", 1), ("events", 3):
        assert s.browser.get(f"/audit?of={of}&text={oldest}").text.count('href="/audit/1') == rows
        assert len(s.api.get(f"/v1/audit/{of}?text={oldest}").json[of]) == rows


def test_pages_of_matches_that_lie_far_apart_join_up_in_both_directions(s):
    def walk(way, place=""):
        while place is not None:
            page = s.api.get(f"/v1/audit/requests?text=needle&limit=1&{way}={place}").json
            [request] = page["requests"]
            yield request["id"]
            place = page.get("next")

    expected = [row[0] for row in stored(s, REQUESTS.format("rule = 'rare'"))]
    assert len(expected) == 4 and list(walk("before")) == list(walk("after"))[::-1] == expected


def test_an_export_is_streamed_and_says_so_if_it_is_cut_short(s):
    connection = http.client.HTTPConnection(s.listen, timeout=PATIENCE)
    connection.request("GET", "/v1/audit/events?limit=0&format=jsonl", headers=s.api.headers)
    reply = connection.getresponse()
    assert (reply.status, b'"number"' in reply.readline()) == (200, True)
    s.sql("ALTER VIEW audit_events RENAME TO events_away")
    try:
        with pytest.raises(http.client.IncompleteRead) as broken:
            reply.read()
    finally:
        s.sql("ALTER VIEW events_away RENAME TO audit_events")
        connection.close()
    assert b"This export is incomplete" in broken.value.partial.splitlines()[-1]
    wait_for(lambda: s.api.get("/v1/audit/events").status == 200)
