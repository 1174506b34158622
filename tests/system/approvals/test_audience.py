"""An approver sees, searches and decides only what their groups could decide."""

import json
import re
import secrets
from datetime import timedelta

import pytest

from harness import history
from harness.slack import link_member, wait_until_sent
from harness.web import Client, ask, ask_many, asking_rules, signed_in

GROUPS = {"sre1": ["sre"], "finance1": ["finance"], "plain1": [], "every1": ["*"]}
OVERSEERS = ["admin1", "auditor1"]
SEEN_BY = {
    "anyone": {"sre1", "finance1", "plain1", "every1"},
    "sre": {"sre1", "every1"},
    "mixed": {"sre1", "every1"},
    "sre_and_finance": {"sre1", "finance1", "every1"},
}


def rules():
    rules = asking_rules()
    added = {"mixed": [{"group": "sre"}, {}], "crowd": [{"group": "sre"}, {"count": 3}]}
    added["granting"] = [{"group": "sre", "grant": {"for": "1h"}}]
    for tool in [*added, "free"]:
        rules["tools"][tool] = {"parameters": {"text": {"type": "string"}}}
        rules["agents"]["worker"]["tools"].append(tool)
    rules["rules"] += [{"id": "free", "tool": "free", "then": "allow"}] + [
        {"id": f"{tool}-{n}", "tool": tool, "then": "ask", "approval": need | {"wait": "1h"}}
        for tool, needs in added.items()
        for n, need in enumerate(needs, 1)
    ]
    return rules


@pytest.fixture(scope="module")
def s(module_stack, slack):
    """In one session, a request that nobody was asked about, and then one for each of SEEN_BY."""
    settings = slack.bot_settings(messages_per_minute=100, channels={"sre": "C0SRE"})
    s = module_stack(rules(), settings, executors=0)
    tokens = {n: link_member(s, n, f"U0{n.upper()}", groups=g) for n, g in GROUPS.items()}
    tokens |= {name: s.add_user(name, role=name[:-1]) for name in OVERSEERS}
    s.tokens = tokens
    s.api = {name: Client(s, token) for name, token in tokens.items()}
    s.browser = {name: signed_in(s, name) for name in tokens}
    s.result("worker", s.ask("worker", "free", {"text": "of-free."}, session_id="s"))
    [s.free] = s.sql("SELECT id, request_id FROM requests")
    s.asked = {t: ask(s, t, {"text": f"of-{t}."}, session_id="s") for t in reversed(SEEN_BY)}
    return s


@pytest.mark.parametrize("name", [*GROUPS, *OVERSEERS])
def test_every_page_and_list_shows_the_same_requests(s, name):
    api, browser, oversees = s.api[name], s.browser[name], name in OVERSEERS
    waiting = {tool for tool, names in SEEN_BY.items() if oversees or name in names}
    seen = waiting | ({"free"} if oversees else set())

    def tools_in(text):
        return set(re.findall(r"of-(\w+)\.", text))

    listed = s.run("approvals", "list", "--json", settings={"token": s.tokens[name]}).stdout
    inbox = browser.get("/").text
    assert tools_in(listed) == tools_in(inbox) == waiting
    assert set(re.findall("<option[^>]*>([a-z_]+)<", inbox)) == waiting | {"worker"}
    assert api.get("/v1/agents").json["agents"][0]["waiting"] == len(waiting)
    assert ("sre-1" in browser.get("/overview").text) == ("sre" in waiting)
    assert tools_in(browser.get(s.asked["anyone"].path).text) == seen
    for query in ["", "?after=0", "?text=of-", "?format=csv", "?session=s&format=jsonl"]:
        assert tools_in(api.get("/v1/audit/events" + query).text) == seen, query
    assert tools_in(browser.get("/audit?format=csv").text) == seen
    counts = api.get("/v1/audit/counts?by=tool").json["counts"]
    assert {group["tool"] for group in counts} == seen | ({""} if oversees else set())

    ids = {tool: vars(asked) for tool, asked in s.asked.items()} | {"free": s.free}
    ways = [(browser, "/requests/{id}"), (browser, "/audit/{id}"), (api, "/v1/approvals/{id}")]
    for client, path in [*ways, (api, "/v1/audit/requests/{request_id}")]:
        missing = client.get(path.format(id="0" * 24, request_id="none"))
        for tool, names in ids.items():
            reply = client.get(path.format(**names))
            if tool in seen:
                assert reply.status == 200 and tool in tools_in(reply.text)
            else:
                assert (reply.status, reply.lasting_text) == (404, missing.lasting_text)


def test_a_vote_on_an_unseen_request_is_answered_as_on_none(s, slack):
    mixed, api, browser = s.asked["mixed"], s.api["finance1"], s.browser["finance1"]
    wait_until_sent(s)
    [message] = slack.about(mixed.path)
    assert message.channel == "C0SRE"
    csrf = browser.get("/").field("csrf")

    def answers(id):
        replies = [browser.get(browser.post("/deny", csrf=csrf, id=id).headers["Location"])]
        for verb in ("approve", "deny"):
            replies.append(api.send("POST", f"/v1/approvals/{id}/{verb}"))
            replies.append(browser.post(f"/requests/{id}/{verb}", csrf=csrf, digest=mixed.digest))
        clicks = [b | {"value": b["value"].replace(mixed.id, id)} for b in buttons]
        said = [slack.click(s, click, "U0FINANCE1").text.replace(id, "ID") for click in clicks]
        return [(reply.status, reply.lasting_text) for reply in replies], said

    buttons = message.buttons().values()
    assert answers(mixed.id) == answers(s.free["id"]) == answers("0" * 24)
    refusal = s.api["admin1"].send("POST", f"/v1/approvals/{mixed.id}/deny")
    assert refusal.status == 403 and 'group "sre"' in refusal.json["error"]
    assert mixed.status() == "pending"
    assert mixed.decide("approve", s.tokens["sre1"]).returncode == 0
    assert mixed.result()["status"] == "allowed"


def test_only_those_who_would_see_it_count_as_possible_approvers(s):
    result = s.result("worker", s.ask("worker", "crowd", {"text": "x"}))
    assert result["status"] == "denied"
    assert "needs 3" in result["reason"] and "2 could answer" in result["reason"]
    s.add_user("sre2", groups=["sre"])
    page = s.browser["sre1"].get(ask(s, "crowd").path).text
    assert "every1, sre1, sre2" in page and "plain1" not in page


def test_a_grant_is_seen_and_revoked_only_with_its_request(s):
    ask(s, "granting").decide_on_page("grant", s.browser["sre1"], **{"for": 900_000})
    [grant] = s.sql("SELECT id FROM grants")
    for name, left in [("finance1", 1), ("sre1", 0)]:
        page = s.browser[name].get("/grants")
        assert (grant["id"] in page.text) == (not left)
        s.browser[name].post(f"/grants/{grant['id']}/revoke", csrf=page.field("csrf"))
        assert len(s.sql("SELECT 1 FROM grants")) == left


def pages(client, path, key, cursor):
    reply = client.get(path).json
    yield reply[key]
    while "next" in reply and reply[key]:
        reply = client.get(f"{path}&{cursor}={reply['next']}").json
        yield reply[key]


@pytest.mark.parametrize("earlier_prompts", [0, 5000], ids=["few are seen", "many are seen"])
def test_pages_are_full_though_other_groups_requests_lie_between(s, earlier_prompts):
    if earlier_prompts:
        history.add(s, "expired", earlier_prompts, timedelta(days=1), rules=["a"])
    session, api = secrets.token_hex(4), s.api["plain1"]
    for turn in range(3):
        for tool, count in [("anyone", 2), ("sre", 7)]:
            texts = [{"text": f"{session}-{turn}-{n}"} for n in range(count)]
            ask_many(s, "worker", tool, texts, session_id=session)

    listed = list(pages(api, "/v1/approvals?limit=2", "approvals", "after"))
    assert {len(page) for page in listed[:-1]} == {2}
    assert {item["tool_name"] for page in listed for item in page} == {"anyone"}
    assert json.dumps(listed).count(f"{session}-") == 6
    query = f"/v1/audit/events?limit=4&kind=request.received&session={session}"
    for path, cursor in [(query, "before"), (query + "&after=0", "after")]:
        first = api.get(path).json
        rest = api.get(f"{query}&{cursor}={first['next']}").json
        assert (len(first["events"]), len(rest["events"])) == (4, 2)
        events = first["events"] + rest["events"]
        assert len({e["number"] for e in events if e["tool"] == "anyone"}) == 6
