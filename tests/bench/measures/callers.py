"""Decisions a second over HTTP and MCP with many callers, beside the same warden's over Kafka.

The calls that would wait for a person are left out, since an MCP call does not return meanwhile.
"""

import json

from guards import median_cpu, rates
from rows import Row

CONNECTIONS = 256


def measure(lab):
    lines = lab.calls.read_text().splitlines()
    kept = [(line, s) for line, s in zip(lines, lab.statuses, strict=True) if s != "p"]
    some = lab.write_calls(json.loads(line) for line, _ in kept)
    warden = lab.warden(some=some, statuses="".join(status for _, status in kept))
    token, count = warden.stack.agent_token("support"), warden.count_for(lab.seconds)
    kafka, http, mcp = lab.alternate(
        lambda: warden.drain(count),
        lambda: warden.call(max(count // 2, 5), token, CONNECTIONS),
        lambda: warden.call(max(count // 3, 5), token, CONNECTIONS, "--mcp"),
    )
    rounds = {"Kafka": kafka, "HTTP": http, "MCP": mcp}
    lab.notes["cpu"] = {name: median_cpu(its) for name, its in rounds.items()}
    for name, target in [("HTTP", 0.4), ("MCP", 0.25)]:
        what = f"Decisions over {name}, from {CONNECTIONS} callers"
        yield Row(
            what, "a second", rates(rounds[name]), "over Kafka", rates(kafka), at_least=target
        )
