"""The airline's calls from an agent that signs each."""

from guards import median_cpu, rates
from lab import AIRLINE
from rows import Row


def measure(lab):
    stack = lab.stack(AIRLINE)
    path, public = stack.key("agent")
    stack.write_rules(AIRLINE.read_text().replace("auth: topic", f"key: {public}"))
    signed, plain = lab.drain_by_turns(lab.warden(stack, key=path), lab.warden())
    lab.notes["cpu"] = {"warden, signed": median_cpu(signed)}
    yield Row("Signed requests", "a second", rates(signed), "unsigned", rates(plain))
