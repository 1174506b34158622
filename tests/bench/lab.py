"""What every measure uses: the servers, warden and its peers on them, and rounds."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import urllib.request
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from confluent_kafka.admin import NewTopic

import calls
from guards import PROGRAMS, Guard
from harness.programs import ROOT, Process, free_port, run
from harness.servers import Kafka, Postgres
from harness.stack import Stack

HERE = Path(__file__).resolve().parent
AIRLINE = ROOT / "examples/rules/airline.yaml"
REGO = HERE / "peers/airline.rego"
JAVA = "-XX:TieredStopAtLevel=4 -Xms1g -Xmx1g"
POSTGRES = ["--fsync=on", "--synchronous_commit=on", "--shared_buffers=1GB", "--max_wal_size=8GB"]
# Where the harness departs from the shipped defaults.
DEFAULTS = {"reload_on_change": None, "checkpoint_interval": None}
LETTERS = {"allow": "a", "ask": "p", "deny": "d", "invalid": "i"}  # of the verdict's status


def output_of(*argv):
    return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


class Lab:
    """Each part is started when a measure first needs it. A `quick` run only tries the parts."""

    def __init__(self, folder, quick):
        self.folder, self.quick = folder, quick
        self.rounds, self.seconds = 1, 0.2 if quick else 1.5
        self.whole_run, self.this_measure = ExitStack(), ExitStack()
        self.notes = {}  # what a measure saves beside its rows

    def size(self, count):
        return max(count // 100, 5) if self.quick else count

    def alternate(self, *trials):
        """Calls each once a round, forwards and backwards by turns. Gives each one's results."""
        results = [[] for _ in trials]
        for number in range(self.rounds):
            for index in range(len(trials))[:: -1 if number % 2 else 1]:
                results[index].append(trials[index]())
        return results

    def new_folder(self):
        folder = self.folder / secrets.token_hex(4)
        folder.mkdir()
        return folder

    def write_calls(self, some):
        return calls.write(self.new_folder() / "calls.jsonl", some)

    # Verdicts with no server

    @cached_property
    def calls(self):
        return self.write_calls(calls.airline())

    def judge(self, rules, some, agent="support"):
        """What verdict.c prints."""
        return json.loads(
            output_of(PROGRAMS / "verdict", rules, agent, some, str(self.seconds / 5))
        )

    @cached_property
    def statuses(self):
        """What a guard has to answer to the airline's calls: a letter for each."""
        return "".join(LETTERS[each] for each in self.judge(AIRLINE, self.calls)["verdicts"])

    @cached_property
    def cedar_program(self):
        return output_of(HERE / "cedar/build.sh")

    def cedar(self, policies, schema, some, *how):
        argv = [self.cedar_program, policies, schema, some, str(self.seconds / 5), *how]
        return json.loads(output_of(*argv))

    @cached_property
    def opa(self):
        return Path(output_of(ROOT / "deploy/conda/fetch.sh", "opa"), "opa")

    # Servers

    @cached_property
    def servers(self):
        os.environ["_JAVA_OPTIONS"] = JAVA  # which overrides the command line
        both = Kafka(self.folder), Postgres(self.folder, *POSTGRES)
        for server in both:
            self.whole_run.callback(server.stop)
        kafka, postgres = (server.wait() for server in both)
        assert JAVA in kafka.process.log()
        return kafka, postgres

    @cached_property
    def warm_servers(self):
        """Java compiles what runs often: large batches, and single messages."""
        relay = self.relay(self.servers)
        for _ in range(3):
            relay.drain(self.size(200_000))
        relay.ask_singly(self.size(8000), pause=0)
        relay.processes["relay"][0].kill()
        return self.servers

    def background(self, *argv, env=None):
        process = Process(argv, self.new_folder() / "log", env)
        self.this_measure.callback(process.kill)
        return process

    def opa_server(self, env=None):
        port = free_port()
        options = ["--addr", f"127.0.0.1:{port}", "--skip-version-check", "--log-level", "error"]
        opa = self.background(self.opa, "run", "--server", *options, REGO, env=env)

        def answers():
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            try:
                return direct.open(f"http://127.0.0.1:{port}/v0/data/airline/many", b"[]").read()
            except OSError:
                return False

        opa.wait_until(answers, "OPA answers")
        return opa, port

    # Guards

    def _places(self, servers):
        """For a baseline: the brokers, two topics and a database."""
        kafka, postgres = servers
        name, admin = "b" + secrets.token_hex(6), kafka.admin()
        topics = [f"{name}.requests", f"{name}.results"]
        for created in admin.create_topics([NewTopic(topic, 1) for topic in topics]).values():
            created.result()
        return [kafka.address, *topics, postgres.create_database(name)]

    def relay(self, servers=None):
        servers = servers or self.warm_servers
        places = self._places(servers)
        processes = {"relay": [self.background(PROGRAMS / "relay", *places)]}
        return Guard("the relay", servers, places[1:3], processes, self.calls, "r").ready()

    def usual_stack(self, asks):
        places = self._places(self.warm_servers)
        opa, port = self.opa_server({"GOGC": 800})  # faster, for more memory
        python = self.background(sys.executable, HERE / "peers/usual_stack.py", *places, port, asks)
        processes = {"Python": [python], "OPA": [opa]}
        name = "the usual stack" + {"each": "", "batch": ", asking OPA in batches"}[asks]
        return Guard(name, self.servers, places[1:3], processes, self.calls, self.statuses).ready()

    def stack(self, rules, **settings):
        stack = Stack(self.new_folder(), *self.warm_servers, rules, DEFAULTS | settings)
        self.this_measure.callback(stack.close)
        return stack

    def warden(self, stack=None, some=None, statuses=None, wardens=1, executors=0, key=None):
        """For the agent `support`: by default with the airline's rules and calls."""
        stack = stack or self.stack(AIRLINE)
        processes = {"warden": [stack.start_warden() for _ in range(wardens)]}
        if executors:
            processes["executor"] = [stack.start_executor() for _ in range(executors)]
        topics = (
            stack.topic("requests" if key else "requests.support"),
            stack.topic("results.support"),
        )
        guard = Guard(
            "warden", self.servers, topics, processes, some or self.calls, statuses or self.statuses
        )
        guard.stack, guard.token = stack, stack.add_user("approver1")
        guard.options = ["--key", key, "--agent", "support"] if key else []
        return guard.ready()

    def drain_by_turns(self, *guards):
        """Warms each up, and gives it backlogs that take it about `seconds`."""
        counts = [guard.count_for(self.seconds) for guard in guards]
        pairs = zip(guards, counts, strict=True)
        return self.alternate(*(lambda g=guard, n=count: g.drain(n) for guard, count in pairs))


def machine():
    """What the figures were measured on."""
    fields = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    model = next((value.strip() for name, _, value in fields if "model name" in name), "unknown")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    kernel = ".".join(os.uname().release.split(".")[:2])
    virtual = shutil.which("lscpu") and "Hypervisor" in run("lscpu").stdout
    kind = "a virtual machine" if virtual else "a machine"
    return f"{kind} with {cores} cores ({model}), {memory:.0f} GiB and Linux {kernel}"
