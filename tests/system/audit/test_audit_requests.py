"""The trail by request: on the command line, in the API, and in a browser on a slow line."""

import csv
import io
import re
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
import yaml
from playwright.sync_api import expect

from harness import ROOT, json_lines, schemas
from harness.agents import Agent
from harness.browser import slow_down
from harness.web import ask, asking_rules, button, open_as, signed_in

TOOLS = """
cancel:
  parameters:
    reservation: {type: string}
    card: {type: string, sensitive: true, optional: true}
stage:
  parameters: {script: {type: string}}
  run: {kind: code, language: shell, source: '${script}'}
  sandbox: {mounts: [{host: data, at: /data, write: staged}]}
apply:
  run: {kind: changes, action: apply}
  sandbox: {mounts: [{host: data, at: /data, write: staged}]}
look: {parameters: {text: {type: string}}}
"""
RULES = """
- {id: Cancels, tool: cancel, then: ask, reason: Money goes back.}
- {id: free, tool: [stage, look], then: allow}
- {id: applies, tool: apply, then: ask}
- {id: no-peeking, tool: look, when: {text: {is: secrets}}, then: deny, reason: Not for agents.}
"""
CARD = "4111-1111"
NOTES = ["Not refundable.", "=Still no.", "Ask the desk.", "No."]


def rules(*more_agents):
    document = asking_rules()
    document["tools"] |= yaml.safe_load(TOOLS)
    document["rules"] += yaml.safe_load(RULES)
    for agent in "worker", *more_agents:
        document["agents"][agent] = {"auth": "topic", "tools": list(document["tools"])}
    return document


def answered(s, tool, parameters, **fields):
    request_id = s.ask("worker", tool, parameters, **fields)
    s.result("worker", request_id)
    return request_id


@pytest.fixture(scope="module")
def scene(module_stack):
    s = module_stack(rules("leaver"))
    tokens = {name: s.add_user(name) for name in ("alice", "Bob")}
    tokens["admin1"] = s.add_user("admin1", "admin")
    api = Agent(s, s.add_user("auditor1", "auditor"))

    rejected = []
    for number, note in enumerate(NOTES):
        parameters = {"reservation": "ZFA04Y", "card": f"{CARD}-{number}"}
        rejected.append(ask(s, "cancel", parameters, session_id="Desk-Night"))
        rejected[-1].decide("deny", tokens["alice"], "--note", note)

    replaced = ask(s, "two", {"text": "twice"})
    replaced.decide("approve", tokens["alice"], "--note", "Checked the first.")
    successor = ask(s, "two", {"text": "twice"})
    successor.decide("approve", tokens["Bob"])
    overruled = ask(s, "two")
    overruled.decide("approve", tokens["Bob"])
    overruled.decide("deny", tokens["admin1"])

    erased = ask(s, "cancel", {"reservation": "FORGET"}, session_id="forgotten")
    erased.decide("deny", tokens["Bob"], "--note", "FORGET this.")
    erased.result()
    s.run("audit", "erase", erased.id, settings={"signing_key": s.key("warden")[0]})

    (s.data / "old.txt").write_text("old\n")
    script = "cd /data; rm old.txt; echo new >new.txt; echo tidied $((6 * 7)) files"
    answered(s, "look", {"text": "secrets"}, session_id="tidy")
    answered(s, "stage", {"script": script}, session_id="tidy")
    applied = ask(s, "apply", {}, session_id="tidy")
    applied.decide("approve", tokens["alice"], "--note", "Looks right.")
    assert applied.result()["status"] == "succeeded"
    return SimpleNamespace(**locals())


def flags(query):
    return [f"--{name}={word}" for name, word in query.items()]


def found(scene, **query):
    """Oldest first, after checking that every way of asking gives the same."""
    s, browser = scene.s, signed_in(scene.s, "auditor1")
    listed = json_lines(s.run("audit", "requests", "--json", "--limit=0", *flags(query)).stdout)
    for request in listed:
        schemas.validator("request_record").validate(request)
    words = urlencode(query | {"of": "requests"})
    assert scene.api.get(f"/v1/audit/requests?{words}").json == {"requests": listed[::-1]}
    assert json_lines(browser.get(f"/audit?{words}&format=jsonl").text) == listed[::-1]
    shown = re.findall(r'<a href="/audit/(\w+)">', browser.get(f"/audit?{words}").text)
    assert shown == [request["id"] for request in listed[::-1]]
    assert scene.api.get(f"/v1/audit/counts?{words}").json["counts"] == [{"requests": len(listed)}]
    return listed


def ids(requests):
    return [request["id"] for request in requests]


def test_a_search_gives_each_request_once_with_its_end_who_decided_and_why(scene):
    requests = found(scene, text="ZFA04Y", status="rejected", approver="alice")
    assert requests == found(scene, text="ZFA04Y")
    assert ids(requests) == [asked.id for asked in scene.rejected]
    for request, note in zip(requests, NOTES, strict=True):
        [decision] = request["decisions"]
        assert [decision[key] for key in ("account", "decision", "note")] == [
            "alice",
            "denied",
            note,
        ]
        assert (request["rule"], request["rule_reason"]) == ("Cancels", "Money goes back.")
        assert (request["session"], request["reason"]) == (
            "Desk-Night",
            f"A person said no: {note}",
        )
        assert request["masked"] and CARD not in str(request)
    assert found(scene, text="ZFA04Y", status="pending") == found(scene, text=CARD) == []

    table = scene.s.run("audit", "requests", "--text=ZFA04Y").stdout.splitlines()
    assert [line.split()[1] for line in table] == ["rejected"] * 4
    assert "Desk-Night" in table[0] and "by alice" in table[0] and NOTES[0] in table[0]
    text = scene.s.run("audit", "requests", "--text=ZFA04Y", "--format=csv").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["decisions"] for row in rows] == [f'alice denied:"{note}"' for note in NOTES]
    assert CARD not in text


def test_counts_are_of_requests_as_they_stand(scene):
    def by_status(*more):
        counts = json_lines(scene.s.run("audit", "count", "--json", "--by=status", *more).stdout)
        return {group.pop("status"): group.popitem()[1] for group in counts}

    stored = scene.s.sql("SELECT status, count(*) FROM request_log GROUP BY 1")
    assert by_status("--of=requests") == {row["status"]: row["count"] for row in stored}
    assert "pending" in by_status().keys() - by_status("--of=requests").keys()


def test_an_approver_is_found_also_where_somebody_else_settled_it(scene):
    expected = [scene.successor.id, scene.overruled.id]
    assert ids(found(scene, approver="Bob", tool="two")) == expected
    assert ids(found(scene, approver="admin1", tool="two")) == expected[1:]
    counts = scene.api.get("/v1/audit/counts?of=requests&tool=two&by=approver").json["counts"]
    expected = {"Bob": 2, "alice": 1, "admin1": 1, "": 1}
    assert {group["approver"]: group["requests"] for group in counts} == expected


@pytest.mark.parametrize(
    "typed",
    [
        {"text": "  zfa04y\u00a0"},
        {"session": " desk-night", "status": "Rejected "},
        {"agent": "WORKER", "tool": "Cancel ", "rule": "cancels", "approver": " Alice"},
        {"actor": "ALICE", "kind": "Approval.Denied"},
    ],
    ids=urlencode,
)
def test_spaces_and_letter_case_do_not_matter(scene, typed):
    assert ids(found(scene, **typed)) == [asked.id for asked in scene.rejected]


@pytest.mark.parametrize(
    "slip", [{"status": "done"}, {"kind": "jobs"}, {"until": "2026-01-02", "since": "2026-01-05"}]
)
def test_a_slip_is_named_everywhere(scene, slip):
    field, words = next(iter(slip)), urlencode(slip)
    for command in ["requests"], ["list"], ["count"], ["erase", "--dry-run"]:
        done = scene.s.run("audit", *command, *flags(slip), check=False)
        assert done.returncode == 2 and f"--{field} " in done.stderr
    for route in "requests", "events", "counts":
        assert scene.api.get(f"/v1/audit/{route}?{words}").json["error"].startswith(f'"{field}" ')
    page = signed_in(scene.s, "auditor1").get(f"/audit?{words}")
    assert page.status == 400 and f"<strong>{field.title()}</strong> " in page.text


def test_a_time_from_the_list_and_one_day_as_both_ends(scene):
    everything = found(scene)
    exact = everything[5]["created_at"]
    day, second, minute = exact[:10], f"{exact[:10]} {exact[11:19]} UTC", exact[:16]
    for typed, digits in (day, 10), (minute, 16), (second, 19), (exact, 24):
        same = [r for r in everything if r["created_at"][:digits] == exact[:digits]]
        assert found(scene, since=typed, until=typed) == same
    assert found(scene, until=exact) + found(scene, since=exact) == everything
    assert everything[5] in found(scene, since=second)


def test_pages_of_the_api_join_up_in_both_directions(scene):
    def walk(way, place):
        while place is not None:
            page = scene.api.get(f"/v1/audit/requests?limit=3&{way}={place}").json
            assert page["requests"]
            yield from page["requests"]
            place = page.get("next")

    everything = found(scene)
    assert list(walk("after", "")) == list(walk("before", ""))[::-1] == everything
    latest = scene.s.run("audit", "requests", "--json", "--limit=2").stdout
    assert json_lines(latest) == everything[-2:]


def test_approvals_that_were_taken_over_are_told(scene):
    s, older, newer = scene.s, scene.replaced.id, scene.successor.id
    first, second = found(scene, text="twice")
    assert (first["status"], first["replaced_by"]) == ("cancelled", newer)
    decisions = [(d["account"], d.get("taken_over_from")) for d in second["decisions"]]
    assert (second["status"], decisions) == ("allowed", [("alice", older), ("Bob", None)])

    story = scene.api.get(f"/v1/audit/requests/{newer}").json["events"]
    given = [(event["actor"], event["id"]) for event in story if event["kind"] == "approval.given"]
    assert given == [("alice", older), ("Bob", newer)]
    assert (
        f"taken over from the replaced request {older}"
        in s.run("audit", "show", f" {newer} ").stdout
    )


def test_an_erased_request_keeps_its_end_and_who_decided(scene):
    [request] = found(scene, session="forgotten")
    assert (request["erased"], request["status"], request["approvers"]) == (
        True,
        "rejected",
        ["Bob"],
    )
    assert [decision["account"] for decision in request["decisions"]] == ["Bob"]
    assert "(erased)" in scene.s.run("audit", "requests", "--session=forgotten").stdout
    browser = signed_in(scene.s, "auditor1")
    for path in (
        "/audit?session=forgotten",
        "/sessions?session=forgotten",
        f"/audit/{request['id']}",
    ):
        text = browser.get(path).text
        assert "It was erased" in text and "FORGET" not in text, path
    assert "FORGET" not in str(request)


def test_an_approver_finds_only_the_requests_that_it_may_see(scene):
    browser = signed_in(scene.s, "alice")
    for path in "/audit?session=tidy", "/audit?session=tidy&format=csv", "/sessions?session=tidy":
        text = browser.get(path).text
        assert "Looks right." in text and "tidied" not in text and "no-peeking" not in text, path
    counts = Agent(scene.s, scene.tokens["alice"]).get("/v1/audit/counts?of=requests&session=tidy")
    assert counts.json["counts"] == [{"requests": 1}]
    assert signed_in(scene.s, "alice").get("/sessions?session=absent").status == 404


def test_the_list_of_kinds_is_that_of_the_manual(scene):
    manual = (ROOT / "docs/audit.md").read_text().partition("| Kind | When |")[2].split("\n\n")[0]
    documented = set(re.findall(r"`(\w+\.\w+)`", "".join(re.findall(r"(?m)^\|.*?\|", manual))))
    page = signed_in(scene.s, "auditor1").get("/audit").text
    assert set(re.findall(r"<option>(\w+\.\w+)<", page)) == documented


@pytest.fixture(scope="module", params=[(1280, 800), (360, 640)], ids=["desktop", "phone"])
def slow(request, scene, browser):
    """An admin's page on a slow line."""
    width, height = request.param
    with browser.new_context(viewport={"width": width, "height": height}) as context:
        page = open_as(scene.s, context.new_page(), "admin1")
        slow_down(page)
        yield page


def submit(page):
    with page.expect_navigation():
        button(page, "Search").click()


def test_searching_counting_and_downloading_in_a_browser(scene, slow):
    page, rows = slow, slow.locator("#results > ol > li")
    page.goto(scene.s.url + "/audit")
    page.get_by_label("Text").fill(" zfa04y ")
    page.get_by_label("Status").select_option("rejected")
    page.get_by_label("Since").fill("last week")
    submit(page)
    expect(page.get_by_role("alert")).to_contain_text("Since takes a span")
    expect(page.get_by_label("Since")).to_be_focused()
    expect(page.get_by_label("Status")).to_have_value("rejected")
    page.get_by_label("Since").fill("7d")
    submit(page)
    expect(rows).to_contain_text([f"alice said no: {note}" for note in NOTES[::-1]])
    expect(rows.locator(".status")).to_have_text(["rejected"] * 4)
    expect(rows.locator(".session")).to_have_text(["Desk-Night"] * 4)

    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    exported = csv.DictReader(io.StringIO(download.value.path().read_text()))
    assert ids(exported) == [asked.id for asked in scene.rejected[::-1]]

    page.get_by_label("Since").fill(rows.last.locator("time").inner_text())
    page.get_by_label("Status").select_option("")
    page.get_by_label("Count by").select_option("status")
    submit(page)
    expect(page.locator(".counts tbody tr")).to_have_text(["rejected4"])

    page.get_by_text("More filters").click()
    page.get_by_label("Or open an id").fill(f" {scene.successor.request_id} ")
    submit(page)
    expect(page.locator("#now h2")).to_have_text("two allowed")
    taken_over = page.locator(".chapter", has_text="Taken over from")
    expect(taken_over).to_contain_text("Checked the first.")


def test_following_brings_new_rows_and_leaves_the_form_alone(scene, slow):
    page, word = slow, f"followed-{slow.viewport_size['width']}"
    page.goto(f"{scene.s.url}/audit?text={word}&follow=1")
    page.get_by_label("Agent").press_sequentially("half typ")
    answered(scene.s, "look", {"text": word})
    expect(page.locator("#results")).to_contain_text(word)
    page.keyboard.type("ed")
    expect(page.get_by_label("Agent")).to_have_value("half typed")


def test_a_session_from_start_to_end(scene, slow):
    page = slow
    page.goto(scene.s.url + "/audit?tool=apply")
    page.get_by_role("link", name="tidy", exact=True).click()
    calls = page.locator(".calls > li")
    expect(calls.locator("h2")).to_have_text(["look denied", "stage succeeded", "apply succeeded"])
    for call, texts in enumerate(
        [
            ["no-peeking says deny: Not for agents."],
            ["free says allow", "tidied 42 files"],
            ["alice approved: Looks right.", "/data/old.txt", "/data/new.txt"],
        ]
    ):
        shown = calls.nth(call).inner_text()
        assert all(text in shown for text in texts), shown


def test_an_agent_that_left_the_rules_is_listed_frozen_and_let_go(scene, slow):
    s, page, card = scene.s, slow, slow.locator("#agent-leaver")
    s.reload_rules(rules("leaver"))
    s.result("leaver", s.ask("leaver", "anyone", {}), final=False)
    s.reload_rules(rules())
    page.goto(s.url + "/agents")
    expect(card).to_contain_text("Removed")
    expect(card).to_contain_text("1 for approval")

    def twice(name):
        """As when the first tap arrives, and its answer does not."""
        form = button(page, name).locator("xpath=ancestor::form")
        body = "new URLSearchParams(new FormData(form))"
        form.evaluate(f"form => fetch(form.action, {{method: 'POST', body: {body}}})")
        button(page, name).click()
        page.wait_for_load_state()

    button(page, "Freeze leaver").click()
    expect(page.locator("#freeze")).to_contain_text("1 for approval")
    assert s.sql("SELECT FROM frozen_agents") == []
    twice("Yes, freeze leaver")
    expect(card).to_contain_text(re.compile(r"by admin1, \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC"))
    assert found(scene, agent="leaver")[-1]["cancelled_by"] == "admin1"
    twice("Unfreeze leaver")
    expect(card).to_have_count(0)
    expect(page.locator("#agent-worker")).to_be_visible()
