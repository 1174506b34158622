"""The airline's calls under rules that remember. No bound is reached, so the verdicts stay."""

import yaml

from guards import median_cpu, rates
from lab import AIRLINE
from rows import Row


def with_limit(document):
    over = {"calls": 10**9, "within": "1h"}
    document["rules"].append(
        {"id": "all", "tool": list(document["tools"]), "over": over, "then": "deny"}
    )


def with_mark(document):
    """Each call sets one mark and is tested for another, which only an unused tool sets."""
    tools = document["tools"]
    document["rules"].append({"id": "seen", "tool": list(tools), "marked": "odd", "then": "deny"})
    for tool in tools.values():
        tool["marks"] = ["private"]
    tools["unused"] = {"marks": ["odd"]}


def with_breaker(document):
    document["agents"]["support"]["breaker"] = {"denials": 10**9, "within": "1h"}


def measure(lab):
    changes = {"a limit": with_limit, "a mark": with_mark, "a breaker": with_breaker}
    guards = []
    for change in changes.values():
        document = yaml.load(AIRLINE.read_text(), yaml.BaseLoader)
        change(document)
        guards.append(lab.warden(lab.stack(document)))
    plain, *stateful = lab.drain_by_turns(lab.warden(), *guards)
    lab.notes["cpu"] = {}
    for what, rounds in zip(changes, stateful, strict=True):
        lab.notes["cpu"][f"warden, with {what}"] = median_cpu(rounds)
        row = f"Decisions with {what} on every call", "a second", rates(rounds)
        yield Row(*row, "without", rates(plain), at_least=0.6)
