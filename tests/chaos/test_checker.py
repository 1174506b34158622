"""Each assertion of the checker, on evidence that was doctored to break it."""

import json
import secrets
from collections import Counter
from contextlib import closing

import psycopg
import pytest

from chaos.checker import CHECKS, RATION, Change, Decision, Evidence, Request, violations
from chaos.targets import Folder, Ledger
from harness.programs import run

CLAIMED, LAPSED = ("job.claimed", "executor:1", ""), ("job.lapsed", "", "")


def result(name, status, **more):
    return json.dumps({"request_id": name, "status": status} | more).encode()


def answer(e, name, status, **more):
    """The agent and the trail both have this final result, and no other."""
    text = result(name, status, **more)
    e.results[name] = [("first", text), ("first", text)]
    others = [event for event in e.events.get(name, ()) if event[0] != "request.finished"]
    e.events[name] = [*others, ("request.finished", "", text)]


def sound():
    e = Evidence({}, {}, [], Counter(), faults=[(101, 102)], events={})
    for name, tool, status, events in [
        ("note", "note", "allowed", []),
        ("banned", "banned", "denied", []),
        ("job", "job", "succeeded", [CLAIMED]),
        ("lost", "job", "unknown", [CLAIMED, LAPSED]),
        ("again", "idempotent", "succeeded", [CLAIMED, LAPSED, CLAIMED]),
        ("withdrawn", "job", "cancelled", []),
        ("both", "two_people", "succeeded", [CLAIMED]),
        ("half", "two_people", "expired", []),
        ("refused", "one_person", "rejected", []),
        ("edit", "edit", "succeeded", []),
        ("applied", "apply", "succeeded", [CLAIMED]),
        ("lost-edit", "edit", "failed", []),
        ("empty", "apply", "succeeded", []),
        ("write", "sql", "succeeded", [CLAIMED]),
        ("tried", "sql", "expired", []),
        ("over", "rationed", "denied", []),
        *((f"ration{i}", "rationed", "allowed", []) for i in range(RATION)),
    ]:
        e.requests[name] = Request("first", tool, 100, 110, True, name == "withdrawn")
        e.events[name] = events
        e.effects.update([name] * events.count(CLAIMED))
        answer(e, name, status)
    for name, person, verb, kind in [
        ("both", "ann", "approve", "approval.given"),
        ("both", "bob", "approve", "approval.given"),
        ("half", "ann", "approve", "approval.given"),
        ("half", "ann", "approve", "approval.given"),
        ("refused", "bob", "deny", "approval.denied"),
        ("write", "ann", "approve", "approval.given"),
    ]:
        e.decisions.append(Decision(name, person, verb, counted=True))
        e.events[name].append((kind, person, ""))
    e.results["both"].insert(0, ("first", result("both", "pending")))
    e.requests["applied"].edit, e.requests["empty"].edit = "edit", "lost-edit"
    for name in ("applied", "empty", "write", "tried"):
        e.changes[name] = Change(e.effects[name], True, "")
    e.requests["unsent"] = Request("first", "note", 100)
    answer(e, "k-1", "invalid", about="withdrawn")
    return e


def ran(name):
    return lambda e: e.effects.update([name])


def ends(name, status, **more):
    return lambda e: answer(e, name, status, **more)


def also_gets(agent, name, status, **more):
    return lambda e: e.results[name].append((agent, result(name, status, **more)))


DOCTORED = [
    ("one_final_result", "no final result", lambda e: e.results.pop("note")),
    ("one_final_result", "no final", lambda e: e.results.update(both=e.results["both"][:1])),
    ("one_final_result", "differ", also_gets("first", "note", "denied")),
    ("one_final_result", "differ", also_gets("first", "note", "allowed", reason="Another.")),
    ("one_final_result", "never sent", also_gets("second", "note", "allowed")),
    ("one_final_result", "never sent", ends("k-2", "invalid", about="note")),
    ("the_right_result", "is allowed", ends("banned", "allowed")),
    ("the_right_result", "is cancelled", ends("note", "cancelled")),
    ("the_right_result", "nobody denied", ends("half", "rejected")),
    ("the_right_result", "limit", ends("over", "allowed")),
    ("the_right_result", "limit", ends("ration0", "denied")),
    ("decisions_hold", "denial was counted", ends("refused", "expired")),
    ("decisions_hold", "approvals were counted", ends("both", "expired")),
    ("no_effect_twice", "2 times", ran("job")),
    ("no_effect_twice", "2 times", ran("lost")),
    ("no_effect_twice", "3 times", ran("again")),
    ("no_effect_without_leave", "banned", ran("banned")),
    ("no_effect_without_leave", "['ann']", ran("half")),
    ("no_effect_without_leave", "refused", ran("refused")),
    ("no_effect_without_leave", "stranger", ran("stranger")),
    ("results_tell_the_truth", "ran 0", lambda e: e.effects.pop("job")),
    ("results_tell_the_truth", "ran 1", ran("withdrawn")),
    ("no_effect_twice", "applied ran 2", ran("applied")),
    ("no_effect_twice", "write ran 2", ran("write")),
    ("no_effect_without_leave", "tried", ran("tried")),
    ("results_tell_the_truth", "applied is succeeded", lambda e: e.effects.pop("applied")),
    ("results_tell_the_truth", "write is succeeded", lambda e: e.effects.pop("write")),
    ("whole_or_not_at_all", "half", lambda e: e.changes.update(write=Change(1, False, "half"))),
    ("whole_or_not_at_all", "all the same", ends("applied", "failed")),
    ("whole_or_not_at_all", ".warden-1", lambda e: e.leftovers.append(".warden-1")),
    ("unknown_only_after_a_lapse", "no lease", ends("job", "unknown")),
    ("unknown_only_after_a_lapse", "no lease", ends("write", "unknown")),
    (
        "unknown_only_after_a_lapse",
        "no fault",
        lambda e: setattr(e, "faults", [(1, 2), (111, 112)]),
    ),
    ("the_trail_agrees", "verify", lambda e: setattr(e, "verify_said", "1: a broken chain")),
    ("the_trail_agrees", "has []", lambda e: e.events.pop("note")),
    ("the_trail_agrees", "trail has", lambda e: e.events["note"].extend(e.events["note"])),
    ("the_trail_agrees", "trail has", lambda e: e.events.update(note=e.events["banned"])),
    ("the_trail_agrees", "more often", lambda e: e.events["job"].remove(CLAIMED)),
    ("the_trail_agrees", "sent none", lambda e: e.decisions.pop(0)),
    ("the_trail_agrees", "lacks", lambda e: e.events["refused"].pop()),
    ("nothing_ends_by_itself", "warden1", lambda e: e.crashes.append("warden1 ended")),
]


def test_sound_evidence_passes_and_every_check_has_a_case():
    assert violations(sound()) == {}
    assert {check for check, _, _ in DOCTORED} == {check.__name__ for check in CHECKS}


@pytest.mark.parametrize(("check", "complaint", "doctor"), DOCTORED)
def test_doctored_evidence_fails(check, complaint, doctor):
    evidence = sound()
    doctor(evidence)
    assert complaint in "\n".join(violations(evidence)[check])


def test_the_folder_shows_a_change_that_is_made_in_part_or_twice(tmp_path):
    with closing(Folder(tmp_path / "work")) as folder:
        scripts = {name: folder.edit(name) for name in ("never", "once", "part", "twice")}
        scripts["never"] = ""
        scripts["part"] = scripts["part"].replace("rm ", ": ")
        scripts["twice"] += "; echo new >.next; mv .next twice.added"
        for script in scripts.values():
            run("sh", "-c", script.replace("/work", str(folder.path)), check=True)
        found = {name: (each.times, each.is_whole) for name, each in folder.changes().items()}
    assert found == {"never": (0, True), "once": (1, True), "part": (1, False), "twice": (2, True)}


def test_the_ledger_shows_a_write_that_is_made_in_part_or_twice(servers):
    ledger = Ledger(servers[1], f"ledger_{secrets.token_hex(6)}")
    with closing(ledger.proxy), psycopg.connect(ledger.address, autocommit=True) as connection:
        for name, times in {"never": 0, "once": 1, "part": 1, "twice": 2}.items():
            connection.execute(f"{ledger.write(name)};" * times)
        connection.execute("DELETE FROM debits WHERE name = 'part' AND amount = 1")
    found = {name: (each.times, each.is_whole) for name, each in ledger.changes().items()}
    assert found == {"never": (0, True), "once": (1, True), "part": (1, False), "twice": (2, True)}
