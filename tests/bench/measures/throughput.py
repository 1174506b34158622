"""Decisions a second, each committed and answered on Kafka, beside the baselines."""

from guards import median_cpu, rates
from rows import Row


def measure(lab):
    guards = lab.warden(), lab.relay(), lab.usual_stack("each"), lab.usual_stack("batch")
    ours, relay, each, batch = rounds = lab.drain_by_turns(*guards)
    lab.notes["cpu"] = {g.name: median_cpu(its) for g, its in zip(guards, rounds, strict=True)}

    row = "Decisions committed and answered", "a second", rates(ours)
    yield Row(*row, "the relay", rates(relay), at_least=0.3, stretch=0.5, charted=True)
    yield Row(*row, guards[2].name, rates(each), charted=True)
    yield Row(*row, guards[3].name, rates(batch), at_least=3, charted=True)
