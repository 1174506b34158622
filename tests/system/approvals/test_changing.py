"""Approving with a change: a new request, judged afresh, and never a yes to the original."""

import json
import secrets

import pytest
import yaml
from playwright.sync_api import expect

from harness.browser import slow_down
from harness.mcp_clients import OverHttp, status_of, text_of
from harness.web import SCREENS, Asked, Client, ask, button, open_as, signed_in

RULES = r"""
version: 1
agents:
  worker: {auth: topic, tools: [pay, write, edit, login, order, ship]}
tools:
  pay:
    parameters:
      to: {type: string}
      cents: {type: integer}
      memo: {type: string, optional: true}
      tags: {type: list, items: {type: string}, optional: true}
  write:
    parameters: {path: {type: path, base: /data}, content: {type: string}}
    run: {kind: file, action: write, path: '${path}', content: '${content}'}
    sandbox: {mounts: [{host: data, at: /data, write: true}]}
  edit:
    parameters: {path: {type: path, base: /data}, content: {type: string}}
    run: {kind: file, action: write, path: '${path}', content: '${content}'}
    sandbox: {mounts: [{host: data, at: /data, write: true}]}
    preview: diff
  login: {parameters: {password: {type: string, sensitive: true}}}
  order: {parameters: {count: {type: integer, min: 1}}}
  ship: {parameters: {to: {type: string}}}
rules:
  - {id: small, tool: pay, when: {cents: {max: 99}}, then: allow}
  - {id: two, tool: pay, when: {cents: {min: 100}}, then: ask, approval: {count: 2}}
  - {id: large, tool: pay, when: {cents: {min: 5000}}, then: ask, approval: {group: finance}}
  - {id: huge, tool: pay, when: {cents: {min: 9000}}, then: deny, reason: That is too much.}
  - {id: rest, tool: [write, edit, login, order], then: ask}
  - {id: stock, tool: order, over: {sum: count, max: 10, within: 1h}, then: deny, reason: Sold out.}
  - {id: ship, tool: ship, then: ask, approval: {web_only: true}}
  - {id: diffs, tool: edit.diff, then: allow}
"""


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(yaml.safe_load(RULES))
    s.one, s.two = s.add_user("approver1"), s.add_user("approver2")
    s.auditor = s.add_user("auditor1", role="auditor")
    for name in ("finance1", "finance2"):
        s.add_user(name, groups=["finance"])
    return s


def payment(s, **more):
    return ask(s, "pay", {"to": secrets.token_hex(4), "cents": 1000} | more)


def change(asked, token, **body):
    path = f"/v1/approvals/{asked.id}/approve"
    return Client(asked.stack, token).send("POST", path, json.dumps(body))


def audit(s, *args, **options):
    return s.run("audit", *args, settings={"signing_key": s.key("warden")[0]}, **options)


def changed(asked):
    result = asked.result()
    assert result["status"] == "rejected" and "parameters" not in result
    request_id = result["changed_to"]["request_id"]
    assert request_id in result["reason"]
    [row] = asked.stack.sql("SELECT id, digest FROM requests WHERE request_id = %s", request_id)
    return Asked(asked.stack, row["id"], request_id, row["digest"])


def test_the_new_request_needs_all_its_approvals_and_the_trail_has_both(s):
    asked = payment(s, memo="rent")
    asked.decide("approve", s.two)
    flags = "--set", "cents=500", "--set-json", 'tags=["a"]', "--unset", "memo", "--note", "Half."
    done = asked.decide("approve", s.one, *flags)
    new = changed(asked)
    assert done.returncode == 0 and new.id in done.stdout and "needs 1 more" in done.stdout
    for text in ('"cents" is now 500', '"memo" is left out', "Half."):
        assert text in asked.result()["reason"]
    assert new.status() == "pending"
    assert f"changed_from: {asked.id}" in new.decide("show", s.two).stdout

    new.decide("approve", s.two)
    result = new.result()
    assert (result["status"], result["decided_by"]) == ("allowed", ["approver1", "approver2"])
    assert result["parameters"] == asked.result()["changed_to"]["parameters"]
    assert result["parameters"] | {"to": ""} == {"to": "", "cents": 500, "tags": ["a"]}
    events = s.sql("SELECT id, kind, payload FROM audit_log WHERE id IN (%s, %s)", asked.id, new.id)
    payloads = {(event["id"], event["kind"]): event["payload"] for event in events}
    assert payloads[asked.id, "approval.denied"]["changed_to"] == new.id
    source = {"changed_from": asked.id, "changed_by": "approver1"}
    assert payloads[new.id, "request.received"]["source"] == source
    audit(s, "verify")

    again = {"request_id": new.request_id, "tool_name": "pay", "parameters": result["parameters"]}
    agent = Client(s, s.agent_token("worker"))
    assert agent.send("POST", "/v1/requests", json.dumps(again)).json == result


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ({"set": {"cents": 9500}}, "That is too much."),
        ({"set": {"cents": "many"}}, "cents"),
        ({"set": {"centz": 1}}, "centz"),
        ({"set": {"cents": 1000}}, "changes nothing"),
        ({"set": {"memo": "x" * 300_000}}, "over 256 KiB"),
        ({"unset": ["to"]}, '"to"'),
        ({"unset": ["memo"]}, "no such parameter"),
        ({"set": {}}, "at least one"),
        ({"set": ["cents"]}, "the object"),
    ],
)
def test_a_change_that_is_refused_leaves_the_request_waiting(s, body, text):
    asked = payment(s)
    before = s.sql("SELECT count(*) FROM audit_log")
    reply = change(asked, s.one, **body)
    assert reply.status == 400 and text in reply.json["error"]
    assert (asked.status(), s.sql("SELECT count(*) FROM audit_log")) == ("pending", before)


def test_the_rules_may_allow_it_or_ask_others(s):
    small, large = payment(s), payment(s)
    reply = change(small, s.one, set={"cents": 50}).json
    assert (reply["id"], reply["status"]) == (changed(small).id, "allowed")

    assert change(large, s.one, set={"cents": 6000}).json["status"] == "pending"
    assert changed(large).decide("show", s.one).returncode == 1
    assert s.sql("SELECT 1 FROM approvals WHERE prompt = %s", changed(large).id) == []


def test_a_change_does_not_show_what_the_rules_allow_unasked(s):
    s.add_user("admin1", role="admin")
    for name, sees in ("approver1", False), ("admin1", True):
        asked, person = ask(s, "pay", {"to": name, "cents": 1000}), signed_in(s, name)
        form = {"csrf": person.get("/").field("csrf"), "digest": asked.digest}
        names = list(Client(s, s.one).get(f"/v1/approvals/{asked.id}").json["parameters"])
        reply = person.post(f"{asked.path}/change", **form, **{f"p{names.index('cents')}": "50"})
        new = changed(asked)
        assert new.result()["status"] == "allowed"
        assert "Your change was made" in person.get(reply.headers["Location"]).text
        for path in new.path, f"/audit/{new.id}":
            assert person.get(path).status == (200 if sees else 404)


def test_a_tool_that_has_changed_meanwhile_has_to_be_seen_first(s):
    asked = ask(s, "write", {"path": "redefined", "content": "asked"})
    s.reload_rules(RULES.replace("content: '${content}'", "content: 'new ${content}'"))
    try:
        assert "does not count for it yet" in change(asked, s.one, set={"content": "text"}).text
        changed(asked).decide("approve", s.one)
        assert changed(asked).result()["status"] == "succeeded"
    finally:
        s.reload_rules(RULES)
    assert (s.data / "redefined").read_text() == "new text"


@pytest.mark.parametrize("forged", ["account = 'approver2'", "original = 'x'", "amended = 'x'"])
def test_verify_holds_who_changed_what_against_the_events(s, forged):
    asked = payment(s)
    change(asked, s.one, set={"cents": 50})
    new = changed(asked)
    s.sql(f"UPDATE amendments SET {forged} WHERE amended = %s", new.id)
    done = audit(s, "verify", check=False)
    s.sql("DELETE FROM amendments WHERE original = %s OR amended = %s", asked.id, new.id)
    s.sql("INSERT INTO amendments VALUES (%s, %s, 'approver1')", asked.id, new.id)
    assert done.returncode == 1 and f"{new.id}: who changed it" in done.stdout


def test_only_who_could_approve_may_change(s):
    asked, on_web = payment(s), ask(s, "ship", {"to": "Oslo"})
    assert change(asked, s.auditor, set={"cents": 50}).status == 403
    assert change(on_web, s.one, set={"to": "Rome"}).status == 403
    assert change(asked, s.one, set={"cents": 50}, digest="0" * 64).status == 409
    assert change(asked, s.one, set={"cents": 50}, digest=asked.digest).status == 200
    assert change(asked, s.one, set={"cents": 60}).status == 409


def test_limits_count_the_new_request_in_place_of_the_old(s):
    asked = ask(s, "order", {"count": 8})
    assert "Sold out" in change(asked, s.one, set={"count": 11}).json["error"]
    assert change(asked, s.one, set={"count": 9}).json["status"] == "allowed"
    assert s.result("worker", s.ask("worker", "order", {"count": 2}))["status"] == "denied"
    ask(s, "order", {"count": 1})


def test_a_new_preview_has_to_be_seen_first(s):
    asked = ask(s, "edit", {"path": "previewed", "content": "old\n"})
    assert "does not count for it yet" in change(asked, s.one, set={"content": "new\n"}).text
    new = changed(asked)
    assert s.result("worker", new.request_id, final=False)["status"] == "pending"
    page = signed_in(s, "approver1").get(new.path).text
    assert "You have not approved it yet" in page and "pinned" not in page
    assert "+new" in new.decide("show", s.one).stdout
    new.decide("approve", s.one)
    assert new.result()["status"] == "succeeded"
    assert (s.data / "previewed").read_text() == "new\n"


def test_sensitive_values_stay_masked_in_both(s):
    asked = ask(s, "login", {"password": "first-secret"}, justification="It is first-secret.")
    change(asked, s.one, set={"password": "other-hidden"}, note="It is other-hidden now.")
    assert "other-hidden" not in Client(s, s.auditor).get(f"/v1/approvals/{asked.id}").text
    assert changed(asked).result()["parameters"] == {"password": "other-hidden"}
    again = s.result("worker", s.ask("worker", "login", {"password": "first-secret"}))
    assert again["status"] == "rejected" and "It is other-hidden now." in again["reason"]
    trail = str(s.sql("SELECT payload FROM audit_log"))
    assert "first-secret" not in trail and "other-hidden" not in trail
    for name in changed(asked).id, asked.id, again["request_id"]:
        audit(s, "erase", name)
        audit(s, "verify")
    assert "other-hidden" not in str(s.sql("SELECT * FROM requests"))


def test_an_agent_over_mcp_is_led_to_the_result(s):
    asked = ask(s, "write", {"path": "told", "content": "asked"})
    change(asked, s.one, set={"content": "changed"})
    client, new = OverHttp(s.url, s.agent_token("worker")), changed(asked)
    [fetch] = [
        tool["name"]
        for tool in client.ask(client.message("tools/list"))["result"]["tools"]
        if "request_id" in tool["inputSchema"]["properties"]
    ]
    first = client.call(fetch, {"request_id": asked.request_id})
    assert first["isError"] and f'{{"request_id": "{new.request_id}"}}' in text_of(first)
    assert status_of(client.call(fetch, {"request_id": new.request_id})) == "succeeded"


@pytest.mark.parametrize("screen", SCREENS)
def test_on_the_page_without_javascript(s, new_page, screen):
    content = "\nfirst\r\nsecond\u200b\U000e0041"  # which a text area would alter
    asked = ask(s, "write", {"path": f"{screen}-wrong", "content": content})
    page = slow_down(new_page(viewport=SCREENS[screen], java_script_enabled=False))
    open_as(s, page, "approver1", asked.path)
    page.get_by_label("Note").fill("The other file.")
    button(page, "Approve with a change…").click()
    expect(button(page, "Approve the change")).to_be_in_viewport(ratio=1)
    expect(button(page, "Approve")).to_have_count(0)
    button(page, "Approve the change").click()
    expect(page.get_by_role("alert")).to_contain_text("not changed anything")

    path = page.get_by_role("textbox", name="path")
    path.fill(f"/data/{screen}")
    page.get_by_text("Add parameters").click()
    page.get_by_label("Parameters to add").fill('{"mode": 1}')
    button(page, "Approve the change").click()
    expect(page.get_by_role("alert")).to_contain_text("still waits")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(path).to_have_value(f"/data/{screen}")
    page.get_by_label("Parameters to add").fill("")
    button(page, "Approve the change").click()

    expect(page.locator("#changed")).to_contain_text("approver1 made this")
    assert changed(asked).result()["status"] == "succeeded"
    assert "The other file." in asked.result()["reason"]
    assert (s.data / screen).read_bytes() == content.encode()
    assert not (s.data / f"{screen}-wrong").exists()
