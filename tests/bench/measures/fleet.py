"""Many agents: making their topics, a warden's start, and `warden dev`.

It has a broker of its own, since thousands of topics would slow the other measures down.
"""

import time

import yaml

from harness.agents import Agent, request
from harness.programs import BIN, wait_for
from harness.servers import Kafka
from harness.stack import Stack
from harness.work import RULES
from rows import Row

SLOW = 600


def rules_for(**counts):
    agents = {
        f"{auth}{n}": {"auth": auth, "tools": ["note"]}
        for auth, count in counts.items()
        for n in range(count)
    }
    note = {"tools": {"note": RULES["tools"]["note"]}}
    return {
        "version": 1,
        "agents": agents,
        "rules": [{"id": "notes", "tool": "note", "then": "allow"}],
    } | note


def on_topics(lab, count):
    kafka = Kafka(lab.new_folder())
    lab.this_measure.callback(kafka.stop)
    stack = Stack(lab.new_folder(), kafka.wait(), lab.servers[1], rules_for(topic=count))
    lab.this_measure.callback(stack.close)
    began = time.monotonic()
    stack.run("topics", "--create", timeout=SLOW)
    yield Row(f"`topics --create` for {count:,} agents", "seconds", [time.monotonic() - began])

    starts = []
    for name in ["first", "later"]:  # at a later start, every agent has an offset and results
        agents = [f"topic{n}" for n in range(count)]
        for agent in agents:
            body = f'{{"request_id":"{name}","tool_name":"note","parameters":{{"text":"a"}}}}'
            stack.producer.produce(stack.topic(f"requests.{agent}"), body)
        assert stack.producer.flush(SLOW) == 0
        stack.messages(f"results.{agents[-1]}")
        warden = stack.start_warden(wait=False)
        began = time.monotonic()
        stored = "SELECT count(*) FROM requests WHERE request_id = %s"
        wait_for(lambda n=name, q=stored: stack.sql(q, n)[0]["count"] == count)
        stack.result(agents[-1], name)
        starts.append(time.monotonic() - began)
        warden.stop()
    stack.close()
    del stack.producer  # which would complain of the broker's end
    kafka.stop()
    for name, seconds in zip(["first", "second"], starts, strict=True):
        what = f"From `serve`'s {name} start until each of {count:,} agents on topics is answered"
        yield Row(what, "seconds", [seconds], at_most=5)


def with_tokens(lab, count):
    stack = Stack(lab.new_folder(), *lab.servers, rules_for(token=count))
    lab.this_measure.callback(stack.close)
    warden = stack.start_warden()
    agent = Agent(stack, stack.agent_token(f"token{count - 1}"))
    warden.stop()
    began = time.monotonic()
    stack.start_warden()
    assert agent.submit(request("note", {"text": "a"})).json["status"] == "allowed"
    what = f"From `serve`'s start to an answer, with {count:,} agents that use tokens"
    yield Row(what, "seconds", [time.monotonic() - began], at_most=5)


def dev(lab, topic, token):
    folder = lab.new_folder()
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules_for(topic=topic, token=token)))
    began = time.monotonic()
    process = lab.background(
        BIN / "warden", "dev", "--rules", folder / "rules.yaml", "--dir", folder / "dev"
    )
    wait_for(lambda: (folder / "dev/env").exists() or not process.running(), timeout=SLOW)
    assert process.running(), process.log()
    what = f"`warden dev` is up, with {topic:,} agents on topics and {token:,} that use tokens"
    yield Row(what, "seconds", [time.monotonic() - began], at_most=120)
    process.stop()


def measure(lab):
    yield from with_tokens(lab, lab.size(10_000))
    yield from on_topics(lab, lab.size(2000))
    yield from dev(lab, lab.size(2000), lab.size(10_000))
