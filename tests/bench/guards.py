"""A guard is what reads requests from one topic and answers on another: warden, or a baseline."""

import os
import signal
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.jobs import descendants, status_of
from harness.programs import ROOT, environment
from rows import agree

PROGRAMS = ROOT / "build/bench"
LULL = 0.2
MOST_BYTES = 120e6  # of a round's backlog, which has to be sent while the guard stands still


def cpu_seconds(root):
    """Of a process and all beneath it, with those that have ended."""
    total = 0
    for pid in [root, *descendants(root)]:
        try:
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            total += time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid() makes it
            total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
        except OSError:
            continue
    return total


def resident(process, field="VmRSS"):
    return int(status_of(process.pid)[field][0]) * 1024


@dataclass
class Drained:
    rate: float
    cpu: dict  # seconds for each request, by program


def rates(rounds):
    return [each.rate for each in rounds]


def median_cpu(rounds):
    return {name: statistics.median(each.cpu[name] for each in rounds) for name in rounds[0].cpu}


class Guard:
    """`statuses` has the first letter of what each call has to be answered. Every answer is held
    against it. The first of the `processes` are those that read the requests."""

    def __init__(self, name, servers, topics, processes, calls, statuses):
        self.name, self.topics, self.processes = name, topics, processes
        self.kafka, self.postgres = servers
        self.calls, self.statuses, self.options = calls, statuses, []

    def ready(self):
        self.ask_singly(1, pause=0)
        return self

    def _load(self, count, *options, env=None):
        places = [self.kafka.address, *self.topics, self.calls]
        argv = [PROGRAMS / "load", *self.options, *options, *places, count]
        argv = [str(word) for word in argv]
        return subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, env=environment(env))

    def _finish(self, load, count, statuses):
        """The numbers that it printed."""
        printed = load.stdout.read().split()
        if load.wait() != 0:
            logs = [each.log()[-2000:] for some in self.processes.values() for each in some]
            raise SystemExit("\n".join([f"The load on {self.name} failed.", *logs]))
        agree(self.name, printed[-1], (statuses * (count // len(statuses) + 1))[:count])
        return [float(number) for number in printed[:-1]]

    def ask_singly(self, count, pause, statuses=None, env=None):
        """The seconds that each took, there and back."""
        with self._load(count, "--pause", round(pause * 1e6), env=env) as load:
            return self._finish(load, count, statuses or self.statuses)[:-1]

    def _cpu(self):
        servers = {"Postgres": [self.postgres.process], "Kafka": [self.kafka.process]}
        programs = self.processes | servers
        return {name: sum(cpu_seconds(p.pid) for p in some) for name, some in programs.items()}

    def _cpu_when_idle(self):
        """What a guard does after its last answer is its cost too, and not the next one's."""
        now = self._cpu()
        for _ in range(50):
            time.sleep(LULL)
            before, now = now, self._cpu()
            if sum(now[name] - before[name] for name in now if name != "Kafka") < LULL / 10:
                break
        return now

    def _signal(self, number):
        for process in next(iter(self.processes.values())):
            process.signal(number)

    def drain(self, count):
        """Holds it still while a backlog is sent, and times it from there to its last answer."""
        self._signal(signal.SIGSTOP)
        with self._load(count) as load:
            load.stdout.readline()
            before, began = self._cpu(), time.monotonic()
            self._signal(signal.SIGCONT)
            [ended] = self._finish(load, count, self.statuses)
        cpu = {name: (used - before[name]) / count for name, used in self._cpu_when_idle().items()}
        return Drained(count / (ended - began), cpu)

    def call(self, count, token, connections, *options):
        """Makes the calls over HTTP, or with "--mcp" over that. For a warden alone."""
        port = self.stack.listen.partition(":")[2]
        argv = [PROGRAMS / "callers", *options, port, str(connections), self.calls, str(count)]
        env, before = environment({"WARDEN_AGENT_TOKEN": token}), self._cpu()
        with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, env=env) as load:
            [seconds] = self._finish(load, count, self.statuses)
        cpu = {name: (used - before[name]) / count for name, used in self._cpu_when_idle().items()}
        return Drained(count / seconds, cpu)

    def ask_beside(self, other, count):
        """The seconds that its single requests take while `other` is sent so many at once."""

        def finish(load):
            load.stdout.readline()
            other._finish(load, count, other.statuses)

        waits = []
        with other._load(count) as backlog, ThreadPoolExecutor(1) as pool:
            drained = pool.submit(finish, backlog)
            while not waits or not drained.done():
                waits += self.ask_singly(20, pause=0.01)
            drained.result()
        return waits

    def count_for(self, seconds):
        """Warms it up, and finds the backlog that takes it so long."""
        lines = self.calls.read_bytes().splitlines()
        most = int(MOST_BYTES / (statistics.mean(map(len, lines)) + 50))
        count = min(50, most)
        while True:
            rate = self.drain(count).rate
            is_long_enough = count / rate > seconds / 2 or count == most
            count = min(max(round(rate * seconds), 5), most)
            if is_long_enough:
                return count
