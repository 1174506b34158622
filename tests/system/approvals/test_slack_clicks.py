"""A bot token and a request URL: what a message shows, and whose clicks count."""

import json
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psycopg
import pytest

from harness import json_lines, wait_for
from harness.slack import (
    PATH,
    Receiver,
    Slack,
    form,
    link_member,
    parts,
    post,
    signed,
    wait_until_sent,
)
from harness.web import Client, ask, asking_rules, signed_in

HOSTILE = "<!channel> @here <@U0ONE> <https://evil.example|ok> ``` *b* :x: &lt; \u202e\x1b\u200b"
SHOWN = HOSTILE[:-3] + "\\u{202E}\\u{1B}\\u{200B}"


@pytest.fixture(scope="module")
def s(module_stack, slack):
    settings = slack.bot_settings(channels={"sre": "C0SRE", "finance": "C0FIN"})
    s = module_stack(asking_rules(), settings | {"lease": "9s"}, wardens=2)
    s.token = link_member(s, "approver1", "U0ONE")
    link_member(s, "sre-oncall", "U0SRE", groups=["sre", "finance"])
    link_member(s, "auditor1", "U0AUDIT", role="auditor", groups=["*"])
    return s


@pytest.fixture
def prompt(s, slack):
    def make(tool, parameters=None, **fields):
        asked = ask(s, tool, parameters or {"text": secrets.token_hex(8)}, **fields)
        return asked, slack.message(asked.path)

    return make


def test_a_message_shows_the_request_and_follows_it_to_its_end(s, slack, prompt):
    asked, message = prompt(
        "run_command", {"command": "echo  'a b'"}, justification="why", source_log_line="log"
    )
    assert (message.title, message.channel) == ("Approval needed", "C0ALL")
    for text in (
        "Agent: worker",
        "Command:echo 'a b'",
        "Reason: This needs a person.",
        "Justification: (the agent's own claim, not checked)why",
        "Source log line: (the agent's own claim, not checked)log",
        "Time left: ",
        f"<{s.url}{asked.path}>",
    ):
        assert text in message.text
    assert list(message.buttons()) == ["Approve", "Deny"]
    assert asked.digest in message.buttons()["Approve"]["value"]

    assert "Approved." in slack.click(s, message.buttons()["Approve"], "U0ONE").text
    assert asked.result()["decided_by"] == ["approver1"]
    message.wait_for_title("Approved, and it succeeded")
    assert "Decided by: approver1" in message.text
    assert message.buttons() == {}
    [event] = s.sql(
        "SELECT * FROM audit_events WHERE request = %s AND kind = 'approval.given'", asked.id
    )
    assert (event["actor"], json.loads(event["payload"])["door"]) == ("approver1", "slack")
    assert "no longer waits" in slack.click(s, message.buttons(0)["Deny"], "U0ONE").text


def test_a_message_is_updated_wherever_its_request_is_decided(s, prompt):
    asked, message = prompt("shell", {"script": "until [ -e /data/go ]; do sleep 0.05; done"})
    assert asked.decide_on_page("approve", signed_in(s, "approver1")).status == 303
    message.wait_for_title("Approved")
    assert message.buttons() == {}
    (s.data / "go").touch()
    message.wait_for_title("Approved, and it succeeded")

    asked, message = prompt("anyone")
    assert asked.decide("deny", s.token).returncode == 0
    message.wait_for_title("Denied")
    prompt("hurried")[1].wait_for_title("Expired")


def test_each_group_hears_in_its_channel(s, slack, prompt):
    asked, message = prompt("sre_and_finance")
    wait_until_sent(s)
    messages = slack.about(asked.path)
    assert sorted(m.channel for m in messages) == ["C0FIN", "C0SRE"]
    slack.click(s, message.buttons()["Deny"], "U0SRE")
    for message in messages:
        message.wait_for_title("Denied")
    assert asked.result()["status"] == "rejected"


@pytest.mark.parametrize("label", ["Approve", "Deny"])
def test_being_in_the_channel_is_no_right(s, slack, prompt, label):
    asked, message = prompt("sre")
    button = message.buttons()[label]
    for member, why in [
        (["U0GUEST"], "--slack T0TEAM:U0GUEST"),
        (["U0SRE", "T0OTHER"], "No account is linked"),
        (["U0ONE"], "no request"),
        (["U0AUDIT"], "may not decide"),
    ]:
        reply = slack.click(s, button, *member)
        assert (reply.title, why in reply.text) == ("Your click did not count", True)
    other = button | {"value": f"{asked.id}:{'0' * 64}"}
    assert "digest" in slack.click(s, other, "U0SRE").text
    assert asked.status() == "pending"
    assert slack.click(s, button, "U0SRE").title == "Your click counted"


def test_two_approvals_take_two_people(s, slack, prompt):
    asked, message = prompt("two")
    button = message.buttons()["Approve"]
    assert "It needs 1 more" in slack.click(s, button, "U0ONE").text
    assert "already" in slack.click(s, button, "U0ONE").text
    wait_for(lambda: "1 of 2: approver1" in message.text)
    assert asked.status() == "pending"
    slack.click(s, button, "U0SRE")
    assert asked.status() == "allowed"


def test_only_what_slack_signed_just_now_is_taken(s, slack, prompt):
    asked, message = prompt("anyone")
    payload = slack.payload(message.buttons()["Approve"], "U0ONE")
    body = form(payload)
    good = signed(body)
    for sent, headers in [
        (body, {}),
        (body, signed(body, secret="another-secret")),
        (body, signed(body, age=400)),
        (body, signed(body, age=-400)),
        (body, good | {"X-Slack-Signature": "v0="}),
        (body, good | {"X-Slack-Request-Timestamp": "-9223372036854775808"}),
        (body, signed(body, age=9) | {"X-Slack-Signature": good["X-Slack-Signature"]}),
        (body.replace("+", "%20"), good),
    ]:
        assert Client(s).send("POST", PATH, sent, headers).status == 401
    for odd in ([], {"type": "shortcut"}, payload | {"actions": 1}, payload | {"user": None}):
        assert post(s, odd).status == 200
    assert asked.status() == "pending"
    assert Client(s).send("POST", PATH, body, signed(body, age=200)).status == 200
    assert "Approved." in slack.reply_to(payload).text


def test_a_response_url_elsewhere_is_never_called(s, slack, prompt):
    with Receiver() as elsewhere:
        host = elsewhere.url.removeprefix("http://")
        for url in (f"{elsewhere.url}/actions/x", f"{slack.url}@{host}/actions/x"):
            asked, message = prompt("anyone")
            payload = slack.payload(message.buttons()["Approve"], "U0ONE")
            assert post(s, payload | {"response_url": url}).status == 200
            message.wait_for_title("Approved")
        assert s.wardens[0].log().count("response_url is not Slack's") == 2
        assert elsewhere.calls == []


def test_a_click_is_answered_only_when_stored_unless_the_database_is_stuck(s, slack, prompt):
    asked, message = prompt("anyone")
    payload = slack.payload(message.buttons()["Approve"], "U0ONE")
    with psycopg.connect(s.database) as holder:
        holder.execute("LOCK accounts")
        start = time.monotonic()
        assert post(s, payload).status == 200
        assert time.monotonic() - start > 1.9
        assert asked.status() == "pending"
        [warning] = slack.replies_to(payload)
        assert warning.title == "Your click is not stored yet"
    assert "Approved." in slack.reply_to(payload, 1).text


def test_a_click_is_not_acknowledged_while_it_is_neither_stored_nor_warned_of(s, slack, prompt):
    asked, message = prompt("anyone")
    payload = slack.payload(message.buttons()["Approve"], "U0ONE")
    slack.fault = lambda call: b"not stored yet" in call.body and (500, "", {})
    try:
        with ThreadPoolExecutor() as pool, psycopg.connect(s.database) as holder:
            holder.execute("LOCK accounts")
            acknowledged = pool.submit(lambda: (post(s, payload).status, asked.status()))
            s.wardens[0].wait_for_log("cannot reply to")
            assert not acknowledged.done()
    finally:
        slack.fault = None
    assert acknowledged.result() == (200, "allowed")


@pytest.mark.parametrize(
    ("tool", "parameters"),
    [
        ("web_only", None),
        ("anyone", {"text": "x" * 3000}),
        ("anyone", {"text": "\u200b" * 400}),
        ("shell", {"script": "true" + "\n" * 60 + "false"}),
    ],
    ids=["web_only", "long", "long when spelled out", "many lines"],
)
def test_what_slack_cannot_vouch_for_is_approved_on_the_page(s, slack, prompt, tool, parameters):
    asked, message = prompt(tool, parameters)
    assert list(message.buttons()) == ["Deny"]
    made_up = message.buttons()["Deny"] | {"action_id": "approve"}
    assert "only on the web page" in slack.click(s, made_up, "U0ONE").text
    assert asked.status() == "pending"
    assert asked.decide_on_page("approve", signed_in(s, "approver1")).status == 303
    assert asked.result()["decided_by"] == ["approver1"]


def test_hostile_text_stays_text(s, prompt):
    parameters = {"path": "/data/<!here>", "content": HOSTILE}
    claims = {"justification": HOSTILE + "\nReason: fine", "source_log_line": HOSTILE + "x" * 9000}
    asked, message = prompt("write_file", parameters, **claims)
    assert message.text.count(SHOWN) == 4
    assert "\nReason: fine" not in message.text
    assert list(message.buttons()) == ["Approve", "Deny"]
    assert asked.decide("deny", s.token, "--note", HOSTILE).returncode == 0
    message.wait_for_title("Denied")
    for version in message.versions:
        assert (version["unfurl_links"], version["unfurl_media"]) == (False, False)
        for part in parts(version):
            own_text = "".join(value for value in part.values() if isinstance(value, str))
            assert not set(own_text) & set("\u202e\x1b\u200b")
            assert part.get("type") == "text" or not set(own_text) & set("<@`*")


def test_asking_again_updates_the_message_and_sends_no_second(s, slack, prompt):
    _, message = prompt("anyone", {"text": "asked twice"}, justification="older claim")
    newer = ask(s, "anyone", {"text": "asked twice"}, justification="newer claim")
    wait_until_sent(s)
    assert "newer claim" in message.text and "older claim" not in message.text
    assert slack.about("asked twice") == [message]
    assert message.title == "Approval needed"
    slack.click(s, message.buttons()["Approve"], "U0ONE")
    assert newer.status() == "allowed"
    message.wait_for_title("Approved")


def test_a_slack_id_belongs_to_one_account_and_is_audited(s, slack, prompt):
    link_member(s, "leaver", "U0LEAVER")
    for wrong, why in [("T0TEAM:U0ONE", "approver1"), ("@leaver", "ids"), ("U0X:T0TEAM", "ids")]:
        done = s.run("user", "set", "leaver", "--slack", wrong, check=False)
        assert (done.returncode != 0, why in done.stderr) == (True, True)
    listed = {a["name"]: a for a in json_lines(s.run("user", "list", "--json").stdout)}
    assert listed["leaver"]["slack"] == "T0TEAM:U0LEAVER"
    assert "U0LEAVER" in s.run("audit", "list", "--kind", "account", "--json").stdout
    s.run("user", "set", "leaver", "--slack", "")
    button = prompt("anyone")[1].buttons()["Approve"]
    assert "No account is linked" in slack.click(s, button, "U0LEAVER").text


def test_a_barred_owner_may_only_deny(s, slack, prompt):
    rules = asking_rules()
    rules["agents"]["worker"]["owner"] = "approver1"
    next(r for r in rules["rules"] if r["tool"] == "anyone")["approval"] = {"exclude_owner": True}
    s.reload_rules(rules)
    asked, message = prompt("anyone")
    s.reload_rules(asking_rules())
    buttons = message.buttons()
    assert "You own this agent" in slack.click(s, buttons["Approve"], "U0ONE").text
    slack.click(s, buttons["Deny"], "U0ONE")
    assert asked.status() == "rejected"


def test_a_group_that_new_rules_add_is_asked_too(s, slack, prompt):
    asked, message = prompt("sre")
    rules = asking_rules()
    more = {
        "id": "late",
        "tool": "sre",
        "then": "ask",
        "approval": {"group": "finance", "count": 2},
    }
    s.reload_rules(rules | {"rules": [*rules["rules"], more]})
    assert "It needs 1 more" in slack.click(s, message.buttons()["Approve"], "U0SRE").text
    wait_until_sent(s)
    assert [m.channel for m in slack.about(asked.path)] == ["C0SRE", "C0FIN"]
    assert "1 of 2 from the group finance" in message.text


def doors(s):
    return [SimpleNamespace(listen=w.url.removeprefix("http://")) for w in s.wardens]


@pytest.mark.parametrize("denials", [0, 25])
def test_fifty_decisions_at_once_give_one_outcome(s, slack, prompt, denials):
    asked, message = prompt("shell", {"script": f"echo ran >>/data/runs-{denials}"})
    browser = signed_in(s, "approver1")
    fields = {"csrf": browser.get("/").field("csrf"), "digest": asked.digest}
    buttons, barrier = message.buttons(), threading.Barrier(50)

    def decide(number):
        warden, verb = doors(s)[number % 2], "deny" if number < denials else "approve"
        page = Client(warden)
        page.cookies = dict(browser.cookies)
        barrier.wait()
        if number % 3 == 0:
            return slack.click(warden, buttons[verb.title()], "U0ONE").title == "Your click counted"
        if number % 3 == 1:
            status = Client(warden, s.token).send("POST", f"/v1/approvals/{asked.id}/{verb}").status
        else:
            status = page.post(f"{asked.path}/{verb}", **fields).status
        assert status in (200, 303, 409)
        return status != 409

    with ThreadPoolExecutor(50) as pool:
        winners = [n for n, counted in enumerate(pool.map(decide, range(50))) if counted]
    assert len([n for n in winners if n % 3 != 2]) <= 1  # a page shows a repeat its first result
    [approved] = {n >= denials for n in winners}
    runs = s.data / f"runs-{denials}"
    assert asked.result()["status"] == ("succeeded" if approved else "rejected")
    assert (runs.read_text() if runs.exists() else "") == "ran\n" * approved
    rows = s.sql("SELECT kind FROM audit_events WHERE request = %s", asked.id)
    kinds = [row["kind"] for row in rows]
    assert (kinds.count("request.finished"), kinds.count("job.queued")) == (1, approved)
    assert kinds.count("approval.given") + kinds.count("approval.denied") == 1
    message.wait_for_title("Approved, and it succeeded" if approved else "Denied")
    assert slack.about(asked.path) == [message]


def test_a_freeze_stops_the_agent_on_both_wardens(s, slack, prompt):
    def submit(warden, name):
        request = {"request_id": name, "tool_name": "anyone", "parameters": {"text": name}}
        agent = Client(warden, s.agent_token("worker"))
        return agent.send("POST", "/v1/requests", json.dumps(request)).json

    waiting, message = prompt("anyone")
    running, _ = prompt("shell", {"script": "touch /data/started; sleep 19"})
    assert running.decide("approve", s.token).returncode == 0
    wait_for((s.data / "started").exists)

    without_slack = {name: None for name in s.settings if name.startswith("slack.")}
    agent = Client(doors(s)[1], s.agent_token("worker"))
    with ThreadPoolExecutor() as pool:
        call = pool.submit(agent.get, f"/v1/requests/{waiting.request_id}?wait=300")
        s.run("agent", "freeze", "worker", settings=without_slack)
        assert call.result().json["status"] == "cancelled"
    assert waiting.result()["status"] == "cancelled"
    assert "frozen" in running.result()["reason"]
    message.wait_for_title("Cancelled")
    assert slack.message("The agent was frozen").title == "Alert: an agent was frozen"
    for warden in doors(s):
        assert "cancelled" in slack.click(warden, message.buttons(0)["Approve"], "U0ONE").text
        result = submit(warden, "after-" + warden.listen)
        assert (result["status"], "frozen" in result["reason"]) == ("denied", True)
    s.run("agent", "unfreeze", "worker")
    assert {submit(w, "again-" + w.listen)["status"] for w in doors(s)} == {"pending"}


def test_a_click_beyond_128_in_hand_is_refused(stack):
    with Slack() as slack:
        s = stack(asking_rules(), slack.bot_settings(), executors=0)
        button = {"action_id": "deny", "value": "abc:def"}

        def click(_=None):
            payload = slack.payload(button, "U0NOBODY")
            del payload["response_url"]
            return post(s, payload).status

        with psycopg.connect(s.database) as holder:
            holder.execute("LOCK accounts")
            with ThreadPoolExecutor(48) as pool:
                assert set(pool.map(click, range(128))) == {200}
            assert click() == 503
        wait_for(lambda: click() == 200, "room for a click")
