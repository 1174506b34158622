"""What a page says stays true when accounts and rules change."""

import pytest

from harness import wait_for
from harness.web import Client, ask, asking_rules, signed_in


def rules(tool="", **changed):
    document = asking_rules()
    for rule in document["rules"]:
        if rule["tool"] == "anyone":
            rule["approval"] = {"grant": {"for": "1h"}}
        if rule["tool"] == tool:
            rule.pop("approval", None)
            rule |= changed
    return document


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(rules(), executors=0)
    s.tokens = {name: s.add_user(name, groups=[name[:-1]]) for name in ("sre1", "finance1")}
    s.tokens |= {name: s.add_user(name) for name in ("approver1", "approver2")}
    s.api = Client(s, s.add_user("admin1", role="admin"))
    s.admin = signed_in(s, "admin1")
    return s


def test_a_finished_request_keeps_its_approvers(s):
    done, waiting = ask(s, "sre_and_finance"), ask(s, "sre_and_finance")
    for asked, name in ((done, "sre1"), (done, "finance1"), (waiting, "sre1")):
        asked.decide("approve", s.tokens[name])
    s.run("user", "set", "sre1", "--group", "finance")
    s.run("user", "disable", "finance1")

    def approvers(asked):
        return [n["approved_by"] for n in s.api.get(f"/v1/approvals/{asked.id}").json["needs"]]

    assert approvers(done) == [["sre1"], ["finance1"]]
    assert approvers(waiting) == [[], ["sre1"]]
    assert "Approved by finance1" in s.admin.get(done.path).text


def test_it_goes_ahead_once_an_approval_counts_again(s):
    asked, short = ask(s, "two"), ask(s, "two")
    for one in (asked, short):
        one.decide("approve", s.tokens["approver1"])
    s.run("user", "disable", "approver1")
    assert "needs 1 more" in asked.decide("approve", s.tokens["approver2"]).stdout
    s.run("user", "enable", "approver1")
    result = asked.result()
    assert (result["status"], result["decided_by"]) == ("allowed", ["approver1", "approver2"])
    wait_for(lambda: not s.sql("SELECT 1 FROM approvals WHERE needs_recount"))
    assert short.status() == "pending"


def test_tightened_rules_show_before_the_click(s):
    asked = ask(s, "anyone")
    approve = f"{asked.path}/approve"
    assert "rules-now" not in s.admin.get(asked.path).text

    s.reload_rules(rules("anyone", approval={"count": 3}))
    page = s.admin.get(asked.path).text
    assert "asks for 3 of the approvers, and lacks 3" in page and approve in page
    assert "held to these terms" in asked.decide("show", s.tokens["approver2"]).stdout

    s.reload_rules(rules("anyone", then="deny", reason="Not in December."))
    page = s.admin.get(asked.path).text
    assert "Not in December." in page and approve not in page and "for a while" not in page
    assert s.api.get(f"/v1/approvals/{asked.id}").json["may_approve"] is False
    assert asked.status() == "pending"
    s.reload_rules(rules())


def test_a_grant_that_can_no_longer_work_says_so(s):
    ask(s, "anyone").decide_on_page("grant", signed_in(s, "approver2"), **{"for": 900_000})
    for changed, text in [
        ({"then": "deny"}, "rules now deny"),
        ({}, "no longer permit"),
        ({"approval": {"group": "sre", "grant": {"for": "1h"}}}, "may no longer approve"),
    ]:
        s.reload_rules(rules("anyone", **changed))
        assert text in s.admin.get("/grants").text
    s.reload_rules(rules())
    assert "does nothing" not in s.admin.get("/grants").text
    s.run("user", "set", "approver2", "--role", "auditor")
    assert "may no longer approve" in s.admin.get("/grants").text
    s.run("user", "set", "approver2", "--role", "approver")


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("pay to billing@p\u0430ypal.example now", "\u0430"),
        ("https://\u0430\u0440\u0440.example/", "\u0430\u0440\u0440"),
        ("\u03bfk and \u0441at", "\u03bf"),
        ("\U0001d41admin", "\U0001d41a"),
        ("Zürich, café, naïve, 5µs, Tiếng Việt", None),
        ("Привет world, Ελλάδα, 東京でiPhoneをサーバーに", None),
    ],
)
def test_a_name_that_mixes_scripts_is_marked(s, text, marked):
    asked = ask(s, "anyone", {"text": text})
    page, shown = s.admin.get(asked.path).text, asked.decide("show", s.tokens["approver2"]).stdout
    assert ('class="mixed"' in page) == ("mixes scripts" in shown) == bool(marked)
    if marked:
        assert f'mixes scripts">{marked}</mark>' in page
        assert f'mixes scripts">{marked}</mark>' in s.admin.get("/?agent=worker").text
