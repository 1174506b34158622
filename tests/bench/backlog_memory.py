"""A warden's resident memory while it drains a backlog, with two outages. See docs/monitoring.md.

usage: backlog_memory.py [REQUESTS [SECONDS_OF_EACH_OUTAGE]]
"""

import json
import re
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from harness.programs import PATIENCE
from harness.servers import Kafka, Postgres
from harness.stack import Stack

REQUESTS = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
OUTAGE = int(sys.argv[2]) if sys.argv[2:] else 120
PARTITIONS, TARGET_MB = 6, 256
RULES = """
version: 1
agents: {worker: {auth: topic, tools: [note]}}
tools: {note: {parameters: {text: {type: string}}}}
rules: [{id: notes, tool: note, then: allow}]
"""


def fill(s):
    producer = Producer({"bootstrap.servers": s.kafka.address, "enable.idempotence": True})
    for i in range(REQUESTS):
        body = {"request_id": f"r{i}", "tool_name": "note", "parameters": {"text": f"{i:0100}"}}
        producer.produce(s.topic("requests.worker"), json.dumps(body), partition=i % PARTITIONS)
        if i % 50_000 == 0:
            producer.flush()
    assert producer.flush(PATIENCE) == 0


def megabytes(process, field):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


def answered(s, consumer):
    partitions = [TopicPartition(s.topic("results.worker"), n) for n in range(PARTITIONS)]
    try:
        return sum(consumer.get_watermark_offsets(each, 5)[1] for each in partitions)
    except KafkaException:
        return 0


def drain(s):
    warden = s.start_warden()
    consumer = Consumer({"bootstrap.servers": s.kafka.address, "group.id": "-", "log_level": 0})

    def report(what):
        print(f"{what:32} {megabytes(warden, 'VmRSS'):5.0f} MB", flush=True)

    for tenth in range(1, 11):
        while answered(s, consumer) < REQUESTS * tenth // 10:
            time.sleep(0.5)
        report(f"{REQUESTS * tenth // 10} answered")
        if tenth == 3 and OUTAGE:
            s.postgres.stop()
            time.sleep(OUTAGE)
            report(f"after {OUTAGE} s without Postgres")
            s.postgres.start()
        if tenth == 6 and OUTAGE:
            s.kafka.process.signal(signal.SIGSTOP)
            time.sleep(OUTAGE)
            report(f"after {OUTAGE} s without Kafka")
            s.kafka.process.signal(signal.SIGCONT)
    while s.sql("SELECT count(*) FROM requests")[0]["count"] < REQUESTS:  # some were repeats
        time.sleep(2)
    return megabytes(warden, "VmHWM")


with ExitStack() as held:
    folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
    kafka, postgres = Kafka(folder, f"num.partitions={PARTITIONS}"), Postgres(folder)
    held.callback(kafka.stop)
    held.callback(postgres.stop)
    stack = Stack(folder, kafka.wait(), postgres.wait(), RULES)
    held.callback(stack.close)
    stack.run("topics", "--create")
    fill(stack)
    peak = drain(stack)
print(f"{'peak':32} {peak:5.0f} MB, against a target of {TARGET_MB}")
sys.exit(peak >= TARGET_MB)
