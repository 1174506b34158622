"""Checkpoints, `warden audit verify` and `warden audit export`."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import ConfigResource
from cryptography.exceptions import InvalidSignature

from harness import auditor, trails
from harness.programs import wait_for
from harness.trails import PIN, QUICK, RULES, checkpoints, count, notes, verify_copy
from harness.work import Work


@pytest.fixture(scope="module")
def s(module_stack):
    """A trail at rest: of commands, of a warden that crashed, and of one with the next key."""
    s = module_stack(RULES, QUICK, executors=0)
    s.keys = s.settings["audit_keys"] = [s.key("warden")[1], s.key("next")[1]]
    s.start_executor({"executor.warden_keys": s.keys})
    token = s.add_user("first")
    s.add_user("second")
    s.job, s.approved = trails.waiting(s)
    s.run("approvals", "approve", s.approved, settings={"token": token})
    assert s.job.result()["status"] == "succeeded"
    s.pending = trails.waiting(s)[1]
    s.result("worker", s.ask("worker", "note", {"text": "x", "pin": PIN}))
    notes(s, 300)
    trails.covered(s)
    s.wardens[0].kill()

    s.start_warden({"signing_key": s.key("next")[0]})
    assert Work(s).result()["status"] == "succeeded"
    s.run("agent", "token", "worker")
    trails.covered(s)
    s.result("other", s.ask("other", "note", {"text": "x"}, request_id="last"))
    s.wardens[1].stop()
    s.executors[0].kill()
    return s


def verify(s, *args, **settings):
    return s.run("audit", "verify", *args, settings=settings, check=False)


def test_every_event_is_signed_or_witnessed(s):
    events = s.sql(
        "SELECT count(*), count(*) FILTER (WHERE actor ~ '^shell') AS n FROM audit_events"
    )
    for without in ("kafka", "checkpoint_file"):
        done = verify(s, "--strict", **{without: None})
        assert done.returncode == 0, done.stdout
        assert done.stdout.startswith(f"The audit trail verifies: {events[0]['count']} events")
        assert count(done.stdout, "Only witnessed") == events[0]["n"]
        assert count(done.stdout, "Signed") == events[0]["count"] - events[0]["n"]
        assert ("checkpoints on Kafka" in done.stdout) == (without == "kafka")
    assert {m.value().decode() for m in s.messages("checkpoints")} >= set(checkpoints(s)[-2:])
    topic = ConfigResource("topic", s.topic("checkpoints"))
    admin = s.kafka.admin()
    assert admin.describe_configs([topic])[topic].result()["retention.ms"].value == "-1"


def test_it_says_what_it_cannot_vouch_for(s):
    keyless = {"audit_keys": None, "checkpoint_file": None}
    done = verify(s, **keyless)
    assert (done.returncode, "Not vouched for: who signed" in done.stdout) == (0, True)
    assert verify(s, "--strict", **keyless).returncode == 1
    old_key_only = verify(s, "--key", s.keys[0], kafka=None)
    assert s.keys[1] + ", which is no accepted key" in old_key_only.stdout
    signed, rest = (count(old_key_only.stdout, word) for word in ("Signed", "vouched for"))
    assert 300 < signed < count(done.stdout, "Signed") and rest > 0
    assert "Not read: the checkpoint file" in verify(s, checkpoint_file=s.folder / "absent").stdout
    assert verify(s, "--key", "nonsense").returncode == 2
    assert verify(s, "--checkpoints", s.folder / "absent").returncode == 1


LONG = "(SELECT id FROM audit_chains ORDER BY length DESC LIMIT 1)"
TOKEN = "(SELECT chain FROM audit_events WHERE kind = 'agent.token_issued')"
LAST = "request_id = 'last'"
ITS_EVENTS = f"audit_events WHERE request = (SELECT id FROM requests WHERE {LAST})"
APPROVED = "id IN (SELECT prompt FROM approvals)"


def change(assignment, seq=20):
    return f"UPDATE audit_events SET {assignment} WHERE chain = {LONG} AND seq = {seq};"


def copy_event(seq):
    return (
        f"CREATE TEMP TABLE e AS SELECT * FROM audit_events WHERE chain = {LONG} AND seq = 20;"
        f"UPDATE e SET id = 99999, seq = {seq}; INSERT INTO audit_events SELECT * FROM e"
    )


def drop_chain(chain):
    return (
        f"CREATE TEMP TABLE c AS SELECT * FROM {chain} AS one (id);"
        "DELETE FROM audit_events WHERE chain IN (TABLE c);"
        "DELETE FROM audit_chains WHERE id IN (TABLE c)"
    )


def rehash(connection):
    """Mends every hash and head, as a careful intruder would."""
    for c in connection.execute("SELECT *, to_ms(started_at) AS ms FROM audit_chains").fetchall():
        after = c["after_seq"], c["after_chain"], c["after_hash"]
        head, seq = auditor.sha("warden-chain-v1", c["id"], c["ms"], *after, c["writer"]), 0
        query = "SELECT *, to_ms(at) AS ms FROM audit_events WHERE chain = %s ORDER BY id"
        for seq, e in enumerate(connection.execute(query, [c["id"]]).fetchall(), 1):
            names = [e["request" if name == "id" else name] for name in auditor.NAMES]
            digests = auditor.sha(e["salt"], e["payload"]), e["masked"] and auditor.sha(e["masked"])
            head = auditor.sha("warden-event-v1", head, c["id"], seq, e["ms"], *names, *digests)
            if head != e["hash"]:
                update = "UPDATE audit_events SET hash = %s, seq = %s WHERE id = %s"
                connection.execute(update, [head, seq, e["id"]])
        update = "UPDATE audit_chains SET head = %s, length = %s WHERE id = %s"
        connection.execute(update, [head, seq, c["id"]])


def invent_witness(connection):
    """A chain whose one event saw the token's chain as it is now, before any warden did."""
    connection.execute(f"""
        UPDATE audit_events SET id = -2 * id;
        UPDATE audit_events SET id = -id;
        CREATE TEMP TABLE e AS SELECT * FROM audit_events WHERE chain = {TOKEN};
        UPDATE e SET id = id + 1, chain = 'invented', kind = 'audit.witnessed', payload = format(
            '{{"chains":[{{"chain":"%s","length":1,"head":"%s"}}]}}', chain, hash);
        INSERT INTO audit_chains (id, writer, started_at, after_chain, after_seq, after_hash,
            length, head) VALUES ('invented', '', now(), '', 0, '', 1, '');
        INSERT INTO audit_events SELECT * FROM e
    """)


def row(assignment, which=LAST):
    return f"UPDATE requests SET {assignment} WHERE {which}"


CHANGED = r"event 20 \(number \d+\) was changed"
COLUMNS = "kind request agent actor session tool status rule approvers payload masked"
TAMPERINGS = {
    "removed": (
        f"DELETE FROM audit_events WHERE chain = {LONG} AND seq = 20",
        "event 20 was removed",
    ),
    "start-removed": (
        f"DELETE FROM audit_events WHERE chain = {LONG} AND seq < 4",
        "events 1 to 3 were removed",
    ),
    "inserted-again": (copy_event(20), "event 20 .* was inserted"),
    "inserted-after": (copy_event(9999), "event 9999 .* was inserted"),
    "swapped": (change("seq = -1") + change("seq = 20", 21) + change("seq = 21", -1), "reordered"),
    "renumbered": (change("id = 0"), "event 20 .* was reordered"),
    "tail-cut": (
        f"DELETE FROM audit_events WHERE chain = {LONG} AND seq > 20",
        "event 21 is the first that is missing",
    ),
    "tail-cut-and-mended": (
        [f"DELETE FROM audit_events WHERE chain = {LONG} AND seq > 200", rehash],
        "event 201 is the first that is missing",
    ),
    "rewritten": ([change("actor = 'x'", 200), rehash], "it was rewritten"),
    "command-rewritten": (
        [f"UPDATE audit_events SET actor = 'x' WHERE chain = {TOKEN}", rehash],
        "it was rewritten",
    ),
    "command-rewritten-and-moved": (
        [f"UPDATE audit_events SET actor = 'x', id = 99999 WHERE chain = {TOKEN}", rehash],
        "stands after the event that saw",
    ),
    "command-rewritten-and-witnessed": (
        [
            f"UPDATE audit_events SET actor = 'x' WHERE chain = {TOKEN}",
            rehash,
            invent_witness,
            rehash,
        ],
        "it was rewritten: it does not end",
    ),
    "unlisted": (f"UPDATE audit_events SET id = -1 WHERE chain = {TOKEN}", "which no list shows"),
    "dropped": (drop_chain(LONG), "it was dropped whole"),
    "command-dropped": (drop_chain(TOKEN), "it was dropped whole"),
    "registration-changed": (
        f"UPDATE audit_chains SET writer = 'x' WHERE id = {TOKEN}",
        "registration was changed",
    ),
    "registration-removed": (
        f"DELETE FROM audit_chains WHERE id = {TOKEN}",
        "its registration is missing",
    ),
    "no-events": (f"DELETE FROM {ITS_EVENTS}", "it has no events"),
    "no-end": (
        "DELETE FROM audit_events WHERE kind = 'request.finished' AND approvers <> ''",
        "no event has its result",
    ),
    "no-row": (f"DELETE FROM requests WHERE {LAST}", "its row is missing"),
    "result": (row("result = '{}'"), "result differs"),
    "later-result": (row("result = '{}'", APPROVED), "result differs"),
    "result-emptied": (row("result = ''"), "result differs"),
    "hidden": (row("event = NULL"), "cannot be found by its number"),
    "index": ("UPDATE audit_index SET request = 'x' WHERE number = 1", "cannot be found by its"),
    "result-hidden": (
        "UPDATE audit_index SET has_content = false"
        " WHERE request IN (SELECT prompt FROM approvals)",
        "cannot be found by its number",
    ),
    "block-cut": (
        "UPDATE audit_blocks SET payloads = left(payloads, -9) WHERE last > first AND first ="
        " (SELECT first FROM audit_blocks ORDER BY last - first DESC LIMIT 1)",
        "was changed, moved or inserted",
    ),
    "reopened": (row("status = 'pending'"), "result differs"),
    "released": (row("status = 'queued'", "status = 'pending'"), "its status is not"),
    "agent": (row("agent = 'worker'"), "agent, id, session or tool differs"),
    "id": (row("request_id = 'another'"), "agent, id, session or tool differs"),
    "tool": (row("tool_name = 'shell'"), "agent, id, session or tool differs"),
    "action": (row("action = '{}'"), "action or digest differs"),
    "digest": (row("digest = repeat('0', 64)"), "action or digest differs"),
    "rule": (row("rule = 'another'"), "its rule differs"),
    "decider": (row("decided_by = 'second'", APPROVED), "people who decided"),
    "approval-added": (
        "INSERT INTO approvals SELECT id, 'second', false FROM requests WHERE status = 'pending'",
        "an approval of which no event tells",
    ),
    "approval-door": ("UPDATE approvals SET on_web = true", "an approval of which no event tells"),
    "approval-signin": ("UPDATE approvals SET signin_age_ms = 1", "an approval of which no event"),
    "change-added": (
        "INSERT INTO amendments SELECT 'x', id, 'first' FROM requests WHERE status = 'pending'",
        "who changed it",
    ),
    "approval-removed": ("DELETE FROM approvals", "its events tell is missing"),
}


@pytest.mark.parametrize(("changes", "finding"), TAMPERINGS.values(), ids=TAMPERINGS)
def test_a_change_is_found_and_placed(s, changes, finding):
    done = verify_copy(s, *(changes if isinstance(changes, list) else [changes]))
    assert done.returncode == 1
    assert len(re.findall(finding, done.stdout)) == 1, done.stdout


def test_every_column_of_an_event_is_covered(s):
    assignments = [f"{name} = {name} || ' '" for name in COLUMNS.split()] + ["at = at + '1 ms'"]
    assignments += ["salt = reverse(salt)", "hash = reverse(hash)"]
    places = range(20, 20 + 3 * len(assignments), 3)
    report = verify_copy(s, *map(change, assignments, places)).stdout
    assert re.findall(r"event (\d+) \(number \d+\) was changed", report) == list(map(str, places))


def test_mended_hashes_pass_without_the_checkpoints(s):
    assert verify_copy(s, rehash).returncode == 0
    newest = "(SELECT max(id) FROM audit_events)"
    settings = trails.copy_of(s, f"UPDATE audit_events SET actor = 'x' WHERE id = {newest}", rehash)
    blind = verify(s, **settings, checkpoint_file=None)
    assert (blind.returncode, count(blind.stdout, "Not vouched for") > 300) == (0, True)
    del settings["kafka"]
    assert verify(s, **settings, checkpoint_file=None, audit_keys=None).returncode == 1


def test_a_missing_checkpoint_shows_unless_another_source_has_it(s, tmp_path):
    lines = checkpoints(s)
    (tmp_path / "holed").write_text("\n".join(lines[:1] + lines[2:]))
    done = verify(s, "--checkpoints", tmp_path / "holed", kafka=None)
    assert (done.returncode, "checkpoint 2 is missing" in done.stdout) == (1, True)
    assert verify(s, "--checkpoints", tmp_path / "holed").returncode == 0


def test_an_export_verifies_with_the_keys_alone(s, warden, tmp_path):
    text = s.run("audit", "export").stdout
    assert PIN not in text and '"masked":true' in text
    path = tmp_path / "trail.jsonl"

    def offline(content, keys=s.keys):
        path.write_text(content)
        return warden("audit", "verify", path, "--strict", *(f"--key={key}" for key in keys))

    done = offline(text)
    assert done.returncode == 0, done.stdout
    assert auditor.check(text, s.keys) == count(done.stdout, "Signed") > 300
    assert offline(text, []).returncode == 2
    assert offline(text, [s.key("stranger")[1]]).returncode == 1

    lines = text.splitlines(keepends=True)
    masked = next(line for line in lines if '"masked":true' in line)
    inner = next(line for line in lines if '"seq":20,' in line)
    for forged, finding in [
        (text.replace('"actor":"first"', '"actor":"second"'), "was changed"),
        (text.replace(masked, masked.replace('"payload":{', '"payload":{"a":1,')), "was changed"),
        (text.replace(inner, ""), "was removed"),
        ("".join(lines[:-2] + lines[-1:]), "tail was cut"),
        ("".join(lines[:-1]), "cut short"),
        (text.replace('"number":1,"previous"', '"number":9,"previous"'), "is missing"),
    ]:
        done = offline(forged)
        assert (done.returncode, finding in done.stdout) == (1, True), done.stdout
        with pytest.raises((AssertionError, IndexError, InvalidSignature)):
            auditor.check(forged, s.keys)

    for old, new in [
        ('"approvers":""', '"approvers":["first"]'),
        ('"seq":', '"note":"agreed","seq":'),
        ('"masked_digest":"', '"masked_digest":"0'),
        ('{"registers"', '{"kind":"approval.given","registers"'),
        ('{"key"', '{"kind":"approval.given","key"'),
    ]:
        done = offline(text.replace(old, new, 1))
        assert (done.returncode, "has 1 fault" in done.stdout) == (1, True), new


def test_what_others_put_on_the_topic_is_reported_and_counts_for_nothing(s):
    record = json.loads(checkpoints(s)[0])["record"]
    record["chains"][0]["length"] += 9999
    forged = trails.signed_line(s, "stranger", record)
    relabelled = forged.replace(s.key("stranger")[1], s.keys[0])
    s.publish("checkpoints", b"\xff\x1b[2J", None, "{}", forged, relabelled, checkpoints(s)[0])
    done = verify(s, "--strict", checkpoint_file=None)
    assert (done.returncode, "Ignored: 5 lines" in done.stdout) == (0, True), done.stdout
    assert "\x1b" not in done.stdout


def test_a_stop_signs_the_rest_and_an_older_copy_shows(stack):
    s = stack(RULES, executors=0)
    s.settings["audit_keys"] = [s.key("warden")[1]]
    notes(s, 1)
    s.wardens[0].stop()
    assert count(verify(s, "--strict").stdout, "Signed") == 1
    backup = trails.copy_of(s)

    with s.settings["checkpoint_file"].open("a") as file:
        file.write('{"key":"torn')
    s.start_warden()
    notes(s, 1)
    s.wardens[1].stop()
    assert count(verify(s, "--strict", kafka=None).stdout, "Signed") == 2
    done = verify(s, **backup)
    assert (done.returncode, "older copy was restored" in done.stdout) == (1, True)


def test_a_crashed_wardens_tail_is_only_ever_witnessed(stack):
    s = stack(RULES, executors=0)
    s.settings["audit_keys"] = [s.key("warden")[1]]
    notes(s, 2)
    s.wardens[0].kill()
    done = verify(s, "--strict")
    assert (done.returncode, count(done.stdout, "Not vouched for")) == (1, 2)
    s.start_warden(QUICK)
    trails.covered(s)
    report = verify(s).stdout
    assert (count(report, "Only witnessed"), count(report, "Signed")) == (2, 1)


def test_a_file_that_fails_for_a_while_misses_no_checkpoint(stack, tmp_path):
    file = tmp_path / "disk" / "checkpoints"
    s = stack(RULES, QUICK | {"checkpoint_file": file}, wardens=0, executors=0)
    refused = s.run("serve", settings={"signing_key": s.key("warden")[0]}, check=False)
    assert (refused.returncode, "checkpoint_file" in refused.stderr) == (2, True)
    file.parent.mkdir()
    s.settings["audit_keys"] = [s.key("warden")[1]]
    s.start_warden()
    file.parent.rename(tmp_path / "away")
    notes(s, 1)
    wait_for(lambda: s.messages("checkpoints"))
    (tmp_path / "away").rename(file.parent)
    trails.covered(s)


def test_verifying_is_not_upset_by_writers(stack):
    s = stack(RULES, QUICK, executors=0)
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(notes, s, 3000)
        while not writing.done():
            s.run("audit", "verify")
        writing.result()
    assert "3000 requests" in s.run("audit", "verify").stdout
