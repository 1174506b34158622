"""The airline's calls under rules that remember. No limit is reached, so the verdicts stay."""

import yaml

from guards import median_cpu, rates
from lab import AIRLINE
from rows import Row


def measure(lab):
    document = yaml.load(AIRLINE.read_text(), yaml.BaseLoader)
    tools = document["tools"]
    tools["get_user_details"]["marks"] = ["private"]
    document["rules"] += [
        {
            "id": "all",
            "tool": list(tools),
            "over": {"calls": 10**9, "within": "1h"},
            "then": "deny",
        },
        {"id": "seen", "tool": "cancel_reservation", "marked": "private", "then": "ask"},
    ]
    limited, plain = lab.drain_by_turns(lab.warden(lab.stack(document)), lab.warden())
    lab.notes["cpu"] = {"warden, with a limit and a mark": median_cpu(limited)}
    what = "With a limit on every call, and a mark"
    yield Row(what, "a second", rates(limited), "without", rates(plain))
