"""Jobs a second through one executor with its four slots."""

from guards import median_cpu, rates
from measures.path import running_true
from rows import Row


def measure(lab):
    [rounds] = lab.drain_by_turns(running_true(lab))
    lab.notes["cpu"] = {"warden, for a job": median_cpu(rounds)}
    yield Row("Jobs of `true`, over the whole path", "a second", rates(rounds))
