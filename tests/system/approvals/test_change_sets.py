"""Rules and people judge a session's staged changes, and only those changes become real."""

import json
import os
import pty
import secrets
import signal
from contextlib import contextmanager

import psycopg
import pytest

from harness import trails
from harness.programs import BIN, PATIENCE, ROOT, json_lines, run, wait_for
from harness.terminal import read_question, start
from harness.web import Client, ask, signed_in

# Each session has a folder of its own under `data`, so that the tests share one stack.
RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [shell, apply, pair, granted, previewed, publish, broken]}
tools:
  shell:
    parameters: {command: {type: command}}
    run: {kind: command, command: '${command}'}
    hide: ['**/.env', '**/.env.*']
    sandbox: {mounts: [STAGED]}
  apply: {APPLY}
  pair: {APPLY}
  granted: {APPLY}
  previewed: {APPLY, preview: {tool: peek}}
  peek:
    run: {kind: command, command: [cat, /out/note]}
    sandbox: {mounts: [{host: data/out, at: /out}]}
  publish:
    run: {kind: command, command: [sh, /work/publish.sh]}
    sandbox: {mounts: [STAGED, {host: data/out, at: /out, write: true}]}
  broken:
    run: {kind: changes, action: apply}
    sandbox: {mounts: [{host: data/missing, at: /work, write: staged}]}
rules:
  - {id: anything-contained, tool: shell, contained: true, then: allow}
  - {id: edits, tool: [apply, broken], then: allow}
  - {id: deletions, tool: apply, changes: {deleted: {min: 1}}, then: ask}
  - {id: no-hooks, tool: apply, changes: {any: {glob: '**/.git/hooks/**'}}, then: deny}
  - {id: asks, tool: [pair, previewed, publish], then: ask}
  - {id: two, tool: pair, changes: {deleted: {min: 1}}, then: ask, approval: {count: 2}}
  - {id: large, tool: pair, changes: {bytes: {min: 1000}}, then: ask, approval: {count: 2}}
  - {id: scripts, tool: pair, changes: {any: {glob: '**/*.sh'}}, then: ask, approval: {count: 2}}
  - {id: granted, tool: granted, then: ask, approval: {grant: {for: 1h}}}
  - {id: peek, tool: peek, then: allow}
"""
RULES = RULES.replace("APPLY", "run: {kind: changes, action: apply}, sandbox: {mounts: [STAGED]}")
RULES = RULES.replace("STAGED", "{host: 'data/${session}', at: /work, write: staged}")
FILES = {"a": "one\n", "b": "two\n", "c": "three\n"}


def make_folder(path, files):
    path.mkdir()
    path.chmod(0o777)
    for name, text in files.items():
        (path / name).write_text(text)
        (path / name).chmod(0o666)
    return path


def content(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def s(module_stack, tmp_path_factory):
    store = tmp_path_factory.mktemp("store") / "sessions"
    s = module_stack(RULES, {"executor.workspaces": store, "preview_deadline": "10m"})
    s.token, s.second = s.add_user("approver1"), s.add_user("approver2")
    s.auditor = s.add_user("auditor1", role="auditor")
    make_folder(s.data / "out", {"note": "first\n"})
    yield s
    s.run("audit", "verify")


class Session:
    def __init__(self, stack):
        self.stack, self.id = stack, secrets.token_hex(8)
        self.folder = make_folder(stack.data / self.id, FILES)

    def send(self, tool, **parameters):
        return self.stack.ask("worker", tool, parameters, session_id=self.id)

    def call(self, tool, **parameters):
        return self.stack.result("worker", self.send(tool, **parameters), final=False)

    def shell(self, command):
        result = self.call("shell", command=command)
        assert result["status"] == "succeeded", result
        return result["output"]["stdout"]

    def ask(self, tool="apply"):
        return ask(self.stack, tool, {}, session_id=self.id)


@pytest.fixture
def session(s):
    return Session(s)


def look(asked, token=None):
    return json.loads(asked.decide("show", token or asked.stack.token, "--json").stdout)


def approve(asked, *flags, token=None):
    """The status at which the request comes to rest."""
    done = asked.decide("approve", token or asked.stack.token, *flags)
    assert done.returncode == 0, done.stderr
    busy = ("checking", "queued", "running")
    return wait_for(lambda: (status := asked.status()) not in busy and status, "the request")


def listed(changes):
    return {file["path"]: file["change"] for file in changes["files"]}


def id_of(s, result):
    return s.sql("SELECT id FROM requests WHERE request_id = %s", result["request_id"])[0]["id"]


def events(s, request, kind):
    query = "SELECT actor, payload FROM audit_events WHERE request = %s AND kind = %s ORDER BY id"
    return [json.loads(e["payload"]) | {"by": e["actor"]} for e in s.sql(query, request, kind)]


def undo(s, request, token):
    return s.run("changes", "undo", request, settings={"token": token}, check=False)


def test_rules_judge_the_changes(session):
    session.shell("echo more >>a; echo new >d")
    assert content(session.folder) == FILES
    result = session.call("apply")
    assert (result["status"], result["rule"]) == ("succeeded", "edits")
    applied = FILES | {"a": "one\nmore\n", "d": "new\n"}
    assert content(session.folder) == applied

    session.shell("mkdir -p x/.git/hooks; echo true >x/.git/hooks/pre-commit")
    result = session.call("apply")
    assert (result["status"], result["rule"]) == ("denied", "no-hooks")

    session.shell("rm -r x b")
    asked = session.ask()
    view = look(asked)
    assert view["rule"] == "deletions" and listed(view["changes"]) == {"/work/b": "deleted"}
    assert content(session.folder) == applied
    assert approve(asked) == "succeeded"
    assert sorted(content(session.folder)) == ["a", "c", "d"]


def test_nobody_is_asked_about_nothing_or_about_a_conflict(session):
    result = session.call("pair")
    assert result["status"] == "succeeded" and "no changes" in result["reason"]

    session.shell("echo ours >a; rm b")
    (session.folder / "a").write_text("theirs\n")
    result = session.call("pair")
    assert result["status"] == "failed" and "/work/a" in result["reason"]
    assert result["output"]["changes"]["conflicts"] == ["/work/a"]
    assert content(session.folder) == FILES | {"a": "theirs\n"}


def test_a_conflict_that_comes_while_people_decide_applies_nothing(session):
    session.shell("echo ours >a; rm b")
    asked = session.ask()
    (session.folder / "a").write_text("theirs\n")
    assert approve(asked) == "failed" and "/work/a" in asked.result()["reason"]
    assert content(session.folder) == FILES | {"a": "theirs\n"}


def test_a_trial_that_fails_lets_nothing_through(session):
    result = session.call("broken")
    assert result["status"] == "failed"
    assert "could not be listed" in result["reason"] and "missing" in result["reason"]


def test_a_late_trial_lets_nothing_through(stack, tmp_path):
    s = stack(RULES, {"executor.workspaces": tmp_path / "sessions"}, executors=0)
    request_id = Session(s).send("apply")
    make_late = "UPDATE requests SET due_at = now() WHERE status = 'checking' RETURNING side"
    [row] = wait_for(lambda: s.sql(make_late), "the trial")
    result = s.result("worker", request_id)
    assert result["status"] == "failed" and result["retryable"]
    assert "took too long" in result["reason"]
    assert s.sql("SELECT status FROM requests WHERE id = %s", row["side"]) == [
        {"status": "cancelled"}
    ]


def test_changes_that_were_not_shown_go_back_to_people(s, session):
    session.shell("rm b")
    asked = session.ask()
    before = look(asked)["changes"]
    session.shell("rm c")
    assert approve(asked, "--omit", "/work/b") == "pending"
    assert content(session.folder) == FILES

    blind = asked.decide("approve", s.token)
    assert blind.returncode == 1 and "The change set has changed" in blind.stderr
    api, path = Client(s, s.second), f"/v1/approvals/{asked.id}/approve"
    after = look(asked)["changes"]
    assert after["changed"] and after["deleted"] == 2 and "omitted" not in after
    assert api.send("POST", path, "{}").status == 409  # who has not looked
    assert api.send("POST", path, json.dumps({"changes": before["digest"]})).status == 409
    assert api.send("POST", path, json.dumps({"changes": after["digest"]})).status == 200
    assert asked.result()["decided_by"] == ["approver2"]
    assert content(session.folder) == {"a": "one\n"}


def test_changes_that_were_not_shown_go_back_to_the_rules(session):
    session.shell("rm b")
    asked = session.ask()
    session.shell("mkdir -p .git/hooks; echo true >.git/hooks/pre-commit")
    assert approve(asked) == "denied" and asked.result()["rule"] == "no-hooks"
    assert content(session.folder) == FILES


def stale_apply(s, session, command, earlier_attempts=0):
    """A lock holds the apply between its trial and its job, while the session runs a command."""
    session.shell("echo more >>a")
    with psycopg.connect(s.database) as holder:
        s.executors[0].signal(signal.SIGSTOP)
        try:
            request_id = session.send("apply")
            query = "SELECT id, side FROM requests WHERE request_id = %s FOR UPDATE"
            request, side = wait_for(lambda: holder.execute(query, [request_id]).fetchone())
        finally:
            s.executors[0].signal(signal.SIGCONT)
        wait_for(
            lambda: s.sql("SELECT 1 FROM requests WHERE id = %s AND status = 'succeeded'", side)
        )
        session.shell(command)
        holder.execute(
            "UPDATE requests SET attempt = %s WHERE id = %s", [earlier_attempts, request]
        )
    return request, request_id


def test_an_apply_that_is_stale_five_times_fails(s, session):
    _, request_id = stale_apply(s, session, "echo new >d", earlier_attempts=4)
    result = s.result("worker", request_id)
    assert (result["status"], result["retryable"]) == ("failed", True)
    assert "kept changing" in result["reason"] and content(session.folder) == FILES

    request, request_id = stale_apply(s, session, "echo newer >d", earlier_attempts=3)
    assert s.result("worker", request_id)["status"] == "succeeded"
    assert events(s, request, "job.stale") and content(session.folder)["d"] == "newer\n"


def test_what_a_rule_allowed_is_bound_too(s, session):
    request, request_id = stale_apply(s, session, "rm b")
    result = s.result("worker", request_id, final=False)
    assert (result["status"], result["rule"]) == ("pending", "deletions")
    assert events(s, request, "job.stale") and content(session.folder) == FILES
    s.run("approvals", "approve", request, settings={"token": s.token})
    assert s.result("worker", request_id)["status"] == "succeeded"


def test_asking_again_keeps_the_approvals_only_for_the_same_changes(s, session):
    session.shell("rm b c; echo more >>a")
    first = session.ask("pair")
    assert approve(first, "--omit", "/work/a") == "pending"
    second = session.ask("pair")
    view = look(second)
    assert view["changes"]["omitted"] == ["/work/a"] and first.status() == "cancelled"
    assert ["approver1"] in [need["approved_by"] for need in view["needs"]]

    session.shell("echo new >d")
    third = session.ask("pair")
    assert second.status() == "cancelled" and second.decide("approve", s.second).returncode == 1
    view = look(third)
    assert "omitted" not in view["changes"] and not any(n["approved_by"] for n in view["needs"])


def test_a_no_is_remembered_for_those_changes_alone(s, session):
    session.shell("rm a b c")
    asked = session.ask()
    assert asked.decide("deny", s.token).returncode == 0
    assert session.call("apply")["status"] == "rejected"
    session.shell("echo one >a")
    assert session.call("apply")["status"] == "pending"


def test_a_grant_covers_only_the_changes_that_its_giver_saw(s, session):
    session.shell("echo more >>a")
    asked, client = session.ask("granted"), signed_in(s, "approver1")
    terms = {"for": "3600000"}
    assert asked.decide_on_page("grant", client, omit="/work/a", **terms).status == 400
    assert asked.decide_on_page("grant", client, **terms).status == 303
    assert asked.result()["status"] == "succeeded"

    assert undo(s, asked.id, s.token).returncode == 0
    session.shell("echo more >>a")
    again = session.call("granted")
    assert (again["status"], again["decided_by"]) == ("succeeded", ["approver1"])
    session.shell("echo other >>a")
    assert session.call("granted")["status"] == "pending"


def test_omissions_add_up_and_stay_staged(s, session):
    session.shell("echo more >>a; rm b c; echo new >d")
    asked = session.ask("pair")
    for path in ("/work/nothing", "/work", "a"):
        refused = asked.decide("approve", s.token, "--omit", "/work/a", "--omit", path)
        assert refused.returncode == 1 and "is not a file of this change set" in refused.stderr
    assert not events(s, asked.id, "approval.given")

    assert approve(asked, "--omit", "/work/a") == "pending"
    assert approve(asked, "--omit", "/work/b", "--omit", "/work/a", token=s.second) == "succeeded"
    assert content(session.folder) == {"a": "one\n", "b": "two\n", "d": "new\n"}
    output = asked.result()["output"]
    assert output["changes"]["omitted"] == ["/work/a", "/work/b"] and "/work/b" in output["stdout"]
    assert [sorted(e["omit"]) for e in events(s, asked.id, "approval.given")] == [
        ["/work/a"],
        ["/work/a", "/work/b"],
    ]
    assert session.shell("ls; cat a") == "a\nd\none\nmore\n"


@pytest.mark.parametrize("command", ["rm b", "seq 1000 >b"])
def test_the_rules_judge_what_is_left(session, command):
    session.shell(f"echo more >>a; {command}")
    assert approve(session.ask("pair"), "--omit", "/work/b") == "succeeded"  # with one approval
    assert content(session.folder) == FILES | {"a": "one\nmore\n"}


def test_leaving_out_a_committed_file_spares_no_approval(s, session):
    """The commit has too many files for its list to name the script."""
    git = "git -c safe.directory=/work -c user.name=job -c user.email=job@warden.invalid"
    session.shell(f"{git} init -q; rm -r .git/hooks; touch $(seq 120) z.sh")
    session.shell(f"{git} add .; {git} commit -qm many")
    asked = session.ask("pair")
    [commit] = look(asked)["changes"]["git"][0]["commits"]
    assert commit["more_files"] and "z.sh" not in commit["files"]
    assert approve(asked, "--omit", "/work/z.sh") == "pending"
    assert approve(asked, token=s.second) == "succeeded"


def test_a_job_that_is_not_contained_is_bound_to_what_it_would_run(s, session):
    session.shell(f"echo 'echo shown >/out/{session.id}' >publish.sh")
    asked = session.ask("publish")
    assert "+echo shown" in look(asked)["changes"]["files"][0]["diff"]
    refused = asked.decide("approve", s.token, "--omit", "/work/publish.sh")
    assert refused.returncode == 1 and "only where changes are applied" in refused.stderr

    session.shell("sed -i s/shown/swapped/ publish.sh")
    published = s.data / "out" / session.id
    assert approve(asked) == "pending" and not published.exists()
    assert "+echo swapped" in look(asked)["changes"]["files"][0]["diff"]
    assert approve(asked) == "succeeded" and published.read_text() == "swapped\n"


def test_an_approval_from_before_the_rules_wanted_the_changes_is_void(stack, tmp_path):
    asks = "  - {id: more, tool: shell, when: {command: {words: ls}}, then: ask}\n"
    s = stack(RULES + asks, {"executor.workspaces": tmp_path / "sessions"})
    s.token, session = s.add_user("approver1"), Session(s)
    session.shell("rm b")
    asked = ask(s, "shell", {"command": "ls"}, session_id=session.id)
    assert "changes" not in look(asked)
    s.reload_rules(RULES + asks.replace("then:", "changes: {deleted: {min: 1}}, then:"))
    assert "Look again" in asked.decide("approve", s.token).stderr
    wait_for(lambda: asked.status() == "pending")
    assert look(asked)["changes"]["deleted"] == 1 and approve(asked) == "succeeded"
    s.run("audit", "verify")


def test_a_trial_is_no_denial_and_an_apply_can_be_pruned(stack, tmp_path):
    quotas = "auth: topic, max_waiting: 1, breaker: {denials: 1, within: 1h},"
    settings = {"executor.workspaces": tmp_path / "sessions"} | trails.QUICK
    s = stack(RULES.replace("auth: topic,", quotas), settings)
    s.token, session = s.add_user("approver1"), Session(s)
    session.shell("rm b c")
    asked = session.ask()
    assert approve(asked, "--omit", "/work/c") == "succeeded"
    assert sorted(content(session.folder)) == ["a", "c"]

    key = {"signing_key": s.key("warden")[0]}
    s.settings["audit_keys"] = [s.key("warden")[1]]
    trails.covered(s)
    s.run("audit", "prune", "--before", "1ms", "--archive", tmp_path / "archive", settings=key)
    s.run("audit", "verify")
    assert not {"changes", "may_undo"} & set(look(asked))
    assert "no changes that could be undone" in undo(s, asked.id, s.token).stderr


def test_a_preview_and_a_change_set_both_bind(s, session):
    session.shell("rm b")
    asked = session.ask("previewed")
    (s.data / "out/note").write_text("second\n")
    assert approve(asked) == "pending"
    view = look(asked)
    assert view["preview"]["output"]["stdout"] == "second\n" and view["changes"]["deleted"] == 1

    session.shell("rm c")
    assert approve(asked) == "pending" and content(session.folder) == FILES
    view = look(asked)
    api, path = Client(s, s.second), f"/v1/approvals/{asked.id}/approve"
    both = {"preview": view["preview"]["digest"], "changes": view["changes"]["digest"]}
    for key, digest in both.items():
        assert api.send("POST", path, json.dumps({key: digest})).status == 409
    assert api.send("POST", path, json.dumps(both)).status == 200
    assert asked.result()["status"] == "succeeded" and content(session.folder) == {"a": "one\n"}


def test_the_trail_has_the_list_and_only_approvers_get_the_diffs(s, session):
    session.shell("tr a-z A-Z <c >>a; rm b")
    asked = session.ask()
    shown = look(asked)["changes"]
    assert "+THREE" in shown["files"][0]["diff"] and "changes" not in look(asked, s.auditor)
    assert approve(asked) == "succeeded"

    [kept] = events(s, asked.id, "changes.listed")
    assert (kept["digest"], listed(kept)) == (shown["digest"], listed(shown))
    assert events(s, asked.id, "approval.given")[0]["changes"] == shown["digest"]
    [row] = s.sql("SELECT id, findings FROM requests WHERE parent = %s", asked.id)
    auditor = Client(s, s.auditor)
    texts = [auditor.get(f"/v1/audit/requests/{each}").text for each in (asked.id, row["id"])]
    texts += [s.run("audit", "show", each).stdout for each in (asked.id, row["id"])]
    texts += [str(s.sql("SELECT * FROM audit_log WHERE session = %s", session.id))]
    assert all("request.finished" in text for text in texts)
    assert not any("THREE" in text or row["findings"] in text for text in texts)


def test_replay_judges_the_changes_that_were_listed(s, session):
    session.shell("echo x >draft-only")
    request = id_of(s, session.call("apply"))
    draft = s.folder / "draft.yaml"
    rule = "  - {id: new, tool: apply, changes: {any: {glob: '**/draft-only'}}, then: deny}\n"
    draft.write_text(RULES + rule)
    lines = json_lines(s.run("rules", "replay", draft, "--json", check=False).stdout)
    assert [line["id"] for line in lines if line.get("new", {}).get("rule") == "new"] == [request]


def test_undo_is_a_request_of_its_own(s, session):
    session.shell("echo more >>a; rm b; echo new >d")
    asked = session.ask()
    assert "no changes that could be undone" in undo(s, asked.id, s.token).stderr
    assert approve(asked) == "succeeded" and look(asked)["may_undo"]
    applied = content(session.folder)
    assert "Only an approver" in undo(s, asked.id, s.auditor).stderr
    assert "set `url` and `token`" in undo(s, asked.id, None).stderr  # not past the trail

    (session.folder / "d").write_text("edited since\n")
    refused = undo(s, asked.id, s.token)
    assert refused.returncode == 1 and "/work/d" in refused.stderr
    (session.folder / "d").write_text("new\n")
    assert content(session.folder) == applied

    done = undo(s, asked.id, s.second)
    assert done.returncode == 0 and "/work/b" in done.stdout, done.stderr
    assert content(session.folder) == FILES
    view = look(asked)
    assert not view.get("may_undo") and view["undo"] in undo(s, asked.id, s.token).stderr
    [made] = events(s, view["undo"], "request.received")
    assert (made["by"], made["undoes"]) == ("approver2", asked.id)
    assert [e["by"] for e in events(s, asked.id, "changes.undo_asked")] == [
        "approver1",
        "approver2",
    ]
    session.shell("true")  # a later result, which follows any that the undo could have sent
    assert not any(r["request_id"].startswith("undo-") for r in s.read("results.worker"))


def test_what_a_rule_applied_is_for_an_admin_to_undo(s, session):
    session.shell("echo more >>a")
    request = id_of(s, session.call("apply"))
    assert "no request with that id" in undo(s, request, s.token).stderr
    assert undo(s, request, s.add_user("admin1", role="admin")).returncode == 0
    assert content(session.folder) == FILES


# warden exec


def call(tool, **parameters):
    return {"tool_name": tool, "parameters": parameters, "session_id": "s"}


class Local:
    def __init__(self, home, rules, agent):
        (home / "rules.yaml").write_text(rules)
        (home / "warden.yaml").write_text("executor: {workspaces: sessions}\n")
        self.config = ["--config", home / "warden.yaml"]
        self.argv = ["exec", "--rules", home / "rules.yaml", "--agent", agent, *self.config]

    def run(self, *requests):
        done = run(BIN / "warden", *self.argv, input=list(requests))
        return json_lines(done.stdout)

    def undo(self, request_id):
        return run(BIN / "warden", "changes", "undo", request_id, *self.config)

    @contextmanager
    def on_terminal(self, *requests):
        near, far = pty.openpty()
        process = start(self.argv, requests, ["setsid", "--ctty"], stdin=far)
        try:
            yield near, lambda: json_lines(process.communicate(timeout=PATIENCE)[0])
        finally:
            process.kill()
            os.close(near)
            os.close(far)


@pytest.fixture
def local(tmp_path):
    make_folder(tmp_path / "data", {})
    local = Local(tmp_path, RULES, "worker")
    local.folder = make_folder(tmp_path / "data/s", FILES)
    return local


def test_exec_judges_the_changes_and_they_can_be_undone(local):
    results = local.run(
        call("apply"),
        call("broken"),
        call("shell", command="echo more >>a"),
        call("apply") | {"request_id": "edit"},
        call("shell", command="rm b"),
        call("apply"),
        call("shell", command="mkdir -p .git/hooks; echo true >.git/hooks/x"),
        call("apply"),
    )
    assert [r["status"] for r in results[:2]] == ["succeeded", "failed"]
    assert "no changes" in results[0]["reason"] and "could not be listed" in results[1]["reason"]
    assert [(r["status"], r["rule"]) for r in results[3::2]] == [
        ("succeeded", "edits"),
        ("rejected", "deletions"),
        ("denied", "no-hooks"),
    ]
    assert content(local.folder) == FILES | {"a": "one\nmore\n"}

    assert local.undo("other").returncode == 1
    assert local.undo("edit").returncode == 0 and content(local.folder) == FILES
    assert local.undo("edit").returncode == 1


def test_exec_stages_a_request_that_names_no_session(tmp_path):
    local = Local(tmp_path, RULES.replace("data/${session}", "repo"), "worker")
    repo = make_folder(tmp_path / "repo", FILES | {".env": "KEY=1\n"})
    shell, applied = local.run(
        {"tool_name": "shell", "parameters": {"command": "cat .env; echo new >d"}},
        {"tool_name": "apply", "parameters": {}},
    )
    assert "KEY" not in shell["output"]["stdout"] and applied["status"] == "succeeded"
    assert content(repo) == FILES | {".env": "KEY=1\n", "d": "new\n"}


def test_exec_asks_again_with_the_new_changes(local):
    with local.on_terminal(call("shell", command="rm b"), call("apply")) as (near, results):
        question = read_question(near)
        assert b"/work/b" in question and b"-two" in question and b"/work/c" not in question
        assert local.run(call("shell", command="rm c"))[0]["status"] == "succeeded"
        os.write(near, b"y\n")
        assert b"/work/c" in read_question(near) and content(local.folder) == FILES
        os.write(near, b"y\n")
        assert results()[-1]["status"] == "succeeded"
    assert content(local.folder) == {"a": "one\n"}


def test_a_clone_of_this_project_is_edited_built_and_committed_with_one_approval(stack, tmp_path):
    rules = ROOT / "rules/packs/examples/coding.yaml"
    s = stack(rules, {"executor.workspaces": tmp_path / "sessions"})
    token, repo = s.add_user("approver1"), s.folder / "repo"

    def git(*args):
        return run("git", "-C", repo, *args, check=True).stdout

    run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), repo, check=True)
    before = git("rev-parse", "HEAD")
    old = '#include "common/str.h"\n'
    new = old + '\nconst char str_edited_by_an_agent[] = "yes";\n'
    built = "build/release/common/str.o"
    for tool, parameters in [
        ("edit_file", {"path": "common/str.c", "old": old, "new": new}),
        ("shell", {"command": f"make {built} && nm {built} | grep str_edited_by_an_agent"}),
        ("shell", {"command": "git commit --all --message 'Edit a file'"}),
    ]:
        result = s.result("coder", s.ask("coder", tool, parameters, session_id="task"), final=False)
        assert result["status"] == "succeeded", result
    assert git("rev-parse", "HEAD") == before and git("status", "--porcelain", "--ignored") == ""

    request_id = s.ask("coder", "apply_changes", {}, session_id="task")
    assert s.result("coder", request_id, final=False)["status"] == "pending"
    [asked] = s.sql("SELECT id FROM requests WHERE prompt <> ''")
    shown = s.run("approvals", "show", asked["id"], settings={"token": token}).stdout
    assert "Edit a file" in shown and "+const char str_edited_by_an_agent" in shown
    assert "str.o" not in shown and ".git/objects" not in shown
    s.run("approvals", "approve", asked["id"], settings={"token": token})
    assert s.result("coder", request_id)["status"] == "succeeded"

    assert git("log", "-1", "--format=%s %P") == f"Edit a file {before}"
    assert new in (repo / "common/str.c").read_text()
    assert git("status", "--porcelain", "--ignored") == ""
    git("fsck", "--strict")
    s.run("audit", "verify")
