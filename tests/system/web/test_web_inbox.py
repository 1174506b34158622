"""The inbox: live, filtered, paged, and denying several requests at once."""

import re

import pytest
from playwright.sync_api import expect

from harness.browser import slow_down
from harness.web import SCREENS, ask, ask_many, asking_rules, button, open_as, signed_in


@pytest.fixture(scope="module")
def installation(module_stack):
    rules = asking_rules()
    rules["agents"]["other"] = {"auth": "topic", "tools": ["anyone"]}
    rules["tools"]["urgent"] = {"parameters": {"text": {"type": "string"}}}
    rules["agents"]["worker"]["tools"].append("urgent")
    urgent = {"id": "urgent", "tool": "urgent", "then": "ask", "approval": {"wait": "4m"}}
    rules["rules"].append(urgent)
    s = module_stack(rules, executors=0)
    s.token = s.add_user("approver1")
    s.add_user("sre-oncall", groups=["sre"])
    s.add_user("finance1", groups=["finance"])
    s.sre_token = s.add_user("sre2", groups=["sre"])
    s.add_user("admin1", role="admin")
    s.add_user("auditor1", role="auditor")
    return s


@pytest.fixture
def s(installation):
    installation.sql("UPDATE requests SET status = 'expired' WHERE status = 'pending'")
    return installation


def texts(count, start=0):
    return [{"text": f"n{n}"} for n in range(start, start + count)]


def row(page, asked):
    return page.locator(f'#requests li:has(a[href="{asked.path}"])')


def places(page):
    return page.locator("#requests li:not(.added), .tray button").evaluate_all(
        "all => all.map(e => JSON.stringify(e.getBoundingClientRect()))"
    )


def test_it_updates_without_moving_anything(s, new_page):
    first = ask(s, "anyone")
    ask_many(s, "worker", "anyone", texts(6))
    again = ask(s, "anyone", {"text": "again"})
    page = open_as(s, new_page(viewport={"width": 360, "height": 640}), "approver1")
    row(page, again).get_by_role("checkbox").check()
    page.get_by_label("Note").fill("half a sent")
    before = places(page)
    assert page.evaluate("scrollY") > 0

    first.decide("deny", s.token)
    newer, new = ask(s, "anyone", {"text": "again"}), ask(s, "two")
    expect(row(page, new)).to_contain_text("m left")
    expect(row(page, first)).to_contain_text("Ended")
    expect(row(page, first).get_by_role("checkbox")).to_be_disabled()
    expect(page.get_by_role("status")).to_have_text(re.compile("^1 new.*8 waiting$"))
    expect(row(page, newer).get_by_role("checkbox")).to_be_checked()
    expect(page.get_by_label("Note")).to_be_focused()
    expect(page.get_by_label("Note")).to_have_value("half a sent")
    after = places(page)
    assert after[:-2] + after[-1:] == before

    button(page, "Sort again").click()
    expect(row(page, first)).to_have_count(0)
    button(page, "Deny ticked").click()
    assert newer.result()["reason"].startswith("A person said no: half a sent")


def test_a_full_page_that_changes_skips_no_request(s, page):
    first = ask(s, "anyone")
    ask_many(s, "worker", "anyone", texts(49))
    open_as(s, page, "approver1", "/?agent=worker")
    first.decide("deny", s.token)
    expect(row(page, first)).to_contain_text("Ended")
    last = page.locator("[data-seq]").last.get_attribute("data-seq")
    urgent = [ask(s, "urgent") for _ in range(2)]
    expect(row(page, urgent[1])).to_be_visible()
    expect(page.locator(".ended")).to_have_count(1)
    page.get_by_role("link", name="More requests").click()
    expect(page.locator("[data-seq]")).to_have_attribute("data-seq", last)


@pytest.mark.parametrize("screen", SCREENS)
def test_mine_come_first_by_urgency_and_a_decision_leads_on(s, new_page, screen):
    ask_many(s, "other", "anyone", texts(55))
    approved, met, mine = ask(s, "two"), ask(s, "sre_and_finance"), ask(s, "sre")
    met.decide("approve", s.sre_token)
    urgent = ask(s, "urgent", {"text": "the disk is full"})
    page = open_as(s, slow_down(new_page(viewport=SCREENS[screen])), "sre-oncall", approved.path)
    button(page, "Approve").click()
    expect(page.get_by_text("You approved this. It needs 1 more.")).to_be_in_viewport()
    expect(page.locator(".pinned")).to_have_count(0)  # or a late second tap would deny it

    page.goto(s.url)
    lines = [" ".join(text.split()) for text in page.locator("#requests li").all_inner_texts()]
    expected = [
        "Yours to decide 57",
        'urgent asked by worker .* left text:"the disk is full" Yours needs 1 of the approvers',
        *(f'anyone asked by other .* text:"n{n}" .*' for n in range(3)),
        "52 more asked by other .* left 52 anyone",
        "sre asked by worker .* Yours needs 1 of sre",
        "Approved by you 1",
        "two asked by worker .* You approved needs 1 of the approvers",
        "For others to decide 1",
        'sre_and_finance asked by worker .*" needs 1 of finance',
    ]
    for line, pattern in zip(lines, expected, strict=True):
        assert re.fullmatch(pattern, line)
    expect(row(page, urgent)).to_be_in_viewport()
    page.get_by_role("link", name="52 more").click()
    expect(page.locator("[data-seq]")).to_have_count(50)

    page.goto(s.url + mine.path)
    button(page, "Deny").click()
    expect(page.get_by_text("You denied this.")).to_be_in_viewport()
    onward = page.get_by_role("link", name="Next: urgent")
    expect(onward).to_be_in_viewport(ratio=1)
    onward.click()
    expect(page).to_have_url(s.url + urgent.path)


def test_a_bulk_denial_names_what_it_skipped(s, page):
    ask(s, "anyone")
    taken = ask(s, "anyone", {"text": "somebody was quicker"})
    page.route("**/?seq=*", lambda route: route.abort())
    open_as(s, page, "sre-oncall")
    button(page, "Tick all").click()
    taken.decide("approve", s.token)
    button(page, "Deny ticked").click()
    expect(page.locator("h1")).to_have_text("Denied 1 of 2")
    for text in ("somebody was quicker", "Allowed", "Decided by approver1"):
        expect(page.locator("#skipped li")).to_contain_text(text)


def test_it_says_when_it_is_not_live_and_time_runs_on(s, page):
    ask(s, "anyone")
    page.clock.install()
    open_as(s, page, "approver1")
    expect(page.get_by_role("status")).to_contain_text("Live")
    page.context.set_offline(True)
    page.clock.fast_forward("30:00")
    expect(page.get_by_role("status")).to_contain_text("Not updating")
    expect(page.locator(".left")).to_have_text(re.compile(r"^2\dm left$"))
    page.context.set_offline(False)
    expect(page.get_by_role("status")).to_contain_text("Live")
    page.context.clear_cookies()
    expect(page.get_by_role("status")).to_contain_text("Signed out")


def test_filters_and_pages_need_no_javascript(s, new_page):
    ask_many(s, "worker", "anyone", texts(52))
    ask_many(s, "other", "anyone", texts(1))
    ask_many(s, "worker", "two", [{"text": "x" * 40_000}])
    page = open_as(s, new_page(java_script_enabled=False), "approver1")
    rows = page.locator("[data-seq]")
    expect(page.locator("h1")).to_have_text("54 waiting")

    page.get_by_label("Agent", exact=True).select_option("worker")
    button(page, "Filter").click()
    expect(page.locator("h1")).to_have_text("53 of 54 waiting")
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="More requests").click()
    expect(rows).to_contain_text(["n50", "n51", 'text:"xxx'])
    expect(rows).to_have_count(3)
    page.get_by_label("Tool", exact=True).select_option("two")
    button(page, "Filter").click()
    expect(page.locator("h1")).to_have_text("1 of 54 waiting")
    expect(rows).to_have_count(1)


def test_several_are_denied_by_keyboard_without_javascript(s, new_page):
    one, spared, foreign, two = (ask(s, tool) for tool in ("anyone", "anyone", "sre", "two"))
    page = open_as(s, new_page(java_script_enabled=False), "admin1")
    button(page, "Filter").focus()
    page.keyboard.press("Tab")
    for ticked in (True, False, True, True):
        for key in ["Space"] * ticked + ["Tab", "Tab"]:
            page.keyboard.press(key)
    page.keyboard.type("Not tonight.\n")

    expect(page.locator("h1")).to_have_text("Denied 2 of 3")
    expect(page.locator(".problem")).to_contain_text('Only members of the group "sre"')
    for asked in (one, two):
        assert asked.result()["reason"] == "A person said no: Not tonight."
    assert (spared.status(), foreign.status()) == ("pending", "pending")


def test_all_are_ticked_at_once_and_can_only_be_denied(s, page):
    both = ask(s, "anyone"), ask(s, "anyone")
    open_as(s, page, "approver1")
    button(page, "Tick all").click()
    expect(page.locator(".batch button")).to_have_text(["Deny ticked"])
    button(page, "Deny ticked").click()
    assert [asked.result()["status"] for asked in both] == ["rejected"] * 2


def test_denying_several_is_guarded_like_denying_one(s):
    asked = ask(s, "anyone")
    auditor, approver = signed_in(s, "auditor1"), signed_in(s, "approver1")
    csrf = approver.get("/").field("csrf")
    assert "checkbox" not in auditor.get("/").text
    refused = auditor.post("/deny", id=asked.id, csrf=auditor.get("/").field("csrf"))
    assert "may not decide" in auditor.get(refused.headers["Location"]).text
    assert approver.post("/deny", id=asked.id).status == 403
    assert approver.post("/deny", csrf=csrf).status == 400
    assert asked.status() == "pending"
    done = approver.post("/deny", id=asked.id, csrf=csrf, back="//elsewhere.example")
    assert "elsewhere" not in done.headers["Location"]
    assert asked.status() == "rejected"
