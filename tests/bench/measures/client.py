"""One call of the Python client that the rules allow, over Kafka and over HTTP."""

import time
from contextlib import closing

import warden_client
from warden_client.kafka import Kafka

from measures.latency import PAUSE, medians
from rows import Row


def time_calls(client, count, pause):
    times = []
    for _ in range(count):
        time.sleep(pause)
        began = time.perf_counter()
        client.call("get_user_details", {"user_id": "mia_li_3668"})
        times.append(time.perf_counter() - began)
    return times


def measure(lab):
    stack = lab.warden().stack
    over_kafka = Kafka("support", stack.kafka.address, topic_prefix=stack.prefix)
    over_http = warden_client.Http(stack.url, stack.agent_token("support"))
    clients = [
        warden_client.Client(lab.this_measure.enter_context(closing(transport)))
        for transport in (over_kafka, over_http)
    ]
    for client in clients:
        time_calls(client, lab.size(1000), 0)
    kafka, http = lab.alternate(
        *(lambda c=client: time_calls(c, lab.size(300), PAUSE) for client in clients)
    )
    row = "The Python client's call over Kafka", "seconds", medians(kafka)
    yield Row(*row, "over HTTP", medians(http), at_most=1.5)
