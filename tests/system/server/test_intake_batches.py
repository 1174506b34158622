"""A backlog is stored in batches of 500 that overlap, and is still judged in its order."""

import json
import signal

import psycopg
import pytest
from test_intake import RULES, note

from harness.programs import wait_for


@pytest.fixture
def s(stack):
    """With no warden yet."""
    s = stack(RULES, wardens=0, executors=0)
    s.run("migrate")
    s.run("topics", "--create")
    return s


def notes(letter, count):
    return [note(f"{letter}{i}") for i in range(count)]


def at_commit(s, request_id, statements):
    """Runs them in the commit of the batch that has this request."""
    s.sql(f"""
        CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN {statements}; RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON requests INITIALLY DEFERRED
            FOR EACH ROW WHEN (NEW.request_id = '{request_id}') EXECUTE FUNCTION at_commit()
    """)


def test_a_backlog_is_stored_in_batches_and_keeps_its_order(s):
    ids = [f"n{i}" for i in range(1300)]
    again = [note(name, "other words") for name in reversed(ids)]
    s.publish("requests.one", *map(note, ids), *again, partition=0)
    s.start_warden()
    wait_for(lambda: len(s.read("results.one")) >= 2 * len(ids), "all answers")
    rows = s.sql(
        "SELECT r.xmin::text, request_id, r.status, payload::json ->> 'body' AS body"
        " FROM requests r JOIN audit_events e ON e.id = event ORDER BY event"
    )
    assert len({row["xmin"] for row in rows}) < 50
    firsts, seconds = rows[: len(ids)], rows[len(ids) :]
    assert [(r["request_id"], json.loads(r["body"])) for r in firsts] == [(i, note(i)) for i in ids]
    assert [(r["status"], json.loads(r["body"])) for r in seconds] == [
        ("invalid", a) for a in again
    ]


def test_a_batch_that_wrote_early_does_not_overtake_one_whose_commit_failed(s):
    fail_once_the_next_has_written = """
        IF nextval('commits') > 1 THEN RETURN NULL; END IF;
        WHILE NOT EXISTS (SELECT FROM pg_locks JOIN pg_database ON database = pg_database.oid
                          WHERE datname = current_database() AND pid <> pg_backend_pid()
                          AND relation = 'event_numbers'::regclass)
        LOOP PERFORM pg_sleep(0.02); END LOOP;
        RAISE serialization_failure USING MESSAGE = 'refused once'
    """
    s.sql("CREATE SEQUENCE commits")
    at_commit(s, "n0", fail_once_the_next_has_written)
    ids = [f"n{i}" for i in range(1000)]
    s.publish("requests.one", *map(note, ids), partition=0)
    s.start_warden()
    wait_for(lambda: len(s.read("results.one")) >= len(ids), "all answers")
    assert [row["request_id"] for row in s.sql("SELECT * FROM requests ORDER BY event")] == ids
    assert s.sql("SELECT last_value FROM commits") == [{"last_value": 2}]
    s.run("audit", "verify")


def test_an_id_stays_with_its_first_request_when_the_next_batch_stored_it_sooner(s):
    job = "{path: {type: path}}\n    run: {kind: code, language: shell, source: 'true'}"
    s.write_rules(RULES.replace("{path: {type: path}}", job).replace("then: ask", "then: allow"))
    s.sql("""
        CREATE SEQUENCE tries;
        CREATE SEQUENCE taken;
        CREATE FUNCTION hold_back() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NEW.status = 'queued' THEN PERFORM nextval('taken'); RETURN NEW; END IF;
            PERFORM nextval('tries');
            WHILE NOT (SELECT is_called FROM taken) LOOP PERFORM pg_sleep(0.02); END LOOP;
            RETURN NEW;
        END $$;
        CREATE TRIGGER first BEFORE INSERT ON requests FOR EACH ROW
            WHEN (NEW.request_id = 'n0' AND NEW.status = 'allowed') EXECUTE FUNCTION hold_back();
        CREATE TRIGGER second AFTER INSERT ON requests FOR EACH ROW
            WHEN (NEW.request_id = 'n0' AND NEW.status = 'queued') EXECUTE FUNCTION hold_back()
    """)
    reuse = {"request_id": "n0", "tool_name": "delete_file", "parameters": {"path": "/a"}}
    s.publish("requests.one", *notes("n", 500), reuse, *notes("m", 20), partition=0)
    s.start_warden({"postgres_timeout": "10m"})
    assert s.result("one", "m19")["status"] == "allowed"
    assert s.result("one", "n0")["status"] == "allowed"
    others = s.sql("SELECT status FROM requests WHERE status <> 'allowed'")
    assert others == [{"status": "invalid"}]
    assert s.sql("SELECT last_value FROM tries") == [{"last_value": 2}]


def test_a_batch_that_waited_its_turn_is_judged_by_the_rules_of_then(s):
    warden = s.start_warden()
    s.result("one", s.ask("one", "note", {"text": "control"}))
    with psycopg.connect(s.database) as holder:
        holder.execute("LOCK frozen_agents")
        warden.signal(signal.SIGSTOP)
        s.publish("requests.one", *notes("n", 1000), partition=0)
        warden.signal(signal.SIGCONT)
        waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'relation' AND query ~ 'must'"
        wait_for(lambda: s.sql(waiting), "the first batch to wait")
        s.write_rules(RULES.replace("then: allow", "then: deny"))
        warden.signal(signal.SIGHUP)
        warden.wait_for_log("reloaded the rules")
    statuses = [s.result("one", f"n{i}")["status"] for i in (0, 500, 999)]
    assert statuses == ["allowed", "denied", "denied"]


def test_a_batch_of_repeats_is_not_held_up_by_the_one_after_it(s):
    at_commit(s, "b0", "PERFORM pg_sleep(1)")
    first, twice = notes("a", 1000), note("twice")
    few_rows = [*first[:499], twice]
    s.publish(
        "requests.one", *first, *notes("b", 500), *few_rows, twice, *notes("c", 499), partition=0
    )
    s.start_warden({"postgres_timeout": "10m"})
    assert s.result("one", "c498")["status"] == "allowed"
    ended_for_idling = "SELECT sessions_fatal FROM pg_stat_database WHERE datname = current_catalog"
    assert s.sql(ended_for_idling) == [{"sessions_fatal": 0}]


def test_a_request_gets_the_place_that_the_batch_before_gave_up(s):
    s.write_rules(RULES.replace("one: {", "one: {max_waiting: 1, "))
    s.add_user("approver1")
    at_commit(s, "n0", "PERFORM pg_sleep(1)")
    first, second, third = (
        {"request_id": name, "tool_name": "delete_file", "parameters": {"path": f"/{name}"}}
        for name in ("first", "second", "third")
    )
    warden = s.start_warden()
    s.publish("requests.one", first, partition=0)
    wait_for(lambda: s.read("results.one"), "the first to wait")
    warden.stop()
    cancel = {"request_id": "first", "cancel": True}
    s.publish("requests.one", cancel, *notes("n", 499), second, third, partition=0)
    s.start_warden()
    assert "max_waiting: 1" in s.result("one", "third")["reason"]
    assert s.sql("SELECT request_id FROM requests WHERE status = 'pending'") == [
        {"request_id": "second"}
    ]


@pytest.mark.parametrize("others", [0, 20], ids=["alone", "in a batch"])
@pytest.mark.parametrize("surprise", ["repeat", "frozen"])
def test_a_warden_that_presumed_wrongly_tries_again_and_says_nothing(s, surprise, others):
    warden, first = s.start_warden(), note("first")
    s.publish("requests.one", first, partition=0)
    control = s.result("one", "first")
    assert control["status"] == "allowed"
    if surprise == "frozen":
        s.run("agent", "freeze", "one")
    last = first if surprise == "repeat" else note("second")
    s.publish("requests.one", *notes("n", others), last, partition=0)
    wait_for(lambda: len(s.read("results.one")) == others + 2, "all answers")
    answers = s.read("results.one")[1:]
    if surprise == "repeat":
        assert answers.count(control) == 1 and {a["status"] for a in answers} == {"allowed"}
    else:
        assert all(a["status"] == "denied" and "frozen" in a["reason"] for a in answers)
    assert "Postgres" not in warden.log()


def test_postgres_compiles_no_query_however_large_the_tables_get(s):
    [database] = s.sql("SELECT current_catalog AS name")
    s.sql(f"ALTER DATABASE {database['name']} SET jit = on; CREATE TABLE seen (jit text)")
    at_commit(s, "n", "INSERT INTO seen VALUES (current_setting('jit'))")
    s.start_warden()
    s.publish("requests.one", note("n"))
    s.result("one", "n")
    assert s.sql("SELECT jit, current_setting('jit') AS usual FROM seen") == [
        {"jit": "off", "usual": "on"}
    ]
