"""What people see of a change set: on the page, in Slack and in the terminal."""

import json
import secrets

import pytest
from playwright.sync_api import expect

from harness.agents import Agent
from harness.programs import run, wait_for
from harness.slack import TEAM, wait_until_sent
from harness.terminal import on_terminal
from harness.web import ask, button, open_as, signed_in

RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [shell, publish, apply, apply_by_two]}
tools:
  shell: {SCRIPT, hide: ['**/.env'], sandbox: {STAGED, time: 2m}}
  publish: {SCRIPT, sandbox: {STAGED, network: ['example.org:443']}}
  apply: {run: {kind: changes, action: apply}, sandbox: {STAGED}}
  apply_by_two: {run: {kind: changes, action: apply}, sandbox: {STAGED}}
rules:
  - {id: contained, tool: shell, contained: true, then: allow}
  - {id: network, tool: publish, then: ask}
  - {id: applies, tool: apply, then: ask, approval: {grant: {for: 1h}}}
  - {id: two, tool: apply_by_two, then: ask, approval: {count: 2}}
""".replace("STAGED", "mounts: [{host: data, at: /work, write: staged}]").replace(
    "SCRIPT",
    "parameters: {script: {type: string}}, run: {kind: code, language: shell, source: '${script}'}",
)
PHONE = {"width": 360, "height": 640}
EDITS = """
rm old.txt; echo three >>app.txt; echo new >a-new.txt; chmod 600 private.txt
printf '#!/bin/sh\\n' >z-run; chmod +x z-run; ln -s /etc z-link
"""


@pytest.fixture(scope="module")
def s(module_stack, slack):
    s = module_stack(RULES, slack.bot_settings())
    s.token, s.second = s.add_user("approver1"), s.add_user("approver2")
    s.auditor = s.add_user("auditor1", role="auditor")
    s.run("user", "set", "approver1", "--slack", f"{TEAM}:U0ONE")
    return s


class Work:
    """A session with a folder of its own, which has three files."""

    def __init__(self, s):
        self.s, self.session = s, secrets.token_hex(4)
        self.folder, self.at = s.data / self.session, f"/work/{self.session}"
        self.folder.mkdir()
        self.folder.chmod(0o777)
        for name in ("old.txt", "app.txt", "private.txt"):
            (self.folder / name).write_text("one\ntwo\n")
            (self.folder / name).chmod(0o666)

    def stage(self, script):
        parameters = {"script": f"set -e; cd {self.at}\n{script}"}
        request_id = self.s.ask("worker", "shell", parameters, session_id=self.session)
        result = self.s.result("worker", request_id)
        assert result["status"] == "succeeded", result
        return self

    def ask(self, tool="apply", **parameters):
        return ask(self.s, tool, parameters, session_id=self.session)

    def names(self):
        return sorted(file.name for file in self.folder.iterdir())


@pytest.fixture
def work(s):
    return Work(s)


def box(page, work, name):
    return page.get_by_role("checkbox", name=f"Leave out {work.at}/{name}", exact=True)


def listed(page, work):
    """Each heading of the list, and each line below it."""
    lines = page.locator("#changes h3, #changes li").all_inner_texts()
    return [" ".join(line.replace(f"{work.at}/", "").split()) for line in lines]


def test_the_page_lists_what_stands_out_first_and_then_the_diffs(s, work, page):
    asked = work.stage(EDITS).ask()
    summary = "6 files: 1 deleted, 3 added, 2 modified; 1 new executable; 1 link; 1 changed mode"
    open_as(s, page, "approver1")
    expect(page.locator(f"a[href='{asked.path}']")).to_contain_text(summary)
    page.goto(s.url + asked.path)
    expect(page.locator(".totals strong")).to_have_text(summary)
    assert listed(page, work) == [
        *("Deleted 1", "old.txt −2"),
        *("New executables 1", "z-run added, mode 755 +1"),
        *("Links 1", "z-link added, a link to /etc"),
        *("Changed modes 1", "private.txt mode 666 → 600"),
        *("Added 1", "a-new.txt +1"),
        *("Modified 1", "app.txt +1"),
    ]
    page.get_by_role("link", name=f"{work.at}/app.txt").click()
    expect(page.locator(":target .diff .added")).to_have_text("+three")
    expect(page.locator("#sandbox")).to_contain_text("/work, staged: changes are kept aside")
    expect(page.locator("#action")).to_contain_text("apply the session's staged changes")

    view = Agent(s, s.token).get(f"/v1/approvals/{asked.id}").json
    assert len(view["changes"]["files"]) == 6
    assert "changes" not in Agent(s, s.auditor).get(f"/v1/approvals/{asked.id}").json
    assert "+three" not in signed_in(s, "auditor1").get(asked.path).text


def test_commits_are_shown_as_commits(s, work, page):
    git = "git -c user.name=A -c user.email=a@example.org -c safe.directory='*'"
    start = f"echo '*.o' >.gitignore; git init -qb main; {git} add .; {git} commit -qm First"
    run("sh", "-ec", f"{start}; chmod -R a+rwX .", cwd=work.folder, check=True)
    work.stage(f"echo three >>app.txt; touch app.o; {git} commit -qam 'Count <b>on'")
    open_as(s, page, "approver1", work.ask().path)
    expect(page.locator(".totals strong")).to_have_text("1 file: 1 modified; 1 commit")
    card = page.locator("#changes")
    for text in ("Count <b>on", "refs/heads/main", "1 file that git ignores"):
        expect(card).to_contain_text(text)
    expect(card).not_to_contain_text("objects/")


def test_files_are_left_out_without_javascript_and_the_rest_is_undone(s, work, new_page):
    odd = "a\u202e<b>\\n.txt"
    asked = work.stage(f"rm old.txt; echo three >>app.txt; echo new >'{odd}'").ask()
    page = open_as(s, new_page(java_script_enabled=False, viewport=PHONE), "approver1", asked.path)
    box(page, work, "old.txt").check()
    box(page, work, r"a\xE2\x80\xAE<b>\x5Cn.txt").check()
    page.keyboard.press("Enter")  # decides nothing
    button(page, "Approve").click()
    assert asked.result()["status"] == "succeeded"
    assert work.names() == ["app.txt", "old.txt", "private.txt"]
    assert (work.folder / "app.txt").read_text() == "one\ntwo\nthree\n"

    page.goto(s.url + asked.path)
    expect(page.locator("#changes h2")).to_have_text("What was applied")
    assert listed(page, work) == [
        *("Modified 1", "app.txt +1"),
        *("Left out 2", r"a\xE2\x80\xAE<b>\x5Cn.txt", "old.txt"),
    ]
    assert "Undo" not in signed_in(s, "auditor1").get(asked.path).text
    button(page, "Undo").click()
    assert s.sql("SELECT 1 FROM requests WHERE undoes = %s", asked.id) == []
    button(page, "Undo them").click()
    wait_for(lambda: (work.folder / "app.txt").read_text() == "one\ntwo\n", "the undo")
    wait_for(lambda: "Undone by" in page.goto(s.url + asked.path).text(), "the page to tell of it")
    expect(page.locator("#changes")).to_contain_text("Undone by approver1")
    expect(button(page, "Undo")).to_have_count(0)


def test_ticks_last_through_the_review_of_a_grant_which_cannot_have_them(s, work, page):
    asked = work.stage("rm old.txt; echo new >new.txt").ask()
    open_as(s, page, "approver1", asked.path)
    page.get_by_text("Approve it for a while").click()
    button(page, "Review the grant").click()
    expect(button(page, "Save the grant")).to_be_in_viewport()
    expect(page.get_by_role("checkbox")).to_have_count(0)

    button(page, "Go back without a grant").click()
    box(page, work, "old.txt").check()
    page.get_by_text("Approve it for a while").click()
    button(page, "Review the grant").click()
    expect(page.locator("#grant")).to_contain_text("A grant cannot leave files out")
    expect(box(page, work, "old.txt")).to_be_checked()
    button(page, "Approve").click()
    assert asked.result()["status"] == "succeeded"
    assert work.names() == ["app.txt", "new.txt", "old.txt", "private.txt"]


def test_the_api_leaves_out_and_undoes(s, work):
    asked = work.stage("rm old.txt private.txt app.txt").ask("apply_by_two")
    first, second, auditor = (Agent(s, token) for token in (s.token, s.second, s.auditor))
    path = f"/v1/approvals/{asked.id}"
    for omit in ("x", [1], ["/work/no-such-file"]):
        assert first.send("POST", f"{path}/approve", json.dumps({"omit": omit})).status == 400
    assert first.send("POST", f"{path}/undo").status == 409
    for caller, name in ((first, "old.txt"), (second, "app.txt")):
        vote = json.dumps({"omit": [f"{work.at}/{name}"]})
        assert caller.send("POST", f"{path}/approve", vote).status == 200
    assert asked.result()["status"] == "succeeded"
    assert work.names() == ["app.txt", "old.txt"]

    assert first.get(path).json["may_undo"]
    assert auditor.send("POST", f"{path}/undo").status == 403
    undo = first.send("POST", f"{path}/undo").json["id"]
    wait_for(lambda: first.get(f"/v1/approvals/{undo}").json["status"] == "succeeded", "the undo")
    assert work.names() == ["app.txt", "old.txt", "private.txt"]
    assert first.get(path).json["undone_by"] == "approver1"


def test_the_buttons_stay_in_reach_of_thousands_of_files(s, work, page):
    script = "for i in $(seq 3000); do echo $i >file-$i; done; rm old.txt; chmod +x file-999"
    asked = work.stage(script).ask()
    page.set_viewport_size(PHONE)
    open_as(s, page, "approver1", asked.path)
    for fraction in (0, 0.5, 1):
        page.evaluate("f => scrollTo(0, f * document.body.scrollHeight)", fraction)
        for name in ("Approve", "Deny"):
            expect(page.locator("#decision button", has_text=name)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert [line.split()[0] for line in listed(page, work)[1:4:2]] == ["old.txt", "file-999"]
    page.evaluate("document.querySelectorAll('[value*=file-]').forEach(box => box.checked = true)")
    page.locator("#decision button.primary").click()
    assert asked.result()["status"] == "succeeded"
    assert work.names() == ["app.txt", "private.txt"]


def test_a_change_set_that_has_changed_says_so(s, work, page):
    asked = work.stage("rm old.txt").ask()
    open_as(s, page, "approver1", asked.path)
    expect(page.locator("#changes .problem")).to_have_count(0)
    work.stage("rm app.txt")
    button(page, "Approve").click()
    wait_for(lambda: "first asked about" in page.goto(s.url + asked.path).text(), "a new prompt")
    assert listed(page, work) == ["Deleted 2", "app.txt −2", "old.txt −2"]
    assert work.names() == ["app.txt", "old.txt", "private.txt"]


def test_a_job_that_is_not_contained_is_shown_with_what_it_would_run(s, work, page):
    asked = work.stage("echo 'echo surprise' >build.sh").ask("publish", script="sh build.sh")
    open_as(s, page, "approver1", asked.path)
    expect(page.locator("#changes .problem")).to_contain_text("run with these changes in place")
    expect(page.locator(".diff .added")).to_have_text("+echo surprise")
    expect(page.get_by_role("checkbox")).to_have_count(0)
    assert page.locator(".card").first.get_attribute("id") == "action"
    listing = s.run("approvals", "list", settings={"token": s.token}).stdout
    assert "With staged changes in place. 1 file: 1 added" in listing

    page.goto(s.url + Work(s).ask("publish", script="true").path)
    expect(page.locator("#action")).to_be_visible()
    expect(page.locator("#changes")).to_have_count(0)


@pytest.mark.parametrize(
    ("script", "line", "buttons"),
    [
        ("rm old.txt", "+0 -2 {}/old.txt", ["Approve", "Deny"]),
        ("echo CONTENT >'<!here>'", "+1 -0 {}/<!here>", ["Deny"]),
        ("touch $(seq 40); chmod +x 39", "New executables\n  +0 -0 {}/39", ["Deny"]),
    ],
)
def test_slack_gets_no_content_and_approves_only_what_it_shows(
    s, slack, work, script, line, buttons
):
    asked = work.stage(script).ask()
    wait_until_sent(s)
    [message] = [each for each in slack.messages if asked.path in each.text]
    assert line.format(work.at) in message.text
    assert "CONTENT" not in message.text
    assert list(message.buttons()) == buttons
    forged = message.buttons()["Deny"] | {"action_id": "approve"}
    reply = slack.click(s, forged, "U0ONE").text
    assert ("Approved" if "Approve" in buttons else "only on the web page") in reply


def test_the_terminal_shows_the_diff_as_text(s, work):
    asked = work.stage(r"rm old.txt; printf '\033[2J\nApprove?\n' >>app.txt").ask()
    shown = asked.decide("show", s.token).stdout
    assert "Staged changes: 2 files: 1 deleted, 1 modified\n  Deleted\n" in shown
    assert "\n    | +Approve?\n" in shown
    assert "\033" not in shown


def test_exec_repeats_the_summary_just_above_the_question(tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)
    (tmp_path / "data").mkdir()
    (tmp_path / "data").chmod(0o777)
    (tmp_path / "data/old.txt").write_text("one\n")
    session = {"session_id": secrets.token_hex(4)}
    script = "cd /work; rm old.txt; seq 200 >long.txt"
    stage = {"tool_name": "shell", "parameters": {"script": script}} | session
    argv = ["exec", "--rules", tmp_path / "rules.yaml", "--agent", "worker"]
    apply = {"tool_name": "apply", "parameters": {}} | session
    result, shown = on_terminal(argv, apply, b"n\n", before=[stage])
    assert result["status"] == "rejected"
    assert "    | +200" in shown
    assert shown.splitlines()[-5:] == [
        "Staged changes: 2 files: 1 deleted, 1 added",
        "  Deleted",
        "    +0 -1 /work/old.txt",
        "",
        "Approve? [y/N] ",
    ]
