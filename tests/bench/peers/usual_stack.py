"""usage: usual_stack.py BROKERS FROM TO POSTGRES OPA_PORT each|batch

A guard from the usual parts. It asks an OPA server, for each request or once for a batch, commits
the batch with one COPY, and answers. It keeps no audit trail and does not look for repeats.
"""

import json
import socket
import sys

import psycopg
from confluent_kafka import Consumer, Producer

BATCH = 500
STATUS = {"allow": "allowed", "ask": "pending", "deny": "denied", "invalid": "invalid"}


class Opa:
    """A kept connection. http.client would take longer than OPA does."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.socket.makefile("rb")

    def ask(self, rule, document):
        head = b"POST /v0/data/airline/%s HTTP/1.1\r\nHost: opa\r\nContent-Length: %d\r\n\r\n"
        self.socket.sendall(head % (rule, len(document)) + document)
        assert self.replies.readline().startswith(b"HTTP/1.1 200")
        length = None
        while (line := self.replies.readline()) != b"\r\n":
            if line.startswith(b"Content-Length:"):
                length = int(line[15:])
        return json.loads(self.read_chunks() if length is None else self.replies.read(length))

    def read_chunks(self):
        body = b""
        while length := int(self.replies.readline(), 16):
            body += self.replies.read(length + 2)[:-2]
        self.replies.readline()
        return body


def main(brokers, source, sink, postgres, opa_port, asks):
    shared = {"bootstrap.servers": brokers, "socket.nagle.disable": True}
    reading = {"group.id": source, "auto.offset.reset": "earliest", "fetch.wait.max.ms": 100}
    consumer = Consumer(shared | reading | {"enable.auto.offset.store": False})
    producer = Producer(shared | {"enable.idempotence": True, "linger.ms": 0})
    producer.list_topics(sink)
    consumer.subscribe([source])
    opa = Opa(int(opa_port))
    cursor = psycopg.connect(postgres, autocommit=True).cursor()
    cursor.execute(
        'CREATE TABLE requests (id text COLLATE "C" PRIMARY KEY, body bytea, status text)'
    )
    while True:
        if (first := consumer.poll(1)) is None or first.error():
            continue
        messages = [first, *consumer.consume(BATCH - 1, 0)]
        bodies = [message.value() for message in messages]
        ids = [json.loads(body)["request_id"] for body in bodies]
        if asks == "batch":
            verdicts = opa.ask(b"many", b"[%s]" % b",".join(bodies))
        else:
            verdicts = [opa.ask(b"one", body) for body in bodies]
        rows = list(zip(ids, bodies, map(STATUS.get, verdicts), strict=True))
        with cursor.copy("COPY requests FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["text", "bytea", "text"])
            for row in rows:
                copy.write_row(row)
        for name, _, status in rows:
            producer.produce(sink, f'{{"request_id":"{name}","status":"{status}"}}', name)
        producer.poll(0)
        consumer.store_offsets(messages[-1])


if __name__ == "__main__":
    main(*sys.argv[1:])
