"""The faults, and a plan of them that follows from a seed.

A fault is a generator. It does harm, yields what it waits for, and mends the harm. All run in the
main thread, because a server that another thread starts would die with that thread.
"""

import random
import signal
import time
from collections import namedtuple

from confluent_kafka import Consumer, KafkaException, TopicPartition

from harness.programs import PATIENCE

Fault = namedtuple("Fault", "kind target seconds")


def after(seconds):
    end = time.monotonic() + seconds
    return lambda: time.monotonic() >= end


def _start_again(node, seconds):
    yield lambda: not node.process.running()
    yield after(seconds)
    node.start()
    yield node.ready


def kill(cluster, target, seconds):
    cluster.nodes[target].signal(signal.SIGKILL)
    yield from _start_again(cluster.nodes[target], seconds / 3)


def restart(cluster, target, seconds):
    node = cluster.nodes[target]
    node.process.signal(node.gentle)
    yield from _start_again(node, seconds / 3)


def pause(cluster, target, seconds):
    cluster.nodes[target].signal(signal.SIGSTOP)
    yield after(seconds)
    cluster.nodes[target].signal(signal.SIGCONT)


def cut(cluster, target, seconds):
    proxy = cluster.proxies[target]
    proxy.refusing = True
    proxy.cut()
    yield after(seconds)
    proxy.refusing = False


def stall(cluster, target, _):
    """The connections that are open stay silent for ever. The warden has to give them up."""
    proxy = cluster.proxies[target]
    yield lambda: proxy.links
    proxy.stall()


def _cut_at_commit(proxy, side, times=3):
    """Several times, so that it also meets the transactions that mend the first cut."""
    goal = len(proxy.sprung) + times

    def sprung():
        proxy.traps[:] = [side] if len(proxy.sprung) < goal else []
        return not proxy.traps

    yield sprung


def cut_before_commit(cluster, target, _):
    return _cut_at_commit(cluster.proxies[target], "before")


def cut_after_commit(cluster, target, _):
    return _cut_at_commit(cluster.proxies[target], "after")


def cut_at_sql_commit(cluster, target, seconds):
    return _cut_at_commit(cluster.proxies[target], "before" if seconds < 2 else "after", times=1)


def replay_latest(stack, topic, count=5):
    """Publishes each partition's last messages again, signatures and all. Yields as a fault."""
    name = stack.topic(topic)
    client = {"bootstrap.servers": stack.kafka.address, "group.id": "replay", "log_level": 0}
    consumer, copies = Consumer(client | {"enable.auto.commit": False}), []

    def assigned():
        try:
            numbers = consumer.list_topics(name, 0.5).topics[name].partitions
        except KafkaException:
            return False
        tail = -2000 - count  # librdkafka's RD_KAFKA_OFFSET_TAIL(count)
        consumer.assign([TopicPartition(name, number, tail) for number in numbers])
        return numbers

    def read():
        copies.extend(m for m in consumer.consume(1000, timeout=0) if not m.error())
        return copies

    yield assigned
    yield read
    yield after(0.5)
    read()
    consumer.close()
    for m in copies:
        stack.producer.produce(name, m.value(), m.key(), headers=m.headers())
    yield lambda: not stack.producer.flush(0)


def replay(cluster, target, _):
    return replay_latest(cluster.stack, target)


WARDENS, EXECUTORS = ["warden1", "warden2"], ["executor1", "executor2"]
BROKERS = ["broker1", "broker2", "broker3"]
TO_POSTGRES = [f"{warden}-to-postgres" for warden in WARDENS]
# A round of the plan has each line so many times. Few brokers end, since a start costs seconds.
DECK = [
    (kill, WARDENS, 4),
    (kill, EXECUTORS, 4),
    (kill, ["postgres"], 2),
    (kill, BROKERS, 2),
    (cut_after_commit, TO_POSTGRES, 5),
    (cut_before_commit, TO_POSTGRES, 4),
    (pause, WARDENS, 3),
    (pause, EXECUTORS, 3),
    (pause, ["postgres"], 2),
    (pause, BROKERS, 2),
    (replay, ["jobs.default", "outcomes"], 2),
    (restart, WARDENS, 3),
    (restart, EXECUTORS, 3),
    (restart, ["postgres"], 1),
    (cut, TO_POSTGRES, 2),
    (cut, [f"to-{broker}" for broker in BROKERS], 4),
    (cut, ["to-wardens"], 2),
    (cut_at_sql_commit, ["to-ledger"], 2),
    (cut, ["to-ledger"], 1),
    (stall, TO_POSTGRES, 1),
    (restart, BROKERS, 1),
]


def plan(seed, count):
    """However short, it has as many different lines of the deck as it can."""
    draw = random.Random(f"faults {seed}")
    one_round = [line for turn in range(5) for line in DECK if line[2] > turn]
    lines = [one_round[i % len(one_round)] for i in range(count)]
    draw.shuffle(lines)
    return [
        Fault(kind, draw.choice(targets), draw.choice([0.3, 1, 2, 4, 8]))
        for kind, targets, _ in lines
    ]


class Mischief:
    """Starts a fault every `gap` seconds. They overlap, but one whose target is still suffering
    lets the next go first. Two brokers never suffer at once: Kafka would only stand still."""

    def __init__(self, cluster, faults, gap, say):
        self.cluster, self.waiting, self.gap, self.say = cluster, list(faults), gap, say
        self.spans, self.crashes = [], []
        self._active, self._due = {}, after(gap)

    def _begin(self):
        for fault in self.waiting:
            rivals = BROKERS if fault.target in BROKERS else [fault.target]
            if self._active.keys().isdisjoint(rivals):
                self.waiting.remove(fault)
                self.say(f"{fault.kind.__name__} {fault.target}")
                steps = fault.kind(self.cluster, fault.target, fault.seconds)
                self._active[fault.target] = [fault, time.monotonic(), steps, lambda: True]
                self._due = after(self.gap)
                return

    def _note_crashes(self):
        for name, node in self.cluster.nodes.items():
            if name not in self._active and not node.process.running():
                if name in WARDENS + EXECUTORS:
                    code, log = node.process.popen.returncode, node.process.log_path
                    self.crashes.append(f"{name} ended by itself with {code}; see {log}")
                self.say(f"{name} has ended by itself")
                node.start()

    def step(self):
        """False when every fault is over."""
        self._note_crashes()
        if self._due():
            self._begin()
        for target, entry in list(self._active.items()):
            fault, began, steps, condition = entry
            assert time.monotonic() - began < 2 * PATIENCE, f"{fault} does not end"
            while condition and condition():
                condition = entry[3] = next(steps, None)
            if not condition:
                self.spans.append((began, time.monotonic()))
                del self._active[target]
        return bool(self.waiting or self._active)
