"""An approval covers the preview that was shown, and no other effect."""

import json
import os
import pty
import secrets

import pytest
from playwright.sync_api import expect

from harness.programs import PATIENCE, wait_for
from harness.slack import Slack, wait_until_sent
from harness.terminal import read_question, start
from harness.web import Asked, Client, ask, button, open_as, signed_in

RULES = """
version: 1
agents:
  worker:
    auth: topic
    tools: [write, pair, granted, delete, purge, elsewhere, caller, noisy, declared]
tools:
  write: {WRITE}
  pair: {WRITE}
  granted: {WRITE}
  delete:
    parameters: {path: {type: path, base: /data}}
    run: {kind: file, action: delete, path: '${path}'}
    sandbox: {mounts: [{host: data, at: /data, write: true}]}
    preview: diff
  purge: {PURGE, preview: {tool: count}}
  elsewhere: {PURGE, preview: {tool: count_elsewhere}}
  caller: {NAME, preview: {tool: count}}
  noisy: {PURGE, preview: {tool: noise}}
  declared: {PURGE, preview: {tool: noise, binds: false}}
  count: {COUNT}
  count_elsewhere: {COUNT, pool: other}
  noise: {NAME, run: {kind: command, command: [cat, /proc/sys/kernel/random/uuid]}}
rules:
  - {id: asks, tool: [write, delete, purge, elsewhere, caller, noisy, declared], then: ask}
  - {id: pair, tool: pair, then: ask, approval: {count: 2}}
  - {id: granted, tool: granted, then: ask, approval: {grant: {for: 1h}}}
  - {id: diffs, tool: [write.diff, pair.diff, granted.diff, delete.diff], then: allow}
  - {id: counts, tool: [count, count_elsewhere, noise], then: allow}
"""
for key, text in {
    "WRITE": """parameters: {path: {type: path, base: /data}, content: {type: string}},
        run: {kind: file, action: write, path: '${path}', content: '${content}'},
        sandbox: {output: 1KiB, mounts: [{host: data, at: /data, write: true}]}, preview: diff""",
    "PURGE": """NAME, run: {kind: command, command: [rm, '/data/${name}']},
        sandbox: {mounts: [{host: data, at: /data, write: true}]}""",
    "COUNT": """NAME, run: {kind: command, command: [wc, -l, '/data/${name}']},
        sandbox: {mounts: [{host: data, at: /data}]}""",
    "NAME": "parameters: {name: {type: string, pattern: '[0-9a-f]+'}}",
}.items():
    RULES = RULES.replace(key, text)


def start_stack(make, settings=None):
    s = make(RULES, {"preview_deadline": "10m"} | (settings or {}))
    s.token, s.second = s.add_user("approver1"), s.add_user("approver2")
    return s


@pytest.fixture(scope="module")
def s(module_stack):
    s = start_stack(module_stack, {"executor.jobs": 4})
    s.start_executor(pools=["other"])
    yield s
    s.run("audit", "verify")


def put(file, content):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    file.chmod(0o666)


@pytest.fixture
def file(s):
    file = s.data / secrets.token_hex(8)
    put(file, "alice\n")
    return file


def write(s, file, content, tool="write"):
    return ask(s, tool, {"path": file.name, "content": content})


def look(asked, token=None):
    return json.loads(asked.decide("show", token or asked.stack.token, "--json").stdout)


def approve(asked, token=None):
    """The status at which the request comes to rest."""
    done = asked.decide("approve", token or asked.stack.token)
    assert done.returncode == 0, done.stderr
    busy = ("checking", "queued", "running")
    return wait_for(lambda: (status := asked.status()) not in busy and status, "the request")


def test_the_second_write_does_not_erase_the_first(s, file):
    bob, carol = write(s, file, "alice\nbob\n"), write(s, file, "alice\ncarol\n")
    before = look(carol)["preview"]
    assert "-bob" not in before["output"]["stdout"] and "changed" not in before
    assert approve(bob) == "succeeded"
    assert approve(carol) == "pending"
    assert file.read_text() == "alice\nbob\n"

    blind = carol.decide("approve", s.token)
    assert blind.returncode == 1 and "The preview has changed" in blind.stderr
    after = look(carol)["preview"]
    assert "-bob\n+carol\n" in after["output"]["stdout"] and after["changed"]
    assert carol.decide("approve", s.second).returncode == 1  # who has not looked
    api, path = Client(s, s.token), f"/v1/approvals/{carol.id}/approve"
    assert api.send("POST", path, json.dumps({"preview": before["digest"]})).status == 409
    assert api.send("POST", path, json.dumps({"preview": after["digest"]})).status == 200
    assert carol.result()["status"] == "succeeded"
    assert file.read_text() == "alice\ncarol\n"


def test_of_writes_that_are_approved_together_one_runs(stack):
    s = start_stack(stack, {"executor.jobs": 4})
    put(s.data / "f", "alice\n")
    writes = [write(s, s.data / "f", f"alice\n{n}\n") for n in range(4)]
    s.executors[0].stop()
    for asked in writes:
        assert asked.decide("approve", s.token).returncode == 0
    s.start_executor()
    wait_for(lambda: {w.status() for w in writes} <= {"pending", "succeeded"}, "all four")
    [winner] = [n for n, asked in enumerate(writes) if asked.status() == "succeeded"]
    assert (s.data / "f").read_text() == f"alice\n{winner}\n"


def test_a_file_that_has_appeared_is_not_deleted(s, file):
    file.unlink()
    asked = ask(s, "delete", {"path": file.name})
    put(file, "new\n")
    assert approve(asked) == "pending" and file.exists()
    assert "-new" in look(asked)["preview"]["output"]["stdout"]
    assert approve(asked) == "succeeded" and not file.exists()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"postgres://app:first-password@db\n", b"postgres://app:other-password@db\n"),
        (b"x\n" * 900 + b"a\n" + b"x\n" * 900, b"x\n" * 900 + b"b\n" + b"x\n" * 900),
        (b"caf\xe9\n", b"caf\xe8\n"),
        (b"\0a", b"\0b"),
    ],
    ids=["masked", "cut", "no UTF-8", "binary"],
)
def test_a_change_that_the_text_of_the_preview_hides_counts(s, file, before, after):
    put(file, before)
    asked = ask(s, "delete", {"path": file.name}) if len(before) < 99 else write(s, file, "x\n")
    put(file, after)
    assert approve(asked) == "pending" and file.read_bytes() == after


@pytest.mark.parametrize(
    ("tool", "end"), [("purge", "succeeded"), ("elsewhere", "succeeded"), ("caller", "allowed")]
)
def test_one_row_does_not_become_901(s, file, tool, end):
    asked = ask(s, tool, {"name": file.name})
    assert look(asked)["preview"]["output"]["stdout"].startswith("1 ")
    put(file, "row\n" * 901)
    assert approve(asked) == "pending" and file.exists()
    assert look(asked)["preview"]["output"]["stdout"].startswith("901 ")
    assert approve(asked) == end
    assert asked.result()["decided_by"] == ["approver1"]


def test_a_write_too_large_to_carry_its_preview_is_bound_too(s, file):
    parameters = {"path": file.name, "content": "\u202e" * 56_000}  # six bytes each in a job
    request = {"request_id": file.name, "tool_name": "write", "parameters": parameters}
    s.publish("requests.worker", json.dumps(request, ensure_ascii=False))
    assert s.result("worker", file.name, final=False)["status"] == "pending"
    [row] = s.sql("SELECT id, digest FROM requests WHERE request_id = %s", file.name)
    asked = Asked(s, row["id"], file.name, row["digest"])
    put(file, "bob\n")
    assert approve(asked) == "pending" and file.read_text() == "bob\n"
    assert not [job for job in s.read("jobs.default") if job["id"] == asked.id]
    look(asked)
    assert approve(asked) == "succeeded"


def test_asking_again_refreshes_the_preview_and_voids_approvals_of_the_old(s, file):
    first = write(s, file, "new\n", "pair")
    assert approve(first) == "pending"
    digest = look(first)["preview"]["digest"]
    same = look(write(s, file, "new\n", "pair"))
    assert (same["preview"]["digest"], same["needs"][0]["approved_by"]) == (digest, ["approver1"])

    put(file, "meanwhile\n")
    last = write(s, file, "new\n", "pair")
    assert first.decide("approve", s.second).returncode == 1
    fresh = look(last, s.second)
    assert "-meanwhile" in fresh["preview"]["output"]["stdout"]
    assert fresh["needs"][0]["approved_by"] == []
    for is_void in (False, True):
        s.sql("UPDATE approvals SET is_void = %s WHERE prompt = %s", is_void, first.id)
        assert (s.run("audit", "verify", check=False).returncode == 0) == is_void
    assert approve(last, s.second) == "pending"
    look(last)
    assert approve(last) == "succeeded"


def test_a_grant_covers_only_the_effect_that_its_giver_saw(s, file):
    given = write(s, file, "new\n", "granted")
    assert given.decide_on_page("grant", signed_in(s, "approver1"), **{"for": 60_000}).status == 303
    assert given.result()["status"] == "succeeded"
    put(file, "alice\n")
    again = s.ask("worker", "granted", {"path": file.name, "content": "new\n"})
    assert s.result("worker", again, final=False)["status"] == "succeeded"
    put(file, "bob\n")
    assert write(s, file, "new\n", "granted").status() == "pending"


def test_a_preview_that_never_repeats_has_to_be_declared(s, file):
    page = signed_in(s, "approver1")
    noisy = ask(s, "noisy", {"name": file.name})
    assert "binds nothing" not in page.get(noisy.path).text
    assert approve(noisy) == "pending" and file.exists()
    assert "binds: false" in page.get(noisy.path).text
    declared = ask(s, "declared", {"name": file.name})
    assert "binds nothing" in page.get(declared.path).text
    assert "binds nothing" in declared.decide("show", s.token).stdout
    assert approve(declared) == "succeeded"


def test_a_dry_run_that_the_rules_no_longer_allow_is_not_made_again(stack):
    s = start_stack(stack)
    put(s.data / "aa", "row\n")
    asked = ask(s, "purge", {"name": "aa"})
    s.reload_rules(RULES.replace("tool: [count, ", "tool: ["))
    assert asked.decide("approve", s.token).returncode == 1
    assert "do not allow count" in look(asked)["preview"]["missing"]
    assert approve(asked) == "succeeded"
    assert len(s.sql("SELECT id FROM requests WHERE parent <> ''")) == 1


def test_an_old_page_does_not_approve_a_new_preview(s, file, page):
    old = write(s, file, "new\n")
    open_as(s, page, "approver1", old.path)
    put(file, "bob\n")
    newer = write(s, file, "new\n")
    look(newer)  # in another tab
    button(page, "Approve").click()
    expect(page.locator("main")).to_contain_text("The preview has changed")
    page.goto(s.url + newer.path)
    expect(page.locator("#preview")).to_contain_text("has changed")
    button(page, "Approve").click()
    assert newer.result()["status"] == "succeeded"


def test_slack_asks_again_and_leads_to_the_page(stack):
    with Slack() as slack:
        s = start_stack(stack, slack.bot_settings())
        put(s.data / "f", "alice\n")
        asked = write(s, s.data / "f", "new\n")
        wait_until_sent(s)
        put(s.data / "f", "bob\n")
        assert approve(asked) == "pending"
        wait_until_sent(s)
        assert len(slack.messages) == 2
        last = json.dumps([call.json for call in slack.calls if "ts" not in call.json][-1])
        assert "Its preview has changed" in last and '"Approve"' not in last


def test_exec_asks_again_with_the_new_preview(tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)
    (tmp_path / "data").mkdir()
    (tmp_path / "data").chmod(0o777)
    put(file := tmp_path / "data/f", "alice\n")
    near, far = pty.openpty()
    argv = ["exec", "--rules", tmp_path / "rules.yaml", "--agent", "worker"]
    request = {"tool_name": "write", "parameters": {"path": "f", "content": "new\n"}}
    process = start(argv, [request], ["setsid", "--ctty"], stdin=far)
    try:
        assert b"-alice" in read_question(near)
        put(file, "bob\n")
        os.write(near, b"y\n")
        again = read_question(near)
        assert b"-bob" in again and b"has changed" in again and file.read_text() == "bob\n"
        os.write(near, b"y\n")
        assert json.loads(process.communicate(timeout=PATIENCE)[0])["status"] == "succeeded"
    finally:
        process.kill()
        os.close(near)
        os.close(far)
