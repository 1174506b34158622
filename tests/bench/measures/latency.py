"""One decision there and back, on a guard that has nothing else to do."""

import statistics

from rows import Row

PAUSE = 0.002


def medians(rounds):
    return [statistics.median(times) for times in rounds]


def p99s(rounds):
    return [statistics.quantiles(times, n=100, method="inclusive")[98] for times in rounds]


def measure(lab):
    guards = lab.warden(), lab.relay(), lab.usual_stack("each")
    for guard in guards:
        guard.ask_singly(lab.size(500), pause=0)
    trials = (lambda g=guard: g.ask_singly(lab.size(600), PAUSE) for guard in guards)
    ours, relay, usual = lab.alternate(*trials)

    row = "One decision there and back, median", "seconds", medians(ours)
    yield Row(*row, "the relay", medians(relay), at_most=1.5, charted=True)
    yield Row(*row, "the usual stack", medians(usual), charted=True)
    row = "One decision there and back, p99", "seconds", p99s(ours)
    yield Row(*row, "the relay", p99s(relay), at_most=2)
    yield Row(*row, "the usual stack", p99s(usual))
