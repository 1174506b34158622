"""Decisions a second, each committed and answered on Kafka, beside the baselines."""

from guards import median_cpu, rates
from rows import Row


def measure(lab):
    guards = lab.warden(), lab.relay(), lab.usual_stack("each"), lab.usual_stack("batch")
    ours, relay, *usual = rounds = lab.drain_by_turns(*guards)
    lab.notes["cpu"] = {g.name: median_cpu(its) for g, its in zip(guards, rounds, strict=True)}

    row = "Decisions committed and answered", "a second", rates(ours)
    yield Row(*row, "the relay", rates(relay), at_least=0.25, stretch=0.5, charted=True)
    for guard, its in zip(guards[2:], usual, strict=True):
        yield Row(*row, guard.name, rates(its), at_least=15, charted=True)
