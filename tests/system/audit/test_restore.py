"""A database that has lost commits is refused until `warden recover` has settled its requests."""

import json
import secrets
import signal

import psycopg
import pytest
from confluent_kafka import OFFSET_END, TopicPartition

from harness import auditor, backup, trails, work
from harness.agents import Agent, request
from harness.programs import BIN, Process, free_port, wait_for
from harness.trails import PIN, QUICK, RULES
from harness.work import Work

HEALTHY = "The database has lost nothing, so nothing was changed.\n"
SHORT_SESSIONS = {"kafka_properties": {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300}}


def new_stack(make, settings=None, **counts):
    s = make(RULES, SHORT_SESSIONS | (settings or {}), **counts)
    s.settings["signing_key"] = s.key("warden")[0]
    return s


def refusal(warden):
    assert warden.wait() == 1
    assert "`warden recover`" in warden.log()
    return warden.log()


def note(s, **parameters):
    return s.result("worker", s.ask("worker", "note", {"text": "x"} | parameters))


def finals(s, request_id):
    """The different final results that Kafka holds, byte for byte."""
    found = {m.value() for m in s.messages("results.worker")}
    told = [json.loads(text) for text in found]
    return [r for r in told if r["request_id"] == request_id and r["status"] != "pending"]


def approve(s, row, *flags):
    return s.run("approvals", "approve", row, *flags, settings={"token": s.token}, check=False)


def script_of(job):
    return {"script": f"echo >>/data/{job.name}\n"}


def contents(s):
    tables = "requests", "audit_events", "audit_gaps", "grants", "outbox", "parcels"
    return [s.sql(f"SELECT t::text FROM {table} t ORDER BY 1") for table in tables]


@pytest.fixture(scope="module")
def s(module_stack):
    """Backed up with requests at each stage, used further, restored, refused and recovered."""
    s = new_stack(module_stack, QUICK)
    s.token = s.add_user("first", "admin")
    s.agent = Agent(s, s.agent_token("worker"))
    s.running = Work(s, held=True).started()
    s.approved, s.approved_row = trails.waiting(s)
    s.waiting, s.waiting_row = trails.waiting(s)
    s.queued = Work(s, "far")
    s.queued.job()
    s.sql(
        "INSERT INTO grants (id, request, digest, agent, account, uses, expires_at)"
        " SELECT 'g', id, digest, agent, 'first', 1, now() + '1h' FROM requests WHERE id = %s",
        s.approved_row,
    )
    s.backup = backup.dump(s)

    s.running.release().result()
    assert approve(s, s.approved_row).returncode == 0
    s.approved.result()
    s.later = Work(s)
    s.later.result()
    s.secret = note(s, pin=PIN)
    s.http_name = secrets.token_hex(8)
    s.http = request("shell", {"script": f"echo >>/data/{s.http_name}"})
    s.http_result = s.agent.submit(s.http, wait=60).json
    s.result("worker", s.http["request_id"])
    s.asked, _ = trails.waiting(s)
    trails.covered(s)
    s.wardens[0].stop()

    backup.restore(s, s.backup)
    s.meanwhile = Work(s)
    before = contents(s)
    s.refusal = refusal(s.start_warden(wait=False))
    assert contents(s) == before
    s.faults = s.run("audit", "verify", check=False)
    s.said = s.run("recover").stdout
    s.start_warden()
    return s


def test_the_loss_is_named_until_it_is_recorded(s):
    assert "lacks events that the checkpoints name" in s.refusal
    assert (s.faults.returncode, "warden recover" in s.faults.stdout) == (1, True)
    assert "Requests that it had forgotten: 4." in s.said and "tokens" in s.said
    wait_for(lambda: [alert["kind"] for alert in s.read("alerts")][:1] == ["restore"])


def test_what_was_done_keeps_its_result_and_does_not_run_again(s):
    assert approve(s, s.approved_row).returncode == 1
    for job, tool in (s.approved, "gated"), (s.later, "shell"):
        s.ask("worker", tool, script_of(job), request_id=job.name)
        again = request(tool, script_of(job), request_id=job.name)
        assert s.agent.submit(again, wait=60).json == job.result()
    assert s.agent.submit(s.http, wait=60).json == s.http_result
    s.publish("requests.worker", s.http)
    note(s)
    assert (s.data / s.http_name).stat().st_size == 1
    assert finals(s, s.http["request_id"]) == [s.http_result]
    for job in s.running, s.approved, s.later:
        assert s.agent.fetch(job.name).json["status"] == "succeeded"
        assert (job.starts(), len(finals(s, job.name))) == (1, 1)


def test_another_request_under_a_forgotten_id_is_invalid(s):
    other = request("note", {"text": "other"}, request_id=s.later.name)
    assert s.agent.submit(other).json["status"] == "invalid"


def test_what_has_no_result_is_unknown(s):
    for job in s.waiting, s.queued, s.asked:
        assert (job.status(), job.starts()) == ("unknown", 0)
    assert approve(s, s.waiting_row).returncode == 1
    assert s.sql("SELECT * FROM grants") == []


def test_a_request_that_came_during_the_outage_is_served(s):
    assert (s.meanwhile.status(), s.meanwhile.starts()) == ("succeeded", 1)


def test_verify_export_and_prune_work_and_tell_of_the_gap(s, tmp_path):
    trails.covered(s)
    export = s.run("audit", "export").stdout
    assert s.secret["parameters"]["pin"] == PIN and PIN not in export
    assert auditor.check(export, [s.key("warden")[1]]) > 0
    (tmp_path / "export").write_text(export)
    pruned = s.run("audit", "prune", "--before", "1ms", "--archive", tmp_path / "archive").stdout
    assert "Archived and pruned" in pruned
    for file in [], [tmp_path / "export"]:
        report = s.run("audit", "verify", *file).stdout
        assert "Gap: a restore lost" in report and "Lost: events" in report

    waiting, _ = trails.waiting(s)
    assert s.run("recover").stdout == HEALTHY
    s.wardens[-1].stop()
    s.start_warden()
    assert s.agent.fetch(waiting.name).json["status"] == "pending"


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM audit_gaps",
        """UPDATE audit_gaps SET record = replace(record, '"lost_to":', '"lost_to":9')""",
        """WITH gone AS (DELETE FROM audit_events RETURNING chain)
           DELETE FROM audit_chains WHERE id IN (SELECT chain FROM gone)""",
    ],
)
def test_the_record_excuses_nothing_else(s, change):
    if s.wardens[-1].running():
        note(s)
        s.wardens[-1].stop()
    assert trails.verify_copy(s).returncode == 0
    assert trails.verify_copy(s, change).returncode == 1


@pytest.mark.parametrize("evidence", ["checkpoints", "results", "jobs"])
def test_one_topic_is_evidence_enough(stack, evidence):
    s = new_stack(stack, {"checkpoint_file": None}, executors=0)
    s.token = s.add_user("first", "admin")
    job, row = trails.waiting(s)
    saved = backup.dump(s)
    if evidence == "checkpoints":
        s.ask("worker", "gated", script_of(job), request_id=job.name)
        wait_for(lambda: work.events(s, "request.repeated"))
        s.wardens[0].stop()
    else:
        assert note(s) if evidence == "results" else approve(s, row).returncode == 0 and job.job()
        s.wardens[0].kill()
    backup.restore(s, saved)
    assert evidence in refusal(s.start_warden(wait=False))
    s.run("recover")
    s.start_warden()
    assert job.status() == "unknown"
    assert "Gap: " in s.run("audit", "verify").stdout


def test_a_request_whose_result_is_gone_does_not_run_again(stack):
    s = new_stack(stack, executors=0)
    saved = backup.dump(s)
    taken = note(s)["request_id"]
    s.wardens[0].stop()
    admin = s.kafka.admin()
    ends = [TopicPartition(s.topic("results.worker"), 0, OFFSET_END)]
    [done.result() for done in admin.delete_records(ends).values()]
    backup.restore(s, saved)
    s.run("recover")
    s.start_warden()
    again = request("note", {"text": "x"}, request_id=taken)
    assert Agent(s, s.agent_token("worker")).submit(again).json["status"] == "unknown"


@pytest.mark.parametrize("restore", [backup.restore, backup.restore_in_place])
def test_running_wardens_stop_when_the_database_is_swapped(stack, restore):
    """Only one of the two has written what is lost."""
    s = new_stack(stack, wardens=2, executors=0)
    agent = Agent(s, s.agent_token("worker"))
    saved = backup.dump(s)
    s.result("worker", agent.submit(request("note", {"text": "x"})).json["request_id"])
    for warden in s.wardens:  # so that none holds a lock which the restore wants
        pause_between_transactions(s, warden)
    restore(s, saved)
    for warden in s.wardens:
        warden.signal(signal.SIGCONT)
    for warden in s.wardens:
        refusal(warden)
    assert s.sql("SELECT * FROM requests") == []


def pause_between_transactions(s, warden):
    busy = "SELECT 1 FROM pg_stat_activity WHERE usename = %s AND state <> 'idle'"

    def paused():
        warden.signal(signal.SIGSTOP)
        if s.sql(busy, s.prefix):
            warden.signal(signal.SIGCONT)
            return False
        return True

    wait_for(paused)


def test_a_recovery_that_is_killed_is_run_again(stack):
    s = new_stack(stack, {"checkpoint_file": None}, executors=0)
    saved = backup.dump(s)
    answer = note(s)
    s.wardens[0].kill()
    backup.restore(s, saved)
    with psycopg.connect(s.database) as holder:
        holder.execute("LOCK audit_gaps IN SHARE MODE")  # its last step
        recovery = Process([BIN / "warden", "recover"], s.folder / "recover.log", s.env())
        waits = "SELECT 1 FROM pg_locks WHERE relation = 'audit_gaps'::regclass AND NOT granted"
        recovery.wait_until(lambda: s.sql(waits), "it waits")
        recovery.kill()
    assert "recovery has not finished" in refusal(s.start_warden(wait=False))
    s.run("recover")
    before = contents(s)
    assert (s.run("recover").stdout, contents(s)) == (HEALTHY, before)
    s.start_warden()
    assert Agent(s, s.agent_token("worker")).fetch(answer["request_id"]).json == answer
    s.run("audit", "verify")


def test_a_backup_that_has_everything_is_served(stack):
    s = new_stack(stack, executors=0)
    s.add_user("first", "admin")
    job, _ = trails.waiting(s)
    s.publish("results.worker", b"no result")
    s.publish("jobs.default", {"id": "forged"})
    s.wardens[0].stop()
    backup.restore(s, backup.dump(s))
    before = contents(s)
    assert (s.run("recover").stdout, contents(s)) == (HEALTHY, before)
    s.start_warden()
    assert Agent(s, s.agent_token("worker")).fetch(job.name).json["status"] == "pending"


def test_a_warden_that_cannot_read_kafka_at_its_start_takes_nothing(stack):
    s = new_stack(stack, wardens=0, executors=0)
    warden = s.start_warden({"kafka": f"127.0.0.1:{free_port()}"})
    agent, asked = Agent(s, s.agent_token("worker")), request("note", {"text": "x"})
    assert (agent.submit(asked).status, agent.get("/readyz").status) == (503, 503)
    warden.kill()
    s.start_warden()
    assert agent.submit(asked).json["status"] == "allowed"


def test_a_gap_that_wardens_have_served_past_is_only_recorded(stack):
    s = new_stack(stack, executors=0)
    s.add_user("first", "admin")
    job, _ = trails.waiting(s)
    lost = [{"chain": "0" * 16, "length": 3, "head": "0" * 64}]
    record = {"type": "checkpoint", "series": "old", "number": 1, "previous": "", "chains": lost}
    long_ago = trails.signed_line(s, "warden", record) + "\n" * 200_000
    s.settings["checkpoint_file"].write_text(long_ago)
    assert s.run("audit", "verify", check=False).returncode == 1
    assert s.run("recover").stdout == "Signed events recorded as lost: 3.\n"
    assert "Lost: events 1 to 3" in s.run("audit", "verify").stdout
    assert Agent(s, s.agent_token("worker")).fetch(job.name).json["status"] == "pending"


def test_with_restored_what_is_open_ends_although_nothing_shows_a_loss(stack):
    s = new_stack(stack, executors=0)
    s.add_user("first", "admin")
    job, _ = trails.waiting(s)
    s.wardens[0].stop()
    assert s.run("recover").stdout == HEALTHY
    assert "Ended as unknown: 1." in s.run("recover", "--restored").stdout
    s.start_warden()
    assert job.status() == "unknown"
