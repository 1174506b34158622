"""One agent's jobs a second through one executor, and what their sandboxes alone would allow."""

from concurrent.futures import ThreadPoolExecutor

from guards import median_cpu, rates
from measures.path import running_true
from measures.sandbox import time_executor
from rows import Row

SLOTS = 4  # that one agent gets by default


def sandboxes_alone(count):
    with ThreadPoolExecutor(SLOTS) as pool:
        rounds = pool.map(lambda _: time_executor(count, 0), range(SLOTS))
        return sum(len(times) / sum(times) for times in rounds)


def measure(lab):
    warden = running_true(lab)
    count = warden.count_for(lab.seconds)
    ours, alone = lab.alternate(lambda: warden.drain(count), lambda: sandboxes_alone(lab.size(150)))
    lab.notes["cpu"] = {"warden, for a job": median_cpu(ours)}
    row = "Jobs of `true`, over the whole path", "a second", rates(ours)
    yield Row(*row, "their sandboxes alone", alone)
