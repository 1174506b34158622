"""Deciding on a slow line, on a phone and at a desk: repeats, typed notes, and what is in view."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from harness.browser import slow_down
from harness.web import (
    PASSWORD,
    SCREENS,
    Client,
    ask,
    asking_rules,
    button,
    link,
    open_as,
    signed_in,
)


@pytest.fixture(scope="module")
def s(module_stack):
    rules = asking_rules()
    for rule in rules["rules"]:
        if rule["tool"] == "anyone":
            rule["approval"] = {"grant": {"for": "1h"}}
    s = module_stack(rules)
    s.add_user("approver1", password=PASSWORD)
    s.token = s.add_user("approver2")
    return s


@pytest.fixture(params=SCREENS)
def page(request, new_page):
    return slow_down(new_page(viewport=SCREENS[request.param]))


def tap_twice(page, name):
    """The warden takes the first tap, and its reply never arrives."""
    sent = []

    def lose_first_reply(route):
        if route.request.method != "POST" or sent:
            return route.fallback()
        sent.append(route.request)
        headers = route.request.all_headers()
        path = urlsplit(route.request.url).path
        server = type("Server", (), {"listen": urlsplit(page.url).netloc})
        assert Client(server).send("POST", path, route.request.post_data, headers).status == 303
        return route.fulfill(status=204)

    page.route("**/*", lose_first_reply)
    with page.expect_response(lambda response: response.status == 204):
        button(page, name).click(no_wait_after=True)
    return lambda: button(page, name).click()


def events(s, kind, asked):
    return s.sql("SELECT payload FROM audit_log WHERE kind = %s AND id = %s", kind, asked.id)


def test_a_double_tap_shows_what_the_first_did(s, page):
    page.goto(link(s, "approver1"))
    tap_twice(page, "Sign in")()
    expect(button(page, "Sign out")).to_be_visible()

    asked = ask(s, "shell", {"script": f"echo once >> /data/runs{page.viewport_size['width']}"})
    page.goto(s.url + asked.path)
    tap_twice(page, "Approve")()
    expect(page.locator(".headline .status")).to_have_text("Succeeded")
    expect(page.locator(".headline .status")).to_be_in_viewport()
    assert (s.data / f"runs{page.viewport_size['width']}").read_text() == "once\n"

    both = ask(s, "anyone"), ask(s, "anyone")
    page.goto(s.url)
    for asked in both:
        page.locator(f'input[value="{asked.id}"]').check()
    tap_twice(page, "Deny ticked")()
    expect(page.locator("h1")).to_have_text("Denied 2 of 2")
    page.reload()
    expect(page.locator("h1")).to_have_text("Denied 2 of 2")

    tap_twice(page, "Sign out")()
    expect(page.get_by_label("Password")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_reload_while_a_link_signs_in_ends_signed_in(s, new_page):
    page, stranger, address = new_page(), new_page(), link(s, "approver1")
    page.goto(address)
    tap_twice(page, "Sign in")
    stranger.goto(address)
    expect(stranger.get_by_role("alert")).to_contain_text("has been used")
    page.reload()
    expect(button(page, "Sign out")).to_be_visible()
    [session] = [c["value"] for c in page.context.cookies() if c["name"] == "warden_session"]
    assert session not in str(s.sql("SELECT decode(sealed, 'base64') FROM form_replies"))


def test_repeats_at_the_same_moment_do_the_work_once(s):
    asked, browser = ask(s, "anyone"), signed_in(s, "approver1")
    fields = {"csrf": browser.get("/").field("csrf"), "digest": asked.digest, "for": 900_000}
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda _: browser.post(f"{asked.path}/grant", **fields), range(3)))
    assert [(r.status, r.headers["Location"]) for r in replies] == [(303, asked.path)] * 3
    assert len(events(s, "grant.given", asked)) == 1
    other = signed_in(s, "approver2")
    assert other.post(f"{asked.path}/grant", **fields).status == 403


def test_my_vote_from_another_tab_shows_its_result_and_the_opposite_one_does_not_count(s):
    asked, browser = ask(s, "anyone"), signed_in(s, "approver1")
    assert [asked.decide_on_page("approve", browser).status for _ in range(2)] == [303, 303]
    assert "This denial did not count" in asked.decide_on_page("deny", browser).text
    assert asked.decide_on_page("approve", signed_in(s, "approver2")).status == 409
    assert len(events(s, "approval.given", asked)) == 1


def test_a_note_survives_a_new_sign_in_and_the_review_of_a_grant(s, new_page):
    asked, other, note = ask(s, "anyone"), ask(s, "anyone"), "\nSeen; </textarea> & fine\nin Zürich"
    page = open_as(s, slow_down(new_page(java_script_enabled=False)), "approver1", asked.path)
    page.get_by_label("Note").fill(note)
    s.sql("DELETE FROM tokens WHERE kind = 'browser'")
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("that click did nothing")
    page.get_by_label("Name").fill("approver1")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()
    expect(page.get_by_label("Note")).to_have_value(note)
    assert "Zürich" not in page.request.get(s.url + other.path).text()
    assert asked.status() == "pending"

    for last in ("Go back without a grant", "Save the grant"):
        page.get_by_text("Approve it for a while").click()
        button(page, "Review the grant").click()
        expect(button(page, last)).to_be_visible()
        expect(page.get_by_label("Note")).to_have_value(note)
        button(page, last).click()
    assert asked.result()["status"] == "allowed"
    assert "Zürich" in str(events(s, "approval.given", asked))
    assert "warden_note" not in [cookie["name"] for cookie in page.context.cookies()]


def test_a_kept_note_is_only_for_who_typed_it(s):
    asked, browser = ask(s, "anyone"), signed_in(s, "approver1")
    typist = browser.get(asked.path).field("typist")

    def click_too_late():
        browser.post(f"{asked.path}/deny", csrf="old", typist=typist, note="half a thought")
        assert browser.cookies["warden_note"]
        return "half a thought" in browser.get(asked.path).text

    assert click_too_late()
    browser.post("/signout", csrf=browser.get("/").field("csrf"))
    assert not browser.cookies["warden_note"]
    click_too_late()
    browser.follow_link(link(s, "approver2"))
    assert not browser.cookies["warden_note"]
    assert not click_too_late()  # in a tab that was left open
    del browser.cookies["warden_session"]
    assert browser.follow_link(link(s, "approver1")).status == 303
    assert "half a thought" in browser.get(asked.path).text


def test_another_site_cannot_plant_a_note(s):
    asked, browser = ask(s, "anyone"), Client(s)
    browser.post(f"{asked.path}/deny", {"Sec-Fetch-Site": "cross-site"}, note="planted")
    assert "warden_note" not in browser.cookies
    browser.post(f"{asked.path}/deny", {"Sec-Fetch-Site": "same-origin"}, note="typed")
    assert "warden_note" in browser.cookies


def test_the_buttons_are_in_view_below_a_long_file_and_go_when_time_is_up(s, page):
    asked = ask(s, "write_file", {"path": "/data/long", "content": "a line\n" * 4000})
    page.clock.install()
    open_as(s, page, "approver1", asked.path)
    for place in (0, 40_000, 1_000_000):
        page.evaluate("y => scrollTo(0, y)", place)
        for name in ("Approve", "Deny"):
            expect(button(page, name)).to_be_in_viewport(ratio=1)
    page.clock.fast_forward("01:00:01")
    expect(page.locator(".headline .status")).to_have_text("Expired")
    expect(button(page, "Approve")).to_have_count(0)


def test_without_javascript_the_page_reloads_when_its_time_is_up(s):
    asked = ask(s, "anyone")
    reply = signed_in(s, "approver1").get(asked.path)
    assert re.fullmatch(rf"3[56]\d\d; url={asked.path}", reply.headers["Refresh"])
