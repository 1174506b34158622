"""The agents: what they may ask, a steady stream of it, and what they hear back."""

import heapq
import json
import random
import time
from itertools import accumulate

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from chaos.checker import RATION, Request, nameless, shared
from harness.programs import PATIENCE, wait_for

AGENTS = ("first", "second")
# Of 1000 requests, so many name each tool. The rules do not know "unheard_of".
VERDICTS = {"note": 850, "banned": 60, "unheard_of": 30, "rationed": 20}
SCRIPTS = {"job": 16, "idempotent": 4, "one_person": 6, "two_people": 6}
CHANGES = {"edit": 4, "sql": 4}  # an edit's result is followed by one of the APPLIES
WORK = (SCRIPTS | CHANGES).values()
APPLIES = ("apply", "asked_apply")
JOBS = ("job", "idempotent", "one_person", "two_people", "banned")
REPEATED, CANCELLED = 0.03, 0.1  # of all requests; of jobs


def _rules():
    job = {
        "parameters": {"script": {"type": "string"}},
        "run": {"kind": "code", "language": "shell", "source": "${script}"},
        "sandbox": {"time": "1m", "mounts": [{"host": "data", "at": "/data", "write": True}]},
    }
    tools = {name: job | {"idempotent": name == "idempotent"} for name in JOBS}
    tools |= {"note": {"parameters": {}}, "rationed": {"parameters": {}}}
    staged = {"sandbox": {"mounts": [{"host": "repo", "at": "/work", "write": "staged"}]}}
    tools |= {"edit": job | staged}
    tools |= {name: staged | {"run": {"kind": "changes", "action": "apply"}} for name in APPLIES}
    tools["sql"] = {
        "parameters": {"query": {"type": "sql"}},
        "run": {"kind": "sql", "statement": "${query}"},
    }
    usual = ["note", "rationed", "job", "idempotent", "edit", "apply"]
    asked = ["one_person", "asked_apply", "sql"]
    rules = [
        {"id": "usual", "tool": usual, "then": "allow"},
        {"id": "never", "tool": "banned", "then": "deny"},
        {"id": "ration", "tool": "rationed", "then": "deny"}
        | {"over": {"calls": RATION, "within": "24h"}},
        {"id": "one", "tool": asked, "then": "ask", "approval": {"wait": "15s"}},
        {"id": "two", "tool": "two_people", "then": "ask", "approval": {"wait": "15s", "count": 2}},
    ]
    agents = {name: {"auth": "topic", "tools": list(tools)} for name in AGENTS}
    return json.dumps({"version": 1, "agents": agents, "tools": tools, "rules": rules})


RULES = _rules()


class Load:
    """Each job adds its request's id to the file `effects` whenever it starts.

    Without `targets` there are no changes. `work` scales the share of all that needs an executor.
    """

    def __init__(self, stack, seed, targets=None, work=1):
        self.stack, self.random, self.targets = stack, random.Random(f"load {seed}"), targets
        jobs = SCRIPTS | (CHANGES if targets else {})
        mix = VERDICTS | {tool: work * share for tool, share in jobs.items()}
        self._tools, self._weights = list(mix), list(accumulate(mix.values()))
        self.requests, self.results, self.drawn = {}, {}, 0
        self.applies = {}  # by their edits
        self._to_apply = {}  # the tool, for each edit that has no result yet
        self.open = set()  # acknowledged, and without a final result
        self._later = []  # repeats and cancellations, by the number of the request that they follow
        client = {
            "bootstrap.servers": stack.kafka.address,
            "log_level": 0,
            "reconnect.backoff.max.ms": 1000,
        }
        # Without idempotence: docs/monitoring.md says why.
        self._producer = Producer(
            client | {"acks": "all", "linger.ms": 50, "queue.buffering.max.messages": 1_000_000}
        )
        self._consumer = Consumer(
            client
            | {"group.id": "agents", "enable.auto.commit": False, "auto.offset.reset": "earliest"}
        )
        self._read_to = {}
        for topic in (stack.topic(f"results.{agent}") for agent in AGENTS):
            for number in wait_for(lambda t=topic: self._partitions(t), topic):
                self._read_to[topic, number] = 0
        self._consumer.assign([TopicPartition(*each, OFFSET_BEGINNING) for each in self._read_to])

    def _partitions(self, topic):
        return self._consumer.list_topics(topic, PATIENCE).topics[topic].partitions

    def _publish(self, name, body):
        """Without a key, so that a repeat can reach one warden while the other has the first."""
        request = self.requests[name]

        def delivered(error, _):
            request.acknowledged |= not error
            if not error and request.answered_at is None:
                self.open.add(name)

        topic = self.stack.topic(f"requests.{request.agent}")
        self._producer.produce(topic, json.dumps(body), on_delivery=delivered)

    def _ask(self):
        number, draw = self.drawn, self.random
        self.drawn += 1
        name, [tool] = f"r{number}", draw.choices(self._tools, cum_weights=self._weights)
        request = self.requests[name] = Request(draw.choice(AGENTS), tool, time.monotonic())
        body = {"request_id": name, "tool_name": tool, "parameters": {}}
        if tool in JOBS:
            linger = draw.choice(["", "", "", "; sleep 0.3", "; sleep 1.5"])
            body["parameters"] = {"script": f"echo {name} >>/data/effects{linger}"}
        elif tool == "edit":
            body |= {"session_id": name, "parameters": {"script": self.targets.folder.edit(name)}}
            self._to_apply[name] = draw.choice(APPLIES)
        elif tool == "sql":
            body["parameters"] = {"query": self.targets.ledger.write(name)}
        self._publish(name, body)
        is_work = tool in JOBS or tool in CHANGES
        if draw.random() < (5 * REPEATED if is_work else REPEATED):
            heapq.heappush(self._later, (number + draw.choice([0, 20, 2000]), name, 0, body))
        if is_work and draw.random() < CANCELLED:
            request.withdrawn = True
            cancel = {"request_id": name, "cancel": True}
            heapq.heappush(self._later, (number + draw.choice([0, 20, 200]), name, 1, cancel))

    def _apply(self, edit):
        """Whatever became of the edit. It is sent twice, so that the two wardens race for it."""
        name, tool = f"{edit}a", self._to_apply.pop(edit)
        self.applies[edit] = name
        self.requests[name] = Request(self.requests[edit].agent, tool, time.monotonic(), edit=edit)
        body = {"request_id": name, "session_id": edit, "tool_name": tool, "parameters": {}}
        for _ in range(2):
            self._publish(name, body)

    def send_up_to(self, count):
        while self.drawn < count:
            self._ask()
            while self._later and self._later[0][0] < self.drawn:
                _, name, _, body = heapq.heappop(self._later)
                self._publish(name, body)

    def listen(self):
        self._producer.poll(0)
        if self.targets:
            self.targets.folder.listen()
        for message in self._consumer.consume(100_000, timeout=0):
            if message.error():
                continue
            self._read_to[message.topic(), message.partition()] = message.offset() + 1
            result = json.loads(message.value())
            name, agent = result["request_id"], message.topic().rpartition(".")[2]
            answer = shared((agent, nameless(name, message.value())))
            self.results[name] = shared((*self.results.get(name, ()), answer))
            if result["status"] != "pending" and (request := self.requests.get(name)):
                request.answered_at = request.answered_at or time.monotonic()
                self.open.discard(name)
                if name in self._to_apply:
                    self._apply(name)

    def unanswered(self):
        self.listen()
        return len(self._producer) + len(self.open)

    def read_to_the_end(self):
        ends = {
            each: self._consumer.get_watermark_offsets(TopicPartition(*each), PATIENCE)[1]
            for each in self._read_to
        }

        def there():
            self.listen()
            return all(self._read_to[each] >= end for each, end in ends.items())

        wait_for(there, "the end of the results")

    def close(self):
        self._consumer.close()
