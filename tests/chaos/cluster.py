"""Two wardens, two executors, three brokers and Postgres, with a proxy on each way between them."""

import base64
import secrets
import signal
from contextlib import ExitStack, suppress
from os import kill

from chaos.claims import EveryClaimWins
from chaos.load import RULES
from chaos.targets import Targets
from harness.family import Family
from harness.programs import free_port, wait_for
from harness.proxy import PostgresProxy, Proxy
from harness.servers import SCRIPTS, Kafka, Postgres, Server
from harness.stack import Stack

# Short, so that a fault of a few seconds is enough to cause a take-over or a lapse.
SETTINGS = {
    "lease": "6s",
    "checkpoint_interval": "2s",
    "postgres_timeout": "8s",
    "kafka_properties": {
        "session.timeout.ms": 3000,
        "heartbeat.interval.ms": 500,
        "max.poll.interval.ms": 10000,
    },
    "executor.jobs": 8,
}


class Node:
    """A server that can be harmed and started again. `launch` returns its new Process."""

    def __init__(self, launch, process=None, gentle=signal.SIGTERM, ready=None, forks=False):
        self.launch, self.gentle, self.forks = launch, gentle, forks
        self.ready = ready or (lambda: True)
        self.process = process or launch()

    def start(self):
        self.process = self.launch()

    def signal(self, number):
        """With `forks`, its children get it too. They are listed while it cannot make more."""
        if not self.process.running():
            return
        pids = [self.process.pid]
        if self.forks:
            kill(pids[0], signal.SIGSTOP)
            pids = Family(pids[0]).pids
        for pid in reversed(pids):
            with suppress(ProcessLookupError):
                kill(pid, number)

    @classmethod
    def of(cls, server, **options):
        def launch():
            server.start()
            return server.process

        return cls(launch, server.process, **options)


class Broker(Kafka):
    """Clients reach it through `proxy`. The other brokers come directly."""

    def __init__(self, folder, number, controllers, cluster_id):
        folder.mkdir()
        port, inner = free_port(), f"INNER://127.0.0.1:{free_port()}"
        self.proxy = Proxy(port)
        self.address = self.proxy.address
        controller = f"CONTROLLER://127.0.0.1:{controllers[number]}"
        properties = {
            "node.id": number,
            "controller.quorum.voters": ",".join(
                f"{n}@127.0.0.1:{p}" for n, p in controllers.items()
            ),
            "listeners": f"PLAINTEXT://127.0.0.1:{port},{inner},{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.address},{inner}",
            "listener.security.protocol.map": ",".join(
                f"{name}:PLAINTEXT" for name in ("PLAINTEXT", "INNER", "CONTROLLER")
            ),
            "inter.broker.listener.name": "INNER",
            "offsets.topic.replication.factor": 3,
            "default.replication.factor": 3,
            "min.insync.replicas": 2,
            "num.partitions": 4,
            "replica.lag.time.max.ms": 4000,
            "leader.imbalance.check.interval.seconds": 20,
        }
        argv = ["env", f"KAFKA_CLUSTER_ID={cluster_id}", SCRIPTS / "kafka.sh", folder / "kafka"]
        argv += [port, controllers[number], *(f"{k}={v}" for k, v in properties.items())]
        Server.__init__(self, folder, port, argv, signal.SIGKILL)


class Brokers:
    def __init__(self, folder):
        controllers = {number: free_port() for number in (1, 2, 3)}
        cluster_id = base64.urlsafe_b64encode(secrets.token_bytes(16)).decode().rstrip("=")
        self.all = [Broker(folder / f"broker{n}", n, controllers, cluster_id) for n in controllers]
        self.address = ",".join(broker.address for broker in self.all)

    def wait(self):
        for broker in self.all:
            broker.wait()
        wait_for(lambda: len(self.all[0].answers() or ()) == 3, "three brokers")


class Cluster(ExitStack):
    """`nodes` and `proxies` are by name. People and executors reach either warden at `door`."""

    def start(self, folder, with_claim=True):
        brokers, postgres = Brokers(folder), Postgres(folder, "--fsync=on")
        self.nodes, self.proxies = {}, {}
        self.callback(self._stop)
        self.nodes["postgres"] = Node.of(
            postgres, gentle=signal.SIGINT, ready=postgres.answers, forks=True
        )
        for number, broker in enumerate(brokers.all, 1):
            self.nodes[f"broker{number}"] = Node.of(broker, ready=broker.listens)
            self.proxies[f"to-broker{number}"] = broker.proxy
        brokers.wait()
        self.stack = Stack(folder, brokers, postgres.wait(), RULES, SETTINGS)
        self.targets = Targets(self.stack)
        self.callback(self.targets.folder.close)
        self.proxies["to-ledger"] = self.targets.ledger.proxy

        ports = [self._add_warden(f"warden{number}") for number in (1, 2)]
        self.proxies["to-wardens"] = Proxy(*ports)
        self.door = claims = self.proxies["to-wardens"].address
        if not with_claim:
            claims = self.enter_context(EveryClaimWins(self.stack, self.door)).address
        for number in (1, 2):
            self._add_executor(f"executor{number}", claims)

    def _add_warden(self, name):
        s, port = self.stack, free_port()
        proxy = self.proxies[f"{name}-to-postgres"] = PostgresProxy(s.postgres.port)
        own = {"listen": f"127.0.0.1:{port}", "postgres": proxy.reroute(s.settings["postgres"])}
        self.nodes[name] = Node(lambda: s.start_warden(own, wait=False), s.start_warden(own))
        return port

    def _add_executor(self, name, claims):
        s, own = self.stack, {"url": f"http://{claims}"} | self.targets.executor_settings
        self.nodes[name] = Node(
            lambda: s.start_executor(own, name, enrol=False), s.start_executor(own, name)
        )

    def _stop(self):
        for node in reversed(self.nodes.values()):
            node.signal(signal.SIGCONT)
            node.process.stop()
        for proxy in self.proxies.values():
            proxy.close()
