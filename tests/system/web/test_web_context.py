"""What a request's page shows around the action, and freezing its agent."""

import json
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from harness import history
from harness.web import Client, ask, ask_many, asking_rules, button, open_as, signed_in


@pytest.fixture(scope="module")
def s(module_stack):
    rules = asking_rules()
    rules["agents"]["worker"]["owner"] = "owner1"
    rules["agents"]["other"] = {"auth": "topic", "tools": ["anyone"]}
    [rule] = (rule for rule in rules["rules"] if rule["tool"] == "sre")
    rule["approval"] |= {"count": 2, "exclude_owner": True}
    s = module_stack(rules, executors=0)
    s.tokens = {name: s.add_user(name, groups=["sre"]) for name in ("owner1", "sre1", "sre2")}
    s.tokens |= {f"{role}1": s.add_user(f"{role}1", role=role) for role in ("admin", "auditor")}
    return s


def test_it_names_who_still_can_approve(s, page):
    asked = ask(s, "sre")
    terms = open_as(s, page, "owner1", asked.path).locator(".needs p")
    barred = "Barred, as the agent’s owner: owner1"
    assert terms.all_inner_texts()[1:] == ["Still needs 2", "Who can: sre1, sre2", barred]
    asked.decide("approve", s.tokens["sre1"])
    page.reload()
    assert terms.all_inner_texts()[1:4] == ["Approved by sre1", "Still needs 1", "Who can: sre2"]
    s.run("user", "set", "sre2", "--group", "finance")
    page.reload()
    expect(terms.last).to_contain_text("Too few accounts")

    for number in range(3):
        s.run("user", "add", f"approver{number}", "--role", "approver")
    page.goto(s.url + ask(s, "anyone").path)
    expect(terms.last).to_have_text("7 accounts can")


def test_it_shows_the_earlier_steps_of_this_session_alone(s, page):
    first = ask(s, "anyone", {"text": "first"}, session_id="one")
    first.decide("deny", s.tokens["sre1"])
    ask(s, "anyone", {"text": "another session"}, session_id="two")
    ask_many(s, "other", "anyone", [{"text": "another agent"}], session_id="one")
    history.add(s, "succeeded", 1, timedelta(), parent=first.id)
    s.sql("UPDATE requests SET session_id = 'one' WHERE parent <> ''")
    ask_many(s, "worker", "anyone", [{"text": f"n{n}"} for n in range(3)], session_id="one")
    asked = ask(s, "two", session_id="one")
    ask(s, "anyone", {"text": "later"}, session_id="one")

    open_as(s, page, "admin1", asked.path)
    shown = [f'text:"{text}"' for text in ("n2", "n1", "n0", "first")]
    expect(page.locator("#steps li")).to_have_count(4)
    expect(page.locator("#steps code")).to_have_text(shown)
    page.get_by_text("1 more").click()
    expect(page.locator("#steps li").last).to_contain_text("Denied by a person")
    page.locator("#steps a").last.click()
    expect(page.locator("#steps")).to_contain_text("This is its first step")


def test_a_replaced_request_leads_to_the_newest(s, page):
    older = ask(s, "anyone", {"text": "thrice"})
    open_as(s, page, "sre1", older.path)
    ask(s, "anyone", {"text": "thrice"})
    newest = ask(s, "anyone", {"text": "thrice"})
    button(page, "Approve").click()
    expect(page).to_have_url(s.url + newest.path)
    assert newest.result()["status"] == "allowed"
    page.goto(s.url + older.path)
    expect(page.locator("#replaced")).to_contain_text("Allowed")
    expect(page.locator("#replaced a")).to_have_attribute("href", newest.path)


def test_it_shows_every_member_of_the_output(s, page):
    asked = ask(s, "anyone")
    output = {
        "exit_code": 0,
        "http_status": 418,
        "stdout": "out",
        "stderr": "err",
        "layers": ["seccomp", "landlock"],
        "limit": "output",
        "cut": {"stdout": 7},
        "masked": 2,
        "refused": ["<b>host</b>:443"],
        "files": {
            "<b>.txt": {"size": 8, "text": "<b>x</b>"},
            "plot.png": {"size": 1, "base64": "AA=="},
            "gone": {"problem": "missing"},
        },
        "<b>later": [{"a": {"b": True}}],
    }
    result = json.dumps({"reason": "It ran.", "output": output})
    s.sql("UPDATE requests SET status = 'failed', result = %s WHERE id = %s", result, asked.id)
    open_as(s, page, "auditor1", asked.path)
    assert [t.strip() for t in page.locator("#result :is(dt, dd)").all_inner_texts()[2:]] == [
        *("Exit code", "0", "HTTP status", "418", "Isolation", "seccomp, landlock"),
        *("Limit reached", "output", "Bytes cut", "stdout: 7", "Secrets masked", "2"),
        *("Refused", "<b>host</b>:443", "<b>later", "a: (b: yes)"),
        *("Output", "out", "Error output", "err", "File <b>.txt 8 bytes", "<b>x</b>"),
        *("File plot.png 1 bytes that are not text", "", "File gone not returned: missing", ""),
    ]


def test_freezing_asks_once_more_and_only_an_admin_unfreezes(s, new_page):
    asked, also = ask(s, "anyone"), ask(s, "anyone")
    page = open_as(s, new_page(java_script_enabled=False), "sre1", asked.path)
    button(page, "Freeze worker").press("Enter")
    expect(page.locator("#freeze")).to_contain_text("Only an admin can undo it")
    page.get_by_role("link", name="No, go back").click()
    assert (page.url, asked.status()) == (s.url + asked.path, "pending")
    button(page, "Freeze worker").press("Enter")
    button(page, "Yes, freeze worker").press("Enter")
    expect(page.locator("#asker")).to_contain_text("worker is frozen")
    assert (asked.result()["status"], also.result()["status"]) == ("cancelled", "cancelled")
    assert s.result("worker", s.ask("worker", "anyone", {}))["status"] == "denied"

    page.get_by_role("link", name="Agents", exact=True).click()
    expect(page.locator("#agent-worker")).to_contain_text("by sre1, 20")
    expect(page.locator(".agents button")).to_have_text(["Freeze other"])
    button(open_as(s, page, "admin1", "/agents"), "Unfreeze worker").click()
    expect(page.locator("#agent-worker")).to_contain_text("Active")
    ask(s, "anyone")
    events = s.sql(
        "SELECT actor FROM audit_events WHERE kind ~ 'frozen' AND agent = 'worker' ORDER BY id"
    )
    assert [event["actor"] for event in events] == ["sre1", "admin1"]


@pytest.mark.parametrize("door", ["page", "api"])
def test_who_may_freeze_and_unfreeze(s, door):
    def post(name, path):
        if door == "api":
            return Client(s, s.tokens[name]).post("/v1" + path).status
        client = signed_in(s, name)
        assert client.post(path).status == 403
        return client.post(path, csrf=client.get("/").field("csrf")).status

    def frozen():
        agents = Client(s, s.tokens["auditor1"]).get("/v1/agents").json["agents"]
        return [agent["name"] for agent in agents if agent["frozen"]]

    done = 200 if door == "api" else 303
    assert (post("auditor1", "/agents/other/freeze"), frozen()) == (403, [])
    assert (post("sre1", "/agents/nobody/freeze"), frozen()) == (404, [])
    assert (post("sre1", "/agents/%00/freeze"), frozen()) == (404, [])
    assert (post("sre1", "/agents/other/freeze"), frozen()) == (done, ["other"])
    assert (post("sre1", "/agents/other/unfreeze"), frozen()) == (403, ["other"])
    assert (post("admin1", "/agents/other/unfreeze"), frozen()) == (done, [])
    assert Client(s, s.agent_token("other")).post("/v1/agents/other/freeze").status == 401
