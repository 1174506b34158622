"""`warden audit erase` and the setting `retention`: content goes, and the proofs stay."""

import copy
import json
import secrets

import psycopg
import pytest
from confluent_kafka.admin import ConfigResource

from harness import auditor, json_lines, trails, web
from harness.programs import wait_for
from harness.trails import QUICK, count, verify_copy
from harness.work import Work, events

RULES = copy.deepcopy(trails.RULES)
RULES["tools"]["mail"] = {"parameters": {"text": {"type": "string"}}}
RULES["tools"]["tell"] = {
    "parameters": {"to": {"type": "string"}, "text": {"type": "string"}},
    "run": {"kind": "message", "to": "${to}", "text": "${text}"},
}
RULES["rules"] += [
    {
        "id": "mail",
        "tool": "mail",
        "then": "ask",
        "alert": True,
        "approval": {"grant": {"for": "1h"}},
    },
    {"id": "tell", "tool": "tell", "then": "allow"},
]
RULES["tools"]["inbox"] = {"run": {"kind": "inbox"}}
RULES["agents"]["other"]["tools"] += ["inbox"]
RULES["agents"]["worker"]["tools"] += ["mail", "tell"]


def start(make, settings=None, **options):
    s = make(RULES, QUICK | (settings or {}), **options)
    s.settings["audit_keys"] = [s.key("warden")[1]]
    return s


@pytest.fixture(scope="module")
def s(module_stack):
    s = start(module_stack, {"lease": "3s"})
    s.token = s.add_user("first", "admin")
    return s


def erase(s, *args, **settings):
    settings = {"signing_key": s.key("warden")[0]} | settings
    return s.run("audit", "erase", *args, settings=settings, check=False)


def word():
    return "word" + secrets.token_hex(6)


def holders(s, text):
    """The tables that have the text in any column."""
    tables = s.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    query = "SELECT 1 FROM {} t WHERE strpos(t::text, %s) > 0 OR strpos(t::text, %s) > 0 LIMIT 1"
    return {
        name
        for name in (row["tablename"] for row in tables)
        if s.sql(query.format(name), text, text.encode().hex())
    }


def note(s, text, agent="worker", **fields):
    return s.result(agent, s.ask(agent, "note", {"text": text}, **fields))["request_id"]


def row_of(s, request_id):
    return s.sql("SELECT * FROM requests WHERE request_id = %s", request_id)[0]


def answers(s, request_id, at_least):
    def found():
        its = [r for r in s.read("results.worker") if r["request_id"] == request_id]
        return its if len(its) >= at_least else None

    return wait_for(found, "another answer")


def verifies(s, tmp_path):
    """In the database, as an export, and for an auditor's own program."""
    trails.covered(s)
    path = tmp_path / "export.jsonl"
    path.write_text(s.run("audit", "export").stdout)
    assert auditor.check(path.read_text(), s.settings["audit_keys"]) > 0
    return s.run("audit", "verify", path).stdout


def test_a_job_is_erased_and_does_not_run_again(s, tmp_path):
    secret, kept, starts = word(), word(), s.data / word()
    script = {"script": f"echo {secret}; echo >>/data/{starts.name}"}
    request_id = s.ask("worker", "shell", script)
    assert s.result("worker", request_id)["output"]["stdout"] == secret + "\n"
    note(s, kept)
    row = row_of(s, request_id)
    salts = [
        e["salt"] for e in s.sql("SELECT salt FROM audit_events WHERE request = %s", row["id"])
    ]
    traces = [secret, row["digest"], row["fingerprint"], *salts]

    assert "would erase the content of 1 request" in erase(s, request_id, "--dry-run").stdout
    assert all(holders(s, trace) for trace in traces)
    done = erase(s, request_id, "--reason", "ticket 7")
    assert (done.returncode, done.stdout) == (0, "Erased the content of 1 request and 4 events.\n")
    assert [holders(s, trace) for trace in traces] == [set()] * len(traces)
    assert holders(s, kept) >= {"audit_blocks"}

    story = json_lines(s.run("audit", "show", request_id, "--json").stdout)
    assert [e["payload"] for e in story[:-1]] == [{"erased": True}] * 4
    assert (story[-2]["status"], story[-1]["kind"]) == ("succeeded", "request.erased")
    [erasure] = events(s, "audit.erased")
    assert "ticket 7" in erasure["payload"] and erasure["actor"].startswith("shell:")
    assert "the content of 4 events" in verifies(s, tmp_path)

    s.ask("worker", "shell", script, request_id=request_id)
    again = answers(s, request_id, 2)[-1]
    assert (again["status"], again["erased"], "output" in again) == ("succeeded", True, False)
    assert (starts.read_text(), holders(s, secret)) == ("\n", set())
    assert Work(s).status() == "succeeded"


def test_what_a_job_printed_while_it_ran_goes_too(s):
    secret, flag = word(), word()
    script = f"echo {secret}; until [ -e /data/{flag} ]; do sleep 0.1; done"
    request_id = s.ask("worker", "shell", {"script": script})
    wait_for(lambda: "job_output" in holders(s, secret), "the output so far")
    (s.data / flag).touch()
    s.result("worker", request_id)
    assert (erase(s, request_id).returncode, holders(s, secret)) == (0, set())


def test_an_erased_id_allows_nothing(s):
    request_id = note(s, word())
    erase(s, request_id)
    s.ask("worker", "banned", {}, request_id=request_id)
    first, again = answers(s, request_id, 2)
    assert (first["status"], again["status"]) == ("allowed", "expired")
    assert 'ended as "allowed"' in again["reason"] and "parameters" not in again


def test_a_session_goes_from_every_table_but_for_what_is_open(s, tmp_path):
    secret, later, elsewhere = word(), word(), word()
    asked = s.ask("worker", "mail", {"text": secret}, session_id="gone")
    s.result("worker", asked, final=False)
    row = row_of(s, asked)
    person = web.signed_in(s, "first")
    prompt = web.Asked(s, row["id"], asked, row["digest"])
    prompt.decide_on_page("grant", person, note=secret, uses=5, **{"for": 3_600_000})
    assert s.result("worker", asked)["status"] == "allowed"
    told = s.ask("worker", "tell", {"to": "other", "text": secret}, session_id="gone")
    assert s.result("worker", told)["status"] == "succeeded"
    note(s, f"{secret} " * 9999, session_id="gone")
    s.result("worker", s.ask("worker", "note", {"text": "x", "pin": secret}, session_id="gone"))
    note(s, elsewhere, session_id="stays")
    waiting = s.ask("worker", "mail", {"text": later}, session_id="gone")
    s.result("worker", waiting, final=False)
    assert holders(s, secret) >= {"audit_blocks", "agent_messages", "requests"}
    assert "grants" in holders(s, row["digest"])

    done = erase(s, "--session", "gone")
    assert (done.returncode, "4 requests" in done.stdout) == (1, True), done
    assert "Not erased: 1 that is still open" in done.stdout
    assert holders(s, secret) == holders(s, row["digest"]) == set()
    assert holders(s, later) and holders(s, elsewhere)
    s.run("approvals", "deny", row_of(s, waiting)["id"], settings={"token": s.token})
    assert s.result("worker", waiting)["status"] == "rejected"
    assert (erase(s, "--session", "gone").returncode, holders(s, later)) == (0, set())
    verifies(s, tmp_path)

    assert "It was erased" in person.get(f"/requests/{row['id']}").text
    for path in "/", "/overview", "/audit", "/grants":
        assert person.get(path).status == 200
    assert web.Client(s, s.token).get(f"/v1/approvals/{row['id']}").json["result"]["erased"]
    s.run("rules", "replay", s.rules)


def test_a_search_finds_sensitive_values_and_messages_of_nobody(s, tmp_path):
    secret, kept = word(), word()
    s.publish("requests", f"forged {secret}")
    s.result("worker", s.ask("worker", "note", {"text": "x", "pin": secret}))
    s.run("submit", "--agent", "other", "--wait", input=[
        {"tool_name": "note", "parameters": {"text": text}} for text in [kept, secret.upper()] * 99
    ])  # fmt: skip
    wait_for(lambda: events(s, "message.forged"))
    assert "100 requests and 101 events" in erase(s, "--text", secret).stdout
    assert holders(s, secret) == holders(s, secret.upper()) == set()
    assert len(s.sql("SELECT 1 FROM audit_log WHERE payload::text ~ %s", kept)) == 99
    verifies(s, tmp_path)
    assert "0 requests and 0 events" in erase(s, "--text", secret).stdout
    assert s.run("audit", "list", "--json", "--text", 'ERASED":t', "--kind", "message").stdout


def test_it_refuses_and_erases_nothing(s):
    secret = word()
    for agent in "worker", "other":
        note(s, secret, agent, request_id="twice")
    for args, settings, cause in [
        ([], {}, "say what to erase"),
        (["--agent", "worker", "--session", ""], {}, "--session is empty"),
        (["twice", "--tool", "note"], {}, "not both"),
        (["twice"], {}, "choose one with --agent"),
        (["absent"], {}, "there is no request"),
        (["twice", "--agent", "other"], {"postgres_owner": None}, "postgres_owner"),
        (["twice", "--agent", "other"], {"signing_key": None}, "signing_key"),
    ]:
        done = erase(s, *args, **settings)
        assert (done.returncode != 0, cause in done.stderr) == (True, True), done
    assert "1 request " in erase(s, "twice", "--agent", "other").stdout
    assert s.sql("SELECT agent FROM audit_log WHERE payload::text ~ %s", secret) == [
        {"agent": "worker"}
    ]


def test_the_wardens_role_cannot_erase(s):
    ids = [row_of(s, note(s, word()))["id"]]
    with psycopg.connect(s.settings["postgres"], autocommit=True) as connection:
        for function, cause in ("erase", "permission denied"), ("erase_expired", "not allowed"):
            with pytest.raises(psycopg.Error, match=cause):
                connection.execute(f"SELECT {function}(99, %s, '{{}}', to_ms(now()))", [ids])
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("UPDATE retention SET keep_ms = 1")


def test_migrate_takes_back_the_right_that_a_dump_without_privileges_gives_everybody(s):
    s.sql("GRANT EXECUTE ON FUNCTION erase_expired TO PUBLIC")
    may = "SELECT has_function_privilege('public', 'erase_expired'::regproc, 'EXECUTE') AS may"
    assert s.sql(may) == [{"may": True}]
    s.run("migrate")
    assert s.sql(may) == [{"may": False}]


def test_pruned_requests_are_erased_and_no_intruder_can_do_the_like(stack, tmp_path):
    s = start(stack, {"audit_topic": False}, executors=0)
    secret, kept = word(), word()
    first, second, third = note(s, secret), note(s, secret), note(s, kept)
    erase(s, first)
    trails.covered(s)
    archive, key = tmp_path / "archive", {"signing_key": s.key("warden")[0]}
    s.run("audit", "prune", "--before", "1ms", "--archive", archive, settings=key)
    s.run("audit", "verify", archive)
    assert holders(s, secret) == {"requests"}
    assert "1 request " in erase(s, "--text", secret).stdout
    assert (holders(s, secret), holders(s, kept)) == (set(), {"requests"})
    fourth, fifth = note(s, "x"), note(s, "y")
    erase(s, fourth)
    verifies(s, tmp_path)

    s.wardens[0].stop()
    unsigned = f"SELECT erase(3, ARRAY['{row_of(s, fifth)['id']}'], '{{}}', to_ms(now()))"
    for change, finding in [
        (unsigned, "was erased, and no signed record allows that"),
        ("DELETE FROM audit_erasures WHERE number = 2", "pruning through number"),
        (f"UPDATE requests SET request_id = 'x' WHERE request_id = '{fourth}'", "erasure 3: the"),
        (f"UPDATE requests SET erased = 3 WHERE request_id = '{fifth}'", "erasure 3: the row"),
        (f"UPDATE requests SET erased = 0 WHERE request_id = '{fifth}'", "by no record"),
    ]:
        done = verify_copy(s, change)
        assert (done.returncode, finding in done.stdout) == (1, True), done.stdout
    changed = trails.copy_of(s, f"UPDATE requests SET rule = 'x' WHERE request_id = '{second}'")
    assert "are not as an accepted key has signed" in erase(s, third, **changed).stderr

    text = s.run("audit", "export").stdout
    for forged in (
        text.replace('"payload":{"erased":true}', '"payload":{"verdict":"deny"}'),
        "".join(line for line in text.splitlines(True) if '"type":"erase"' not in line),
    ):
        (tmp_path / "forged").write_text(forged)
        assert s.run("audit", "verify", tmp_path / "forged", check=False).returncode == 1


def test_retention_erases_what_has_ended_and_sets_the_topics(stack, tmp_path):
    s = start(stack, executors=0)
    token = s.add_user("first")
    old, waits = word(), word()
    waiting = s.ask("worker", "mail", {"text": waits})
    request_id = note(s, old)
    s.publish("requests", f"forged {old}")
    s.run("agent", "token", "worker", "--task", old)
    wait_for(lambda: events(s, "message.forged"))
    s.wardens[0].stop()

    short = {"retention": "1s", "signing_key": s.key("warden")[0]}
    refused = s.run("serve", settings=short, check=False)
    assert (refused.returncode, "run `warden migrate`" in refused.stderr) == (1, True)
    assert "older than 1s" in s.run("migrate", settings=short).stdout
    s.start_warden(short)
    wait_for(lambda: not holders(s, old), "the old content to go")
    assert holders(s, waits)
    s.run("approvals", "approve", row_of(s, waiting)["id"], settings={"token": token})
    assert s.result("worker", waiting)["parameters"] == {"text": waits}
    wait_for(lambda: not holders(s, waits), "the approved request's content to go")
    assert "first" in events(s, "account.added")[0]["payload"]
    assert "before" in json.loads(events(s, "audit.erased")[0]["payload"])
    assert count(verifies(s, tmp_path), "Signed") > 0
    s.ask("worker", "note", {"text": old}, request_id=request_id)
    assert answers(s, request_id, 2)[-1]["erased"]

    s.run("topics", "--create", settings={"retention": "30d"})
    admin = s.kafka.admin()
    for name, ms in (
        ("results.worker", 30 * 86_400_000),
        ("audit", 30 * 86_400_000),
        ("checkpoints", -1),
    ):
        topic = ConfigResource("topic", s.topic(name))
        assert admin.describe_configs([topic])[topic].result()["retention.ms"].value == str(ms)
