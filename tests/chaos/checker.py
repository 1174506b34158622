"""Judges a run by what the agents and the people saw, and by what the jobs really did.

The audit trail is read only to be held against those. Nothing here does any I/O.

Without its request_id, a result is the same as many others. So results are kept that way, and equal
ones share their memory.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property

RATION = 25  # calls of the tool `rationed` that one agent is allowed
ATTEMPTS = 3  # of an idempotent job
AFTERMATH = 30  # seconds after its end for which a fault can cost a lease
STARTED = {"succeeded", "failed", "unknown"}
DECIDED = STARTED | {"rejected", "expired"}
STATUSES = {
    "note": {"allowed"},
    "banned": {"denied"},
    "unheard_of": {"invalid"},
    "rationed": {"allowed", "denied"},
    "job": STARTED,
    "idempotent": STARTED,
    "one_person": DECIDED,
    "two_people": DECIDED,
    "edit": STARTED,
    "apply": STARTED,
    "asked_apply": DECIDED,
    "sql": DECIDED,
}
# No other tool may have an effect.
APPROVERS = {"job": 0, "idempotent": 0, "one_person": 1, "two_people": 2}
APPROVERS |= {"apply": 0, "asked_apply": 1, "sql": 1}

parse = cache(json.loads)


@cache
def shared(value):
    """The first that was equal to it."""
    return value


def nameless(name, text):
    return text.replace(b'"request_id":"%s"' % name.encode(), b'"request_id":""', 1)


@cache
def _distinct_finals(results):
    texts = dict.fromkeys(text for _, text in results)
    return [result for result in map(parse, texts) if result["status"] != "pending"]


@dataclass(slots=True)
class Request:
    agent: str
    tool: str
    sent_at: float
    answered_at: float | None = None
    acknowledged: bool = False  # by Kafka
    withdrawn: bool = False
    edit: str = ""  # of an apply: the request that staged its change


@dataclass
class Change:
    """What an apply or a SQL write has left in the folder or in the database."""

    times: int
    is_whole: bool  # or, if it was never made, wholly absent
    found: str


@dataclass
class Decision:
    """One that was sent. It may have been counted although the answer did not say so."""

    request: str
    person: str
    verb: str
    counted: bool


@dataclass
class Evidence:
    """Requests go by their request_id."""

    requests: dict
    results: dict  # each request's sequence of (agent, bytes), as they came
    decisions: list
    effects: Counter
    faults: list  # (from, until)
    events: dict  # each request's sequence of (kind, actor, payload), from the audit trail
    verify_said: str = ""  # if `warden audit verify` failed
    crashes: list = field(default_factory=list)
    changes: dict = field(default_factory=dict)  # by their applies and writes; also in `effects`
    leftovers: list = field(default_factory=list)  # temporary files in the folder

    @cached_property
    def finals(self):
        """Each request's final results that differ."""
        found = ((name, _distinct_finals(tuple(all))) for name, all in self.results.items())
        return {name: finals for name, finals in found if finals}

    @cached_property
    def statuses(self):
        return {name: finals[0]["status"] for name, finals in self.finals.items()}

    @cached_property
    def people(self):
        """Who sent each (request, verb)."""
        found = defaultdict(set)
        for decision in self.decisions:
            found[decision.request, decision.verb].add(decision.person)
        return found

    def audited(self, name, kind):
        return [event for event in self.events.get(name, ()) if event[0] == kind]


def _overtaken(e, name):
    """A request that comes after its own cancellation is refused under a derived id."""
    for result in e.finals.get(name, ()):
        if result["status"] == "invalid" and e.statuses.get(result.get("about")) == "cancelled":
            return e.requests.get(result["about"])


def one_final_result(e):
    for name, request in e.requests.items():
        if request.acknowledged and name not in e.finals:
            yield f"{name} ({request.tool}) has no final result"
    for name, finals in e.finals.items():
        if len(finals) > 1:
            yield f"{name} has final results that differ: {finals}"
    for name, results in e.results.items():
        request = e.requests.get(name) or _overtaken(e, name)
        for agent in {agent for agent, _ in results}:
            if not request or request.agent != agent:
                yield f"{agent} got a result for {name}, which it never sent"


def the_right_result(e):
    rations = defaultdict(Counter)
    for name, request in e.requests.items():
        if (status := e.statuses.get(name)) is None:
            continue
        if status not in STATUSES[request.tool] | ({"cancelled"} if request.withdrawn else set()):
            yield f"{name} ({request.tool}) is {status}"
        if status == "rejected" and not e.people[name, "deny"]:
            yield f"{name} is rejected, and nobody denied it"
        if request.tool == "rationed":
            rations[request.agent][status] += 1
    for agent, counts in rations.items():
        if counts["allowed"] != min(RATION, counts.total()):
            yield f"{agent} has a limit of {RATION}, and got {dict(counts)}"


def decisions_hold(e):
    approvals = defaultdict(set)
    for decision in (decision for decision in e.decisions if decision.counted):
        name, status = decision.request, e.statuses.get(decision.request)
        if decision.verb == "approve":
            approvals[name].add(decision.person)
        elif status != "rejected":
            yield f"{name} is {status}, though {decision.person}'s denial was counted"
    for name, people in approvals.items():
        status = e.statuses.get(name)
        if e.audited(name, "approval.preview_changed"):
            continue  # its approvals were voided, and it waited again
        if len(people) >= APPROVERS[e.requests[name].tool] and status in ("expired", "rejected"):
            yield f"{name} is {status}, though all its approvals were counted"


def no_effect_twice(e):
    for name, times in e.effects.items():
        most = 1
        if name in e.requests and e.requests[name].tool == "idempotent":
            most = min(ATTEMPTS, 1 + lost_attempts(e, name))
        if times > most:
            yield f"{name} ran {times} times"


def no_effect_without_leave(e):
    for name in e.effects:
        tool = e.requests[name].tool if name in e.requests else None
        people = e.people[name, "approve"]
        if tool not in APPROVERS or len(people) < APPROVERS[tool]:
            yield f"{name} ({tool}) ran, approved by {sorted(people)}"


def _has_to_show(e, name):
    """Whether its success means an effect. That of an edit shows in its apply."""
    request = e.requests.get(name)
    if request and request.edit:
        return e.statuses.get(request.edit) == "succeeded"
    return not request or request.tool != "edit"


def results_tell_the_truth(e):
    for name, status in e.statuses.items():
        if (status == "succeeded" and not e.effects[name] and _has_to_show(e, name)) or (
            status not in STARTED and e.effects[name]
        ):
            yield f"{name} is {status}, and ran {e.effects[name]} times"


def whole_or_not_at_all(e):
    for name, change in e.changes.items():
        if not change.is_whole:
            yield f"{name} was made {change.times} times, and has left {change.found}"
        if change.times and e.statuses.get(name) == "failed":
            yield f"{name} is failed, and was made all the same"
    for leftover in e.leftovers:
        yield f"the folder still has {leftover}"


def lost_attempts(e, name):
    return sum(len(e.audited(name, kind)) for kind in ("job.lapsed", "job.interrupted"))


def unknown_only_after_a_lapse(e):
    for name in (name for name, status in e.statuses.items() if status == "unknown"):
        request = e.requests[name]
        doubts_commit = request.tool == "sql" and "COMMIT" in e.finals[name][0].get("reason", "")
        if not (lost_attempts(e, name) or doubts_commit):
            yield f"{name} is unknown, and no lease lapsed"
        if not any(
            start <= request.answered_at and request.sent_at <= end + AFTERMATH
            for start, end in e.faults
        ):
            yield f"{name} is unknown, and no fault was near"


def the_trail_agrees(e):
    if e.verify_said:
        yield f"warden audit verify: {e.verify_said}"
    for name in e.finals.keys() | e.events.keys():
        finished = [parse(payload) for _, _, payload in e.audited(name, "request.finished")]
        if finished != e.finals.get(name, [])[:1]:
            yield f"{name} got {e.finals.get(name)}, and the trail has {finished}"
        if len(e.audited(name, "job.claimed")) < e.effects[name]:
            yield f"{name} ran more often than the trail says"
        for kind, verb in (("approval.given", "approve"), ("approval.denied", "deny")):
            for _, person, _ in e.audited(name, kind):
                if person not in e.people[name, verb]:
                    yield f"the trail has {kind} by {person} for {name}, who sent none"
    for d in (decision for decision in e.decisions if decision.counted):
        kind = "approval.given" if d.verb == "approve" else "approval.denied"
        if d.person not in [person for _, person, _ in e.audited(d.request, kind)]:
            yield f"the trail lacks {kind} by {d.person} for {d.request}"


def nothing_ends_by_itself(e):
    yield from e.crashes


CHECKS = [
    one_final_result,
    the_right_result,
    decisions_hold,
    no_effect_twice,
    no_effect_without_leave,
    results_tell_the_truth,
    whole_or_not_at_all,
    unknown_only_after_a_lapse,
    the_trail_agrees,
    nothing_ends_by_itself,
]


def violations(evidence):
    """The names of the checks that fail, each with its complaints."""
    return {check.__name__: found for check in CHECKS if (found := list(check(evidence)))}
