"""The whole path of an allowed `true`: Kafka, verdict, claim, sandbox, outcome, result."""

import calls
from measures.latency import medians
from measures.sandbox import BUBBLEWRAP, PAUSE, TRUE, time_program
from rows import Row

RULES = """
version: 1
agents: {support: {auth: topic, tools: [nothing]}}
tools: {nothing: {run: {kind: command, command: [/usr/bin/true]}}}
rules: [{id: only, tool: nothing, then: %s}]
"""


def running_true(lab, verdict="allow"):
    stack, some = lab.stack(RULES % verdict), lab.write_calls([calls.call("nothing", {})])
    return lab.warden(stack, some, {"allow": "s", "ask": "p"}[verdict], executors=1)


def measure(lab):
    warden, count = running_true(lab), lab.size(80)
    warden.ask_singly(lab.size(500), pause=0)
    ours, bubblewrap = lab.alternate(
        lambda: warden.ask_singly(count, PAUSE),
        lambda: time_program(count, PAUSE, BUBBLEWRAP + TRUE),
    )
    row = "The whole path of an allowed `true`", "seconds", medians(ours)
    yield Row(*row, "bubblewrap", medians(bubblewrap), at_most=1.25, stretch=1, charted=True)
