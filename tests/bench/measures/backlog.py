"""The most memory that a warden has while it drains a backlog of a million."""

from guards import resident
from rows import Row


def measure(lab):
    warden, count = lab.warden(), lab.size(1_000_000)
    rate = warden.drain(count).rate
    peak = resident(warden.processes["warden"][0], "VmHWM")
    yield Row(f"Most memory while draining a backlog of {count:,}", "bytes", [peak], at_most=256e6)
    yield Row(f"Draining a backlog of {count:,}", "a second", [rate])
