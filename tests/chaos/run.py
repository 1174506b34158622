"""One run: load and faults together, then calm until all is answered, then the evidence."""

import time
from collections import Counter
from contextlib import closing

import psycopg

from chaos.checker import Evidence, nameless, shared
from chaos.cluster import Cluster
from chaos.faults import Mischief, plan
from chaos.load import APPLIES, WORK, Load
from chaos.people import People
from harness.programs import PATIENCE

TICK = 0.05
JOBS_A_SECOND = 10
OWED = """SELECT (SELECT count(*) FROM outbox) + (SELECT count(*) FROM parcels) AS count"""
# A final result that was given on arrival is read as if it had an event of its own.
EVENTS = """
    SELECT r.request_id, e.kind, e.actor, e.payload
    FROM audit_events e JOIN requests r ON r.id = e.request
    WHERE r.parent = '' AND e.kind IN ('request.finished', 'job.claimed', 'job.lapsed',
                                       'job.interrupted', 'approval.given', 'approval.denied',
                                       'approval.preview_changed')
    UNION ALL SELECT r.request_id, 'request.finished', e.actor, e.payload::json ->> 'result'
    FROM audit_events e JOIN requests r ON r.id = e.request
    WHERE e.kind = 'request.received' AND e.status NOT IN ('', 'pending')"""


def calm_down(stack, load, step=lambda: None):
    """Until nothing is open, or nothing has moved for a long time: the checker names the rest."""
    least, moved_at = float("inf"), time.monotonic()
    while time.monotonic() - moved_at < PATIENCE:
        step()
        left = load.unanswered()
        if not left and not stack.sql(OWED)[0]["count"]:
            break
        if left < least:
            least, moved_at = left, time.monotonic()
        time.sleep(4 * TICK)


def read_events(stack):
    events = {}
    with psycopg.connect(stack.database) as connection:
        for name, kind, actor, payload in connection.cursor().stream(EVENTS):
            result = nameless(name, payload.encode()) if kind == "request.finished" else b""
            events[name] = shared((*events.get(name, ()), shared((kind, actor, result))))
    return events


def read_changes(load):
    if not load.targets:
        return {}
    staged = load.targets.folder.changes()
    by_applies = {load.applies.get(edit, edit): change for edit, change in staged.items()}
    return by_applies | load.targets.ledger.changes()


def gather(stack, load, people, faults=(), crashes=()):
    load.read_to_the_end()
    changes = read_changes(load)
    verify = stack.run("audit", "verify", check=False, timeout=10 * PATIENCE)
    effects = stack.data / "effects"
    return Evidence(
        requests=load.requests,
        results=load.results,
        decisions=people.decisions,
        effects=Counter(effects.read_text().split() if effects.exists() else ())
        + Counter({name: change.times for name, change in changes.items()}),
        faults=list(faults),
        events=read_events(stack),
        verify_said=f"{verify.returncode}: {verify.stdout}{verify.stderr}"
        * bool(verify.returncode),
        crashes=list(crashes),
        changes=changes,
        leftovers=load.targets.folder.leftovers() if load.targets else [],
    )


def run(folder, seed, faults, requests, gap, with_claim=True, jobs=JOBS_A_SECOND):
    """If the faults last longer than planned, the load goes on at a quarter of its rate."""
    seconds = max(faults, 1) * gap
    work = min(1, jobs * seconds / (requests * sum(WORK) / 1000))
    with Cluster() as cluster:
        cluster.start(folder, with_claim)
        stack = cluster.stack
        people = cluster.enter_context(closing(People(stack, cluster.door, seed)))
        load = cluster.enter_context(closing(Load(stack, seed, cluster.targets, work)))
        began = time.monotonic()

        def say(text):
            counts = f"{len(load.requests):7} sent {len(load.open):6} open"
            print(f"{time.strftime('%T', time.gmtime())} {counts}  {text}")

        mischief = Mischief(cluster, plan(seed, faults), gap, say)
        while mischief.step() or load.drawn < requests:
            share = (time.monotonic() - began) / seconds
            load.send_up_to(requests * min(share, 0.75 + share / 4))
            load.listen()
            time.sleep(TICK)
        say("calm")
        calm_down(stack, load, mischief.step)
        people.close()
        for executor in stack.executors:  # so that no effect comes after they were counted
            executor.stop()
        say("checking")
        return gather(stack, load, people, mischief.spans, mischief.crashes)


def figures(e):
    finals = sum(b'"status":"pending"' not in text for r in e.results.values() for _, text in r)
    made = [e.requests[name].tool for name, change in e.changes.items() if change.times]
    return {
        "faults": len(e.faults),
        "requests acknowledged": sum(request.acknowledged for request in e.requests.values()),
        "final results delivered again": finals - len(e.finals),
        "decisions sent": len(e.decisions),
        "jobs started": e.effects.total() - len(made),
        "changes applied": sum(tool in APPLIES for tool in made),
        "SQL writes committed": made.count("sql"),
        "leases lapsed": sum(len(e.audited(name, "job.lapsed")) for name in e.events),
    } | dict(Counter(e.statuses.values()).most_common())
