"""A store of 5 million requests beside one of 100,000. Both are filled through Kafka."""

from measures.latency import PAUSE, medians
from rows import Row


def measure(lab):
    few, many, step, count = map(lab.size, (100_000, 5_000_000, 500_000, 25_000))
    large, small = guards = lab.warden(), lab.warden()
    for filled in range(step, many + 1, step):
        print(f"{filled:,} stored, at {large.drain(step).rate:,.0f} a second")
    small.drain(few)
    # So that neither is timed while Postgres catches up on the filling.
    for guard in guards:
        guard.stack.sql("VACUUM ANALYZE")
    small.stack.sql("CHECKPOINT")

    what, peer = f"with {many:,} stored", f"with {few:,}"
    ours, theirs = lab.alternate(*(lambda g=g: 1 / g.drain(count).rate for g in guards))
    yield Row(f"Time for each of a backlog, {what}", "seconds", ours, peer, theirs, at_most=1.1)
    rounds = lab.alternate(*(lambda g=g: g.ask_singly(lab.size(600), PAUSE) for g in guards))
    ours, theirs = map(medians, rounds)
    yield Row(f"One decision there and back, {what}", "seconds", ours, peer, theirs, at_most=1.1)
