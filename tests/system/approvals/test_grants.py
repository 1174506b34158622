"""A grant spares people the same question, and reaches no further than they did."""

import secrets
import signal

import pytest
from playwright.sync_api import expect

from harness import web
from harness.programs import json_lines

HOUR = 3_600_000


def rules(*more):
    document = web.asking_rules()
    for rule in document["rules"]:
        if rule["id"] in ("anyone-1", "two-1", "sre_and_finance-1"):
            rule["approval"] = rule.get("approval", {}) | {"grant": {"for": "1h", "uses": 5}}
    return document | {"rules": document["rules"] + list(more)}


def start(make_stack):
    s = make_stack(rules(), executors=0)
    for name in ("first", "second"):
        s.add_user(name, groups=["*"])
    s.first, s.second = web.signed_in(s, "first"), web.signed_in(s, "second")
    return s


@pytest.fixture(scope="module")
def s(module_stack):
    return start(module_stack)


@pytest.fixture
def text():
    return {"text": secrets.token_hex(8)}


def grant(asked, client, uses=5, span=HOUR):
    return asked.decide_on_page("grant", client, uses=uses, **{"for": span}).status


def first_answer(s, tool, parameters, **fields):
    request_id = s.ask("worker", tool, parameters, **fields)
    return s.result("worker", request_id, final=False)["status"]


def in_force(s, asked):
    listed = json_lines(s.run("grants", "list", "--json").stdout)
    return [g for g in listed if g["digest"] == asked.digest]


def test_it_is_shown_saved_listed_and_revoked_on_the_page(s, page, text):
    asked = web.ask(s, "anyone", text, session_id="night")
    page.goto(web.link(s, "first", "--request", asked.id))
    page.get_by_role("button", name="Sign in").click()
    page.get_by_text("Approve it for a while").click()
    page.get_by_label("For", exact=True).select_option(label="1h")
    page.get_by_label("Further times").fill("3")
    page.get_by_role("button", name="Review the grant").click()
    for term in ("night only", "1h, until", "at most 3"):
        expect(page.locator("#grant")).to_contain_text(term)
    assert (asked.status(), in_force(s, asked)) == ("pending", [])

    page.get_by_role("button", name="Save the grant").click()
    assert asked.result()["status"] == "allowed"
    assert first_answer(s, "anyone", text, session_id="night") == "allowed"

    page.get_by_role("link", name="Grants").click()
    card = page.locator(".standing", has_text=text["text"])
    expect(card).to_contain_text("1 of 3")
    card.get_by_role("button", name="Revoke").click()
    expect(card).to_have_count(0)
    assert first_answer(s, "anyone", text, session_id="night") == "pending"
    events = s.sql(
        "SELECT kind, actor FROM audit_events WHERE starts_with(kind, 'grant.')"
        " AND payload::json->>'digest' = %s ORDER BY id",
        asked.digest,
    )
    assert events == [
        {"kind": f"grant.{k}", "actor": "first"} for k in ("given", "used", "revoked")
    ]


def test_it_covers_that_action_only_and_so_many_times(s, text):
    assert grant(web.ask(s, "anyone", text), s.first, uses=2) == 303
    assert first_answer(s, "anyone", {"text": text["text"] + "x"}) == "pending"
    assert first_answer(s, "anyone", text, session_id="other") == "pending"
    assert [first_answer(s, "anyone", text) for _ in range(3)] == ["allowed", "allowed", "pending"]


def test_it_ends_in_time(s, text):
    asked = web.ask(s, "anyone", text)
    grant(asked, s.first)
    assert first_answer(s, "anyone", text) == "allowed"
    s.sql("UPDATE grants SET expires_at = now() WHERE digest = %s", asked.digest)
    assert first_answer(s, "anyone", text) == "pending"


@pytest.mark.parametrize(
    ("tool", "terms"),
    [
        ("sre", {}),
        ("sre_and_finance", {}),
        ("anyone", {"span": HOUR + 1}),
        ("anyone", {"uses": 6}),
        ("anyone", {"uses": None}),
    ],
)
def test_it_cannot_go_beyond_what_every_rule_permits(s, text, tool, terms):
    asked = web.ask(s, tool, text)
    assert ("for a while" in s.first.get(asked.path).text) == (tool == "anyone")
    assert grant(asked, s.first, **terms) == 403
    assert (asked.status(), in_force(s, asked)) == ("pending", [])
    assert asked.decide_on_page("approve", s.first).status == 303


def test_one_persons_grant_is_not_two_peoples(s, text):
    asked = web.ask(s, "two", text)
    grant(asked, s.first)
    asked.decide_on_page("approve", s.second)
    assert asked.result()["status"] == "allowed"
    again = web.ask(s, "two", text)
    grant(again, s.second)
    again.decide_on_page("approve", s.first)
    assert s.result("worker", s.ask("worker", "two", text))["decided_by"] == ["first", "second"]


def test_a_denial_revokes_it(s, text):
    asked = web.ask(s, "two", text)
    grant(asked, s.first)
    assert len(in_force(s, asked)) == 1
    asked.decide_on_page("deny", s.second)
    assert in_force(s, asked) == []


def test_an_auditor_cannot_revoke_it_and_the_command_can(s, text):
    asked = web.ask(s, "anyone", text)
    grant(asked, s.first)
    [given] = in_force(s, asked)
    assert given["grant"] in s.run("grants", "list").stdout
    s.add_user("reader", role="auditor")
    reader = web.signed_in(s, "reader")
    csrf = reader.get("/grants").field("csrf")
    assert reader.post(f"/grants/{given['grant']}/revoke", csrf=csrf).status == 403
    s.run("grants", "revoke", given["grant"])
    assert s.run("grants", "revoke", given["grant"], check=False).returncode == 1


def test_it_yields_to_a_deny_a_disabled_account_and_a_freeze(stack):
    s = start(stack)
    for text, client in [("a", s.first), ("b", s.second), ("c", s.first)]:
        grant(web.ask(s, "anyone", {"text": text}), client)
    s.write_rules(
        rules({"id": "no", "tool": "anyone", "when": {"text": {"is": "a"}}, "then": "deny"})
    )
    s.wardens[0].signal(signal.SIGHUP)
    s.wardens[0].wait_for_log("reloaded")
    s.run("user", "disable", "second")
    answers = [first_answer(s, "anyone", {"text": text}) for text in "abc"]
    assert answers == ["denied", "pending", "allowed"]
    s.run("agent", "freeze", "worker")
    s.run("agent", "unfreeze", "worker")
    assert first_answer(s, "anyone", {"text": "c"}) == "pending"
