"""One installation of warden, with a database, topics, keys, rules and port of its own."""

import http.client
import json
import secrets
import select
import signal
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import psycopg
import yaml
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from psycopg.rows import dict_row

from harness import schemas
from harness.programs import BIN, PATIENCE, Process, free_port, run, wait_for


def variables(settings):
    """{"executor.pools": ["a"]} becomes {"WARDEN_EXECUTOR_POOLS": '["a"]'}. None unsets."""
    return {
        "WARDEN_" + name.upper().replace(".", "_"): (
            json.dumps(value) if isinstance(value, bool | list | dict) else value
        )
        for name, value in settings.items()
    }


def healthy(listen):
    connection = http.client.HTTPConnection(listen, timeout=PATIENCE)
    try:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def has_input(file):
    poll = select.poll()
    poll.register(file, select.POLLIN)
    return bool(poll.poll(0))


class Stack:
    """Topics are named without the prefix here: "requests.AGENT", "alerts".

    `data` is the folder that `mounts: [{host: data, ...}]` in the rules means.
    Wardens and commands use the restricted role. `database` and sql() are the owner's.
    """

    def __init__(self, folder, kafka, postgres, rules, settings=None):
        self.folder, self.kafka, self.postgres = folder, kafka, postgres
        self.prefix = "t" + secrets.token_hex(6)
        self.listen = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.listen}"
        self.database = postgres.create_database(self.prefix)
        self.data = folder / "data"
        self.data.mkdir()
        self.data.chmod(0o777)
        self.rules = folder / "rules.yaml"
        self.write_rules(rules)
        self.settings = {
            "kafka": kafka.address,
            "topic_prefix": self.prefix,
            "postgres": postgres.address(self.prefix, user=self.prefix),
            "postgres_owner": self.database,
            "checkpoint_file": folder / "checkpoints.jsonl",
            "checkpoint_interval": "1h",  # so that no audit.witnessed appears in mid-test
            "rules": self.rules,
            "reload_on_change": False,
            "url": self.url,
            "topic_acls_enforced": True,
        } | (settings or {})
        self.wardens, self.executors = [], []
        self._public_keys, self._readers, self._idle_connections = {}, {}, []

    def write_rules(self, rules):
        """YAML text, a dict, or the Path of a file to copy."""
        if isinstance(rules, Path):
            rules = rules.read_text()
        self.rules.write_text(rules if isinstance(rules, str) else yaml.safe_dump(rules))

    def reload_rules(self, rules):
        """Write them, and wait until every warden goes by them."""
        self.write_rules(rules)
        for warden in filter(Process.running, self.wardens):
            before = warden.log().count("reloaded the rules")
            warden.signal(signal.SIGHUP)
            wait_for(lambda w=warden, n=before: w.log().count("reloaded the rules") > n, "a reload")

    # Commands

    def env(self, settings=None):
        return variables(self.settings | (settings or {}))

    def run(self, *args, settings=None, check=True, **options):
        """Run `warden ARGS` against this stack. Options are those of programs.run()."""
        return run(BIN / "warden", *args, env=self.env(settings), check=check, **options)

    def key(self, name):
        """The path and the public text of a key, which is made at its first use."""
        path = self.folder / f"{name}.key"
        if name not in self._public_keys:
            self._public_keys[name] = self.run("keygen", path).stdout.strip()
        return path, self._public_keys[name]

    def add_user(self, name, role="approver", groups=(), password=None):
        """Create an account, and return an API token for it."""
        flags = ["--group", ",".join(groups)] if groups else []
        flags += ["--password-stdin"] if password else []
        self.run("user", "add", name, "--role", role, *flags, input=password or "")
        return self.run("user", "token", name).stdout.strip()

    def agent_token(self, agent):
        return self.run("agent", "token", agent).stdout.strip()

    # Servers. Each is a Process, with stop(), kill(), signal() and log().

    def start_warden(self, settings=None, wait=True, prefix=()):
        """It listens at self.url unless another warden does. Its own address is its `url`."""
        if not self.wardens:
            self.run("migrate")
            self.run("topics", "--create")
        taken = any(w.running() and w.url == self.url for w in self.wardens)
        own = {
            "listen": f"127.0.0.1:{free_port()}" if taken else self.listen,
            "signing_key": self.key("warden")[0],
        } | (settings or {})
        warden = self._serve("warden", self.wardens, own, prefix)
        warden.url = f"http://{own['listen']}"
        if wait:
            warden.wait_until(lambda: healthy(own["listen"]), "/healthz answers")
        return warden

    def start_executor(self, settings=None, name=None, pools=("default",), enrol=True, prefix=()):
        name = name or f"executor{len(self.executors) + 1}"
        path, public = self.key(name)
        if enrol:
            self.run("migrate")
            self.run("executor", "enrol", name, "--key", public, "--pool", ",".join(pools))
        own = {
            "postgres": None,
            "rules": None,
            "executor.key": path,
            "executor.pools": list(pools),
            "executor.warden_keys": [self.key("warden")[1]],
            "executor.trust_rules": True,
        }
        own |= {name: value for name, value in self.settings.items() if "executor." in name}
        return self._serve("warden-executor", self.executors, own | (settings or {}), prefix)

    def _serve(self, program, started, settings, prefix=()):
        settings = settings | {"postgres_owner": None}
        log_path = self.folder / f"{program}-{len(started) + 1}.log"
        started.append(Process([*prefix, BIN / program, "serve"], log_path, self.env(settings)))
        return started[-1]

    def close(self):
        for process in self.executors + self.wardens:
            process.kill()
        for consumer, _ in self._readers.values():
            consumer.close()
        if self._readers:
            self._asker.close()
        self._readers.clear()
        self.disconnect()

    # Kafka

    def topic(self, name):
        return f"{self.prefix}.{name}"

    @cached_property
    def producer(self):
        return Producer(
            {"bootstrap.servers": self.kafka.address, "enable.idempotence": True, "log_level": 3}
        )

    def publish(self, topic, *bodies, **options):
        """Bodies are bytes, text, None or a dict. Options are `key`, `headers` and `partition`."""
        reports = []
        for body in bodies:
            self.producer.produce(
                self.topic(topic),
                json.dumps(body) if isinstance(body, dict) else body,
                on_delivery=lambda error, _: reports.append(error),
                **options,
            )
        self.producer.flush(PATIENCE)
        assert reports == [None] * len(bodies)

    def messages(self, topic):
        """Every record that the topic holds now, as confluent-kafka's messages."""
        name = self.topic(topic)
        if name not in self._readers:
            self._readers[name] = self._reader(name), []
        consumer, seen = self._readers[name]
        ends = self._asker.get_watermark_offsets
        total = sum(ends(partition, PATIENCE)[1] for partition in consumer.assignment())

        def caught_up():
            seen.extend(m for m in consumer.consume(100_000, timeout=0) if not m.error())
            return len(seen) >= total

        wait_for(caught_up, f"the end of {name}")
        return list(seen)

    def _consumer(self, group="tests"):
        own = {"bootstrap.servers": self.kafka.address, "group.id": group}
        return Consumer(own | {"enable.auto.commit": False})

    @cached_property
    def _asker(self):
        """It fetches nothing, so its questions do not queue behind a fetch that waits."""
        return self._consumer()

    def _reader(self, name):
        consumer = self._consumer()
        partitions = wait_for(
            lambda: consumer.list_topics(name, PATIENCE).topics[name].partitions, f"topic {name}"
        )
        consumer.assign([TopicPartition(name, p, OFFSET_BEGINNING) for p in partitions])
        return consumer

    def committed(self, group, topic):
        """The group's offset in the first partition."""
        consumer = self._consumer(self.topic(group))
        try:
            return consumer.committed([TopicPartition(self.topic(topic), 0)], PATIENCE)[0].offset
        finally:
            consumer.close()

    def read(self, topic):
        """The same, parsed as JSON and held against its schema."""
        return [schemas.parse(topic, message.value()) for message in self.messages(topic)]

    def ask(self, agent, tool_name, parameters, **fields):
        """Publish a request as an `auth: topic` agent, and return its request_id."""
        request = {"request_id": secrets.token_hex(8), "tool_name": tool_name} | fields
        self.publish(f"requests.{agent}", request | {"parameters": parameters})
        return request["request_id"]

    def result(self, agent, request_id, final=True):
        """Wait for the request's final result, or else for its first one."""

        def found():
            for result in self.read(f"results.{agent}"):
                if result["request_id"] == request_id and not (
                    final and result["status"] == "pending"
                ):
                    return result

        return wait_for(found, f"a result for {request_id}")

    # Postgres

    def sql(self, statement, *parameters):
        """The rows, as dicts. Parameters are written %s. Any thread may call it."""
        connection = self._take_connection()
        try:
            cursor = connection.execute(statement, parameters or None, prepare=False)
            rows = cursor.fetchall() if cursor.description else []
        except BaseException:
            connection.close()
            raise
        self._idle_connections.append(connection)
        return rows

    def _take_connection(self):
        """Tests poll, and a login costs many times what a query does."""
        with suppress(IndexError):
            while True:
                connection = self._idle_connections.pop()
                if not has_input(connection):  # all that an idle one gets is its end
                    return connection
                connection.close()
        return psycopg.connect(self.database, autocommit=True, row_factory=dict_row)

    def disconnect(self):
        """Close the connections that sql() keeps."""
        while self._idle_connections:
            self._idle_connections.pop().close()
