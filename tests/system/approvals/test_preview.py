"""A dry run goes before the question: what runs, when nothing does, and who sees its output."""

import base64
import hashlib
import json
import re
import secrets

import pytest
import yaml
from playwright.sync_api import expect

from harness.programs import ROOT, json_lines, wait_for
from harness.rule_files import check, rule_file
from harness.slack import Slack, wait_until_sent
from harness.terminal import on_terminal
from harness.web import Asked, Client, ask, link, signed_in

BINARY = (
    f"The present one has 2 bytes, with the SHA-256 {hashlib.sha256(bytes([0, 1])).hexdigest()}."
)
RULES = """
version: 1
programs: [kubectl, git]
agents:
  worker:
    auth: topic
    tools: [write, edit, delete, save, kubectl, command, slow, python, same, drop]
tools:
  write:
    parameters: {path: {type: path, base: /data}, content: {type: string}}
    run: {kind: file, action: write, path: '${path}', content: '${content}'}
    sandbox: {mounts: [{host: data, at: /data, write: true}]}
    preview: diff
  edit:
    parameters: {path: {type: path, base: /data}, old: {type: string}, new: {type: string}}
    run: {kind: file, action: edit, path: '${path}', old: '${old}', new: '${new}', encoding: base64}
    sandbox: {mounts: [{host: data, at: /data, write: true}]}
    preview: diff
  delete:
    parameters: {path: {type: path, base: /data}}
    run: {kind: file, action: delete, path: '${path}'}
    sandbox: {mounts: [{host: data, at: /data, write: true}]}
    preview: diff
  save:
    parameters: {content: {type: string}}
    run: {kind: file, action: write, path: /work/notes, content: '${content}'}
    sandbox: {workspace: true}
    preview: diff
  kubectl:
    parameters: {command: {type: command}}
    preview:
      - {tool: dry, subcommand: {apply: diff}}
      - {tool: dry, append: [--dry-run=server]}
  command:
    parameters: {command: {type: command}}
    preview: {tool: dry, append: --dry-run}
  dry:
    parameters: {command: {type: command}}
    run: {kind: command, command: '${command}'}
    sandbox: {env: {PATH: /nowhere}}
  slow:
    parameters: {text: {type: string, pattern: '[0-9a-f]+'}}
    preview: {tool: wait, parameters: {file: 'go-${text}'}, binds: false}
  wait:
    parameters: {file: {type: string, pattern: '[-a-z0-9]+'}}
    run:
      kind: code
      language: shell
      source: 'until rm /data/${file} 2>/dev/null; do sleep 0.05; done; echo waited'
    sandbox: {time: 10m, mounts: [{host: data, at: /data, write: true}]}
  python:
    parameters: {code: {type: string}}
    run: {kind: code, language: python, source: '${code}'}
    preview: {tool: say, parameters: {text: '${code}'}}
  say:
    parameters: {text: {type: string}}
    run: {kind: command, command: [echo, '${text}']}
  same:
    parameters: {text: {type: string}}
    run: {kind: command, command: [echo, '${text}']}
    preview: {tool: say}
  drop:
    parameters: {path: {type: path, base: /data}}
    preview: {tool: read}
  read:
    parameters: {path: {type: path, base: /data}}
    run: {kind: file, action: read, path: '${path}', offset: 0}
    sandbox: {mounts: [{host: data, at: /data}]}
rules:
  - {id: edits, tool: [edit, drop], then: ask}
  - {id: edit-diffs, tool: [edit.diff, read], then: allow}
  - {id: asks, tool: [write, delete, save, kubectl, command, slow, same], then: ask, alert: true}
  - {id: python, tool: python, then: allow}
  - {id: os, tool: python, when: {code: {imports: os}}, then: ask}
  - {id: dry, tool: [write.diff, delete.diff, save.diff, wait, say], agent: worker, then: allow}
  - id: dry-commands
    tool: dry
    when: {command: {flags: {dry-run: server, namespace: any, filename: any, now: any}}}
    then: allow
  - {id: dry-opaque, tool: dry, when: {command: {opaque: true}}, then: allow}
  - {id: opaque, tool: command, when: {command: {opaque: true}}, then: ask}
  - {id: private, tool: write.diff, when: {path: {is: /data/private}}, then: ask}
  - {id: hidden, tool: write.diff, when: {path: {is: /data/hidden}}, then: deny}
"""


@pytest.fixture(scope="module")
def s(module_stack, tmp_path_factory):
    workspaces = tmp_path_factory.mktemp("workspaces")
    stack = module_stack(RULES, {"preview_deadline": "10m", "executor.workspaces": workspaces})
    stack.token = stack.add_user("approver1")
    yield stack
    stack.run("audit", "verify")


@pytest.fixture
def name():
    return secrets.token_hex(8)


def preview_of(asked):
    return json.loads(asked.decide("show", asked.stack.token, "--json").stdout)["preview"]


def side_jobs(s, request_id):
    query = "SELECT j.* FROM requests j JOIN requests r ON j.parent = r.id WHERE r.request_id = %s"
    return s.sql(query, request_id)


@pytest.mark.parametrize(
    ("before", "after", "printed"),
    [
        (b"a\nb\n", "a\nc\n", "--- P\n+++ P\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"),
        (None, "a\n", "--- /dev/null\n+++ P\n@@ -0,0 +1 @@\n+a\n"),
        (b"a\n", "", "--- P\n+++ P\n@@ -1 +0,0 @@\n-a\n"),
        (b"a\n", None, "--- P\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n"),
        (b"\x00\x01", "a\n", f"Binary files P and P differ\n{BINARY}\n"),
        (b"a\n", "a\n", "P would stay as it is.\n"),
        (None, "", "P would be made, and be empty.\n"),
        (b"", None, "P is empty, and would be deleted.\n"),
        (None, None, "P does not exist, so the delete would fail.\n"),
    ],
)
def test_the_diff_shows_the_change_and_makes_none(s, name, before, after, printed):
    file = s.data / name / "f"
    if before is not None:
        file.parent.mkdir()
        file.write_bytes(before)
    content = {} if after is None else {"content": after}
    preview = preview_of(ask(s, "write" if content else "delete", {"path": f"{name}/f"} | content))
    assert preview["output"]["stdout"] == printed.replace("P", f"/data/{name}/f")
    assert [mount["write"] for mount in preview["action"]["sandbox"]["mounts"]] == [False]
    assert (file.read_bytes() if file.parent.exists() else None) == before


def test_the_diff_follows_no_link(s, name):
    (s.data / name).symlink_to("/etc/passwd")
    output = preview_of(ask(s, "write", {"path": name, "content": ""}))["output"]
    assert output["stdout"] == "" and "symbolic link" in output["stderr"]


def test_the_diff_reads_the_workspace(s, name):
    first = ask(s, "save", {"content": "old\n"}, session_id=name)
    first.decide("approve", s.token)
    assert first.result()["status"] == "succeeded"
    second = ask(s, "save", {"content": "new\n"}, session_id=name)
    assert preview_of(second)["output"]["stdout"].endswith("-old\n+new\n")


def test_only_approvers_see_the_output(s, name):
    (s.data / name).write_text("for approvers\n")
    (s.data / name).chmod(0o666)
    asked = ask(s, "write", {"path": name, "content": "new\n"})
    [job] = side_jobs(s, asked.request_id)
    auditor = s.add_user("auditor1", role="auditor")
    assert "| -for approvers\n" in asked.decide("show", s.token).stdout
    assert "for approvers" in signed_in(s, "approver1").get(asked.path).text
    asked.decide("approve", s.token)
    assert asked.result()["status"] == "succeeded"
    assert (s.data / name).read_text() == "new\n"

    page, agent = signed_in(s, "auditor1"), Client(s, s.agent_token("worker"))
    replies = [
        page.get(asked.path),
        Client(s, auditor).get(f"/v1/approvals/{asked.id}"),
        agent.get(f"/v1/requests/{asked.request_id}"),
        page.get(f"/requests/{job['id']}"),
        Client(s, auditor).get(f"/v1/approvals/{job['id']}"),
        agent.get(f"/v1/requests/{job['id']}"),
        agent.get(f"/v1/requests/{job['request_id']}"),
        Client(s, auditor).send("POST", f"/v1/approvals/{job['id']}/deny"),
    ]
    assert [reply.status for reply in replies] == [200] * 3 + [404] * 5
    alerts = [alert for alert in s.read("alerts") if alert["request_id"] == asked.request_id]
    assert len(alerts) == 1
    seen = [reply.text for reply in replies] + [json.dumps(s.read("results.worker") + alerts)]
    assert not any("for approvers" in text for text in seen)
    assert job["id"] in s.run("audit", "show", asked.id).stdout
    story = s.run("audit", "show", job["id"], "--json").stdout
    output = json_lines(story)[-1]["payload"]["output"]
    assert (output["stdout"], output["exit_code"]) == ("[masked]", 0)
    assert "for approvers" not in story + str(s.sql("TABLE audit_log"))


def test_the_trail_does_not_show_the_output_in_base64(s, name):
    (s.data / name).write_bytes(content := b"\xe9 for approvers")
    (s.data / name).chmod(0o666)
    asked, encoded = ask(s, "drop", {"path": name}), base64.b64encode(content).decode()
    assert preview_of(asked)["output"]["stdout_base64"] == encoded
    [job] = side_jobs(s, asked.request_id)
    story = s.run("audit", "show", job["id"], "--json").stdout
    assert encoded not in story + str(s.sql("TABLE audit_log"))


def test_an_edit_and_its_diff_hide_no_change(s, name, page):
    file = s.data / name
    file.write_bytes(b"x://a:password@h\none\ftwo\n")
    file.chmod(0o666)
    asked = ask(s, "edit", {"path": name, "old": "DA==", "new": "6Q=="})
    page.goto(link(s, "approver1", "--request", asked.id))
    page.get_by_role("button").click()
    shown = asked.decide("show", s.token).stdout
    for words in r"-one\u{C}two", r"+one\xE9two", "a:[masked]@h", "Secrets in it are hidden":
        expect(page.locator("#preview")).to_contain_text(words)
        assert words in shown
    assert r"Replaces (1 bytes, decoded): \u{C}" in shown
    asked.decide("approve", s.token)
    assert asked.result()["status"] == "succeeded"
    assert file.read_bytes() == b"x://a:password@h\none\xe9two\n"


def test_the_page_colours_the_diff_and_keeps_text_as_text(s, name, page):
    hostile = "</code></pre><script>document.title='x'</script>"
    (s.data / name).write_text(f"- item\n{hostile}\n")
    asked = ask(s, "write", {"path": name, "content": "- item\n++ more\n"})
    page.goto(link(s, "approver1", "--request", asked.id))
    page.get_by_role("button").click()
    expect(page.locator("#preview .removed")).to_have_text("-" + hostile)
    expect(page.locator("#preview .added")).to_have_text("+++ more")
    expect(page.locator("#preview script")).to_have_count(0)
    colours = page.locator(".diff span").evaluate_all(
        "all => all.map(e => getComputedStyle(e).color)"
    )
    assert len(set(colours)) == 4


@pytest.mark.parametrize(
    ("tool", "command", "dry_run"),
    [
        ("kubectl", "kubectl -n a apply -f x.yaml", "kubectl -n a diff -f x.yaml"),
        (
            "kubectl",
            "kubectl -n a delete pod x --now",
            "kubectl -n a delete pod x --now --dry-run=server",
        ),
        (
            "kubectl",
            "kubectl -n apply delete pod x",
            "kubectl -n apply delete pod x --dry-run=server",
        ),
        ("kubectl", "kubectl -n apply apply -f x", "kubectl -n apply apply -f x --dry-run=server"),
        (
            "kubectl",
            "kubectl -n a run x -- sleep 1",
            "kubectl -n a run x --dry-run=server -- sleep 1",
        ),
        ("command", "sync a # comment", "sync a --dry-run"),
    ],
)
def test_a_command_becomes_its_dry_run(s, tool, command, dry_run):
    [step] = preview_of(ask(s, tool, {"command": command}))["action"]["run"]["steps"]
    assert step["pipeline"] == [{"words": dry_run.split()}]


@pytest.mark.parametrize(
    ("tool", "parameters", "why"),
    [
        ("kubectl", {"command": "kubectl delete pod a; kubectl delete pod b"}, "several parts"),
        ("kubectl", {"command": "kubectl delete pod a | cat"}, "several parts"),
        ("kubectl", {"command": "sh -c 'kubectl delete pod a'"}, "several parts"),
        ("kubectl", {"command": "kubectl delete pod a >/data/x"}, "redirects"),
        ("kubectl", {"command": "kubectl delete pod a --dry-run=none"}, "its own --dry-run"),
        ("kubectl", {"command": "kubectl delete pod -l -- a"}, "could take the added words"),
        ("kubectl", {"command": "kubectl exec a -- rm x"}, "as a dry run: the command is opaque"),
        ("command", {"command": "rm $FILE"}, "opaque"),
        ("command", {"command": "rsync a b --log-file"}, "could take the added words"),
        ("command", {"command": "git config a.b c"}, "would not be read as flags"),
        ("same", {"text": "a"}, "just what the request does"),
        ("write", {"path": "private", "content": ""}, "by themselves (ask"),
        ("write", {"path": "hidden", "content": ""}, "by themselves (deny"),
    ],
)
def test_a_doubtful_dry_run_does_not_run_and_the_page_says_why(s, tool, parameters, why):
    asked = ask(s, tool, parameters)
    assert side_jobs(s, asked.request_id) == []
    page = signed_in(s, "approver1").get(asked.path).text
    assert why in re.search("There is no preview: (.*)", page)[1]


def running_preview(s, name):
    request_id = s.ask("worker", "slow", {"text": name})

    def running():
        return [job for job in side_jobs(s, request_id) if job["status"] == "running"]

    return request_id, wait_for(running, "the dry run")[0]


def test_nobody_is_asked_before_the_preview_or_its_deadline(s, name):
    request_id, job = running_preview(s, name)
    listed = s.run("approvals", "list", "--json", settings={"token": s.token}).stdout
    assert request_id not in listed + json.dumps(s.read("results.worker"))
    early = Client(s, s.add_user("admin9", role="admin")).send(
        "POST", f"/v1/approvals/{job['parent']}/approve"
    )
    assert (early.status, "does not wait yet" in early.text) == (409, True)
    s.sql("UPDATE requests SET due_at = now() WHERE id = %s", job["parent"])
    assert s.result("worker", request_id, final=False)["status"] == "pending"
    shown = s.run("approvals", "show", job["parent"], settings={"token": s.token}).stdout
    assert "There is no preview: the dry run did not finish in time" in shown
    assert side_jobs(s, request_id)[0]["stop_reason"]
    s.run("approvals", "approve", job["parent"], settings={"token": s.token})
    assert s.result("worker", request_id)["status"] == "allowed"
    (s.data / f"go-{name}").touch()


def test_a_warden_that_dies_during_the_dry_run_asks_once_and_keeps_it_out_of_slack(stack, name):
    with Slack() as slack:
        s = stack(RULES, slack.bot_settings() | {"preview_deadline": "10m"})
        s.token = s.add_user("approver1")
        request_id, job = running_preview(s, name)
        wait_until_sent(s)  # or the kill may fall between the alert's post and the record of it
        s.wardens[0].kill()
        (s.data / f"go-{name}").touch()
        s.start_warden()
        asked = Asked(s, job["parent"], request_id, "")
        wait_for(lambda: asked.status() == "pending", "the prompt")
        assert preview_of(asked)["output"]["stdout"] == "waited\n"
        wait_until_sent(s)
        asked.decide("approve", s.token)
        wait_until_sent(s)
        assert len(side_jobs(s, request_id)) == 1
        assert sorted(m.title for m in slack.messages) == ["Alert: a rule matched", "Approved"]
        sent = json.dumps([call.json for call in slack.calls])
        assert "waited" not in sent and job["id"] not in sent


def test_a_request_whose_preview_ends_last_does_not_displace_a_later_one(s, name):
    (older, first), (newer, second) = running_preview(s, name), running_preview(s, name)
    s.sql("UPDATE requests SET due_at = now() WHERE id = %s", second["parent"])
    assert s.result("worker", newer, final=False)["status"] == "pending"
    s.sql("UPDATE requests SET due_at = now() WHERE id = %s", first["parent"])
    assert newer in s.result("worker", older)["reason"]
    s.run("approvals", "approve", second["parent"], settings={"token": s.token})
    assert s.result("worker", newer)["status"] == "allowed"


def test_a_check_and_then_a_preview(s):
    asked = ask(s, "python", {"code": "import os; print(2)"})
    assert preview_of(asked)["output"]["stdout"] == "import os; print(2)\n"
    asked.decide("approve", s.token)
    assert asked.result()["output"]["stdout"] == "2\n"
    events = json_lines(s.run("audit", "show", asked.id, "--json").stdout)
    kinds = [event["kind"].split(".")[1] for event in events]
    assert kinds[:5] == ["received", "checking", "decided", "checking", "pending"]


@pytest.mark.parametrize(
    ("tool", "parameters", "shown"),
    [
        ("write", {"path": "f", "content": "a\u202eb\n"}, "| -old"),
        ("slow", {"text": "0"}, "There is no preview: the dry run did not finish in time"),
    ],
)
def test_exec_shows_the_preview_at_its_prompt(tmp_path, tool, parameters, shown):
    (tmp_path / "rules.yaml").write_text(RULES)
    (tmp_path / "config.yaml").write_text(f"preview_deadline: {'1s' if tool == 'slow' else '10m'}")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "f").write_text("old\n")
    (tmp_path / "data" / "f").chmod(0o666)
    argv = ["exec", "--rules", tmp_path / "rules.yaml", "--agent", "worker"]
    argv += ["--config", tmp_path / "config.yaml"]
    result, screen = on_terminal(argv, {"tool_name": tool, "parameters": parameters}, b"y\n")
    assert shown in screen and "\u202e" not in screen
    assert result["status"] in ("succeeded", "allowed") and "old" not in json.dumps(result)


COMMAND = "run: {kind: command, command: '${c}'}"


@pytest.mark.parametrize(
    ("tool", "complaint"),
    [
        (f"{COMMAND}, preview: diff", "is for a file tool"),
        (f"{COMMAND}, preview: dry", "expected diff, or a dry run"),
        (f"{COMMAND}, preview: {{tool: u}}", 'unknown tool "u"'),
        ("preview: {tool: t, append: -n}", 'has no "run"'),
        (f"{COMMAND}, preview: {{tool: t}}", "this would run the very command"),
        (f"{COMMAND}, preview: {{tool: t, parameters: {{c: '${{c}} -n'}}}}", "and nothing else"),
        (f"{COMMAND}, preview: {{tool: t, parameters: {{c: ls}}, append: -n}}", "do nothing"),
        (f"{COMMAND}, preview: {{tool: t, parameters: {{d: ls}}}}", 'unknown parameter "d"'),
        (f"{COMMAND}, preview: {{tool: t, subcommand: {{a: a}}}}", "another subcommand"),
    ],
)
def test_mistakes_in_a_preview_are_named(tmp_path, tool, complaint):
    done = check(tmp_path, rule_file("c: {type: command}", tool=tool))
    assert done.returncode == 2
    assert "rules.yaml:7:" in done.stderr and complaint in done.stderr


def test_the_manual_s_example_previews_what_it_says(stack):
    manual = (ROOT / "docs/approvals.md").read_text()
    rules = yaml.safe_load(re.search("## Previews.*?```yaml\n(.*?)```", manual, re.DOTALL)[1])
    rules["tools"]["kubectl_dry"]["sandbox"] = {"env": {"PATH": "/nowhere"}}
    agents = {"worker": {"auth": "topic", "tools": ["write_file", "kubectl"]}}
    s = stack(rules | {"version": 1, "programs": ["kubectl"], "agents": agents})
    s.token = s.add_user("approver1")
    for command, dry_run in [
        ("kubectl apply -f /data/a.yaml", "kubectl diff"),
        ("kubectl delete pod a", "--dry-run=server"),
    ]:
        assert dry_run in preview_of(ask(s, "kubectl", {"command": command}))["summary"]
    assert (
        "+a" in preview_of(ask(s, "write_file", {"path": "f", "content": "a"}))["output"]["stdout"]
    )
