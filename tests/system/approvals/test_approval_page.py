"""People decide in a real browser."""

import pytest
from playwright.sync_api import expect

from harness.web import PASSWORD, ask, asking_rules, button, open_as

HOSTILE = "</code></pre><img src=x onerror=alert(1)>\"'{{csrf}}&lt;\u202e\u200b\x1b[2J\r"
HOSTILE_SHOWN = (
    "</code></pre><img src=x onerror=alert(1)>\"'{{csrf}}&lt;\\u{202E}\\u{200B}\\u{1B}[2J\\u{D}"
)


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(asking_rules())
    s.add_user("approver1", password=PASSWORD)
    s.add_user("approver2")
    s.add_user("auditor1", role="auditor")
    return s


def test_sign_in_and_approve_runs_the_job_once(s, page):
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    script = "echo ran >> /data/runs\necho hello from the sandbox"
    asked = ask(s, "shell", {"script": script}, justification="The disk is full.")

    page.goto(s.url)
    page.get_by_label("Name").fill("approver1")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()
    page.locator(f'a[href="{asked.path}"]').click()
    expect(page.locator("#action")).to_contain_text(script)
    expect(page.locator("#sandbox")).to_contain_text(f"/data, writable (the host's {s.data})")
    expect(page.locator("#sandbox")).to_contain_text("20s")
    expect(page.locator("#claims")).to_contain_text("The disk is full.")
    expect(page.locator(".headline")).to_contain_text("This needs a person.")
    expect(page.locator(".headline")).to_contain_text("m left")
    assert not (s.data / "runs").exists()
    button(page, "Approve").click()

    result = asked.result()
    assert (result["status"], result["decided_by"]) == ("succeeded", ["approver1"])
    assert result["output"]["stdout"] == "hello from the sandbox\n"
    assert (s.data / "runs").read_text() == "ran\n"
    expect(page.locator("#result")).to_contain_text("hello from the sandbox")
    expect(page.locator("#result")).to_contain_text("approver1")
    expect(button(page, "Approve")).to_have_count(0)
    assert complaints == []

    button(page, "Sign out").click()
    page.goto(s.url + asked.path)
    expect(page.get_by_label("Password")).to_be_visible()
    s.run("audit", "verify")


def test_deny_with_a_note_by_keyboard_without_javascript(s, new_page):
    asked = ask(s, "shell", {"script": "touch /data/denied"})
    page = open_as(s, new_page(java_script_enabled=False), "approver1", asked.path)
    page.get_by_label("Note").fill("Not during the sale\n& not in Zürich.")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    result = asked.result()
    assert (result["status"], result["decided_by"]) == ("rejected", ["approver1"])
    assert "Not during the sale\n& not in Zürich." in result["reason"]
    assert "Not during the sale\n& not" in page.locator("#result").inner_text()
    assert not (s.data / "denied").exists()


def test_the_page_says_who_has_approved_and_who_may(s, new_page):
    asked = ask(s, "two")
    first = open_as(s, new_page(), "approver1", asked.path)
    expect(first.locator("#decision")).to_contain_text("Still needs 2")
    button(first, "Approve").click()
    expect(first.locator("#decision")).to_contain_text("Approved by approver1")
    expect(first.locator("#decision")).to_contain_text("Still needs 1")
    expect(button(first, "Approve")).to_have_count(0)
    expect(button(first, "Deny")).to_have_count(1)

    auditor = open_as(s, new_page(), "auditor1", asked.path)
    expect(auditor.locator("#decision")).to_contain_text("may not decide")
    expect(auditor.locator("#decision button")).to_have_count(0)

    button(open_as(s, new_page(), "approver2", asked.path), "Approve").click()
    assert sorted(asked.result()["decided_by"]) == ["approver1", "approver2"]
    button(first, "Deny").click()
    expect(first.locator("main")).to_contain_text("no longer waits")


def test_hostile_text_stays_text(s, page):
    parameters = {"path": "/data/<b>x", "content": HOSTILE}
    asked = ask(s, "write_file", parameters, justification=HOSTILE, source_log_line=HOSTILE)
    open_as(s, page, "approver1", asked.path)
    assert page.locator(".run dd").all_text_contents() == ["write", "/data/<b>x", HOSTILE_SHOWN]
    assert page.locator("#claims dd").all_text_contents() == [HOSTILE_SHOWN] * 2
    assert page.locator(".run mark").count() == 2
    assert page.locator("main img, main b").count() == 0

    page.goto(s.url)
    expect(page.locator(f'a[href="{asked.path}"]')).to_contain_text("<img src=x")
    assert page.locator("main img, main b").count() == 0

    page.goto(s.url + asked.path)
    page.get_by_label("Note").fill("<b>no</b>")
    button(page, "Deny").click()
    expect(page.locator("#result")).to_contain_text("<b>no</b>")

    printing = ask(s, "shell", {"script": "echo '<b>out</b>'; echo '<b>err</b>' >&2"})
    page.goto(s.url + printing.path)
    button(page, "Approve").click()
    expect(page.locator("#result pre")).to_have_text(["<b>out</b>", "<b>err</b>"])


def test_a_long_action_is_whole_and_fits_a_phone(s, new_page):
    content = "\n" + "x" * 20_000 + " " * 2000 + "\n" * 500 + "the very end"
    asked = ask(s, "write_file", {"path": "/data/" + "y" * 200, "content": content})
    page = open_as(s, new_page(viewport={"width": 320, "height": 640}), "approver1", asked.path)
    assert page.locator(".run dd").last.text_content() == content
    expect(page.locator(".run dt").last).to_contain_text("502 lines")
    out_of_sight = """[document.documentElement, ...document.querySelectorAll("pre")].filter(
        e => e.scrollWidth > e.clientWidth
          || (e.tagName == "PRE" && e.scrollHeight > e.clientHeight)).length"""
    assert page.evaluate(out_of_sight) == 0


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ('echo "a b"   c # comment', "echo 'a b' c"),
        (["echo", "a; rm x", "", "it's"], "echo 'a; rm x' '' 'it'\\''s'"),
        ("A=1 cat a 2>&1 | wc -l >>/tmp/n && true", "A=1 cat a 2>&1 | wc -l >> /tmp/n && true"),
        ("true\nfalse || echo 'x\ny'", "true; false || echo 'x\\ny'"),
    ],
)
def test_a_command_is_shown_as_the_words_that_run(s, page, command, shown):
    open_as(s, page, "approver1", ask(s, "run_command", {"command": command}).path)
    assert page.locator(".run dd").all_text_contents() == [shown]
