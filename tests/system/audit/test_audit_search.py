"""Filters and counts over a trail of several books, held against a plain reading of it."""

import csv
import io
from collections import Counter
from datetime import datetime
from urllib.parse import urlencode

import pytest

from harness import json_lines, trail
from harness.agents import Agent
from harness.web import signed_in
from harness.work import RULES


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, {"audit_topic": False}, executors=0)
    s.api = Agent(s, s.add_user("auditor1", role="auditor"))
    s.browser = signed_in(s, "auditor1")
    trail.fill(s, 9000, rare=700, gap="1 minute", together=4, stride=17)
    trail.wait_for_summaries(s)
    s.events = s.sql("SELECT * FROM audit_events ORDER BY id")
    return s


def matches(event, query):
    tests = {
        "approver": lambda word: word in event["approvers"].split(","),
        "kind": lambda word: word in (event["kind"], event["kind"].partition(".")[0]),
        "text": lambda word: word.lower() in event["payload"].lower(),
        "since": lambda word: event["at"] >= datetime.fromisoformat(word),
        "until": lambda word: event["at"] < datetime.fromisoformat(word),
    }
    return all(tests[k](v) if k in tests else event[k] == v for k, v in query.items())


def flags(query):
    return [f"--{name}={word}" for name, word in query.items()]


def pages(s, query, way):
    """The numbers on each page, from the newest `before` or from the oldest `after`."""
    place = {"after": 0} if way == "after" else {}
    while True:
        page = s.api.get("/v1/audit/events?" + urlencode(query | place | {"limit": 40})).json
        yield [event["number"] for event in page["events"]]
        if page.get("next") == place.get(way) or "next" not in page:
            return
        place = {way: page["next"]}


WINDOW = {"since": "2026-01-02T03:00:00Z", "until": "2026-01-05T01:00:00Z"}
QUERIES = [
    {"agent": "agent3", "status": "denied"},
    {"agent": "agent0", "tool": "tool1", "kind": "request.decided"} | WINDOW,
    {"session": "s1"},
    {"session": "s749", "kind": "request"},
    {"rule": "rare"},
    {"approver": "approver2"},
    {"actor": "auditor1"},
    {"text": "nEEDLE"},
    {"text": "needle"} | WINDOW,
    {"since": "2026-01-03T10:00:00Z", "until": "2026-01-03T10:30:00Z"},
]
EMPTY = [{"agent": "agent0", "tool": "tool0"}, {"approver": "approver"}, {"text": "%"}]


@pytest.mark.parametrize("query", QUERIES + EMPTY, ids=urlencode)
def test_every_way_of_asking_finds_just_the_events_that_match(s, query):
    expected = [event["id"] for event in s.events if matches(event, query)]
    assert bool(expected) == (query in QUERIES)
    assert sum(pages(s, query, "before"), []) == expected[::-1]
    assert sum(pages(s, query, "after"), []) == expected
    listed = json_lines(s.run("audit", "list", "--json", "--limit=7", *flags(query)).stdout)
    assert [event["number"] for event in listed] == expected[-7:]
    counts = s.api.get("/v1/audit/counts?" + urlencode(query)).json["counts"]
    assert counts == [{"events": len(expected)}]


def test_summaries_spare_the_reading_and_no_page_is_empty_before_the_first_hit(s):
    assert list(pages(s, EMPTY[0], "before")) == [[]]
    assert list(pages(s, {"text": "absent"}, "before")) == [[]]
    assert "No events match" in s.browser.get("/audit?of=events&text=absent").text
    oldest = "word " * 50 + '1"'  # over 100,000 numbers from the newest
    assert list(map(len, pages(s, {"text": oldest}, "before"))) == [3]
    assert (
        s.browser.get("/audit?" + urlencode({"of": "events", "text": oldest})).text.count(
            '<a href="/audit/1'
        )
        == 3
    )


def test_the_command_pages_in_both_directions(s):
    numbers = [event["id"] for event in s.events]
    for arguments, expected in [
        (["--limit", 1500], numbers[-1500:]),
        (["--limit", 3, "--before", numbers[100]], numbers[97:100]),
        (["--limit", 3, "--after", numbers[100]], numbers[101:104]),
    ]:
        rows = csv.DictReader(
            io.StringIO(s.run("audit", "list", "--format=csv", *arguments).stdout)
        )
        assert [int(row["number"]) for row in rows] == expected


@pytest.mark.parametrize("query", [{}, WINDOW, {"status": "denied"}], ids=urlencode)
@pytest.mark.parametrize("by", ["agent,tool", "status,rule,kind", "approver", "session", "day"])
def test_counts_are_those_of_the_events(s, by, query):
    expected = Counter()
    for event in filter(lambda event: matches(event, query), s.events):
        if by == "approver":
            expected.update((name,) for name in event["approvers"].split(","))
        elif by == "day":
            expected[("{}-{:02}-{:02}".format(*event["at"].utctimetuple()),)] += 1
        else:
            expected[tuple(event[name] for name in by.split(","))] += 1
    counts = json_lines(s.run("audit", "count", "--json", "--by", by, *flags(query)).stdout)
    assert {tuple(c[name] for name in by.split(",")): c["events"] for c in counts} == expected
    order = (lambda c: c["day"]) if by == "day" else (lambda c: -c["events"])
    assert counts == sorted(counts, key=order)


def test_counts_come_in_every_form(s):
    query = "by=approver&rule=rare&status=allowed"
    table = s.run("audit", "count", *flags(dict(p.split("=") for p in query.split("&")))).stdout
    assert table.split() == ["events", "approver", "5", "approver1", "5", "approver2"]
    rows = '"events","approver"\r\n"5","approver1"\r\n"5","approver2"\r\n'
    assert s.browser.get(f"/audit?of=events&{query}&format=csv").text == rows
    assert (
        json_lines(s.browser.get(f"/audit?of=events&{query}&format=jsonl").text)
        == (s.api.get(f"/v1/audit/counts?{query}").json["counts"])
    )
    assert "approver2</th><td>5</td>" in s.browser.get(f"/audit?of=events&{query}").text


@pytest.mark.parametrize(
    "name, word", [("status", "deny"), ("until", "soon"), ("by", "colour"), ("format", "xml")]
)
def test_a_mistake_is_named(s, name, word):
    done = s.run("audit", "count", f"--{name}", word, check=False)
    assert (done.returncode, f"--{name} takes" in done.stderr) == (2, True)
    reply = s.api.get(f"/v1/audit/counts?{name}={word}")
    assert (reply.status, f'"{name}" takes' in reply.json["error"]) == (400, True)


def test_only_accounts_may_read(s):
    agent = Agent(s, s.agent_token("worker"))
    for path in ("events", "counts", "requests/x"):
        assert agent.get(f"/v1/audit/{path}").status == 401
    assert s.api.get("/v1/audit/requests/x").status == 404
    misspelt = s.api.get("/v1/audit/events?tool_name=tool1")
    assert (misspelt.status, "tool_name" in misspelt.json["error"]) == (400, True)
    s.events = s.sql("SELECT * FROM audit_events ORDER BY id")
