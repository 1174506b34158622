"""What a quiet agent meets beside a noisy one, under the shipped settings."""

import secrets
import signal
import time
from contextlib import ExitStack

import calls
from guards import Guard, resident
from harness import wait_for
from harness.agents import request
from harness.monitor import Monitor
from harness.raw_calls import connect, over_http, over_mcp, send, status_on
from harness.web import Client
from harness.work import RULES, TOOLS
from rows import Row

AGENTS = {name: {"auth": "topic", "tools": list(TOOLS)} for name in ("support", "quiet")}
FLOOD_BYTES = 250_000


def notes(lab, size):
    return lab.write_calls([calls.call("note", {"text": secrets.token_hex(size // 2)})])


def beside_backlog(lab, count, size):
    """The quiet agent's longest wait, from when the backlog is sent until it has gone."""
    stack = lab.stack(RULES | {"agents": AGENTS})
    noisy = lab.warden(stack, notes(lab, size), "a")
    topics = stack.topic("requests.quiet"), stack.topic("results.quiet")
    quiet = Guard("warden", lab.servers, topics, noisy.processes, notes(lab, 10), "a")
    waits = quiet.ask_beside(noisy, count)
    stack.close()
    return max(waits)


def timed(action):
    began = time.monotonic()
    assert action()
    return time.monotonic() - began


def beside_waiting_calls(lab, ask, count):
    stack, monitor = lab.stack(RULES | {"agents": AGENTS}), Monitor()
    warden = stack.start_warden({"monitor_listen": monitor.listen})
    stack.start_executor()
    noisy, quiet = stack.agent_token("support"), stack.agent_token("quiet")
    approver = Client(stack, stack.add_user("approver1"))

    def job():
        with connect(stack) as connection:
            return status_on(ask(connection, quiet, "shell", {"script": "true"})) == "succeeded"

    assert job()
    with ExitStack() as held:
        for n in range(count):  # no executor serves that tool's pool
            ask(held.enter_context(connect(stack)), noisy, "far", {"script": str(n)})
        wait_for(lambda: monitor.metrics()["warden_waiting_calls"] == count, "all to wait", 30)
        others = [job, lambda: approver.get("/v1/approvals").status == 200]
        others.append(lambda: Client(stack).get("/healthz").status == 200)
        longest = max(timed(other) for other in others * 5)
        memory = resident(warden)
        warden.signal(signal.SIGKILL)
    stack.close()
    return longest, memory


def flood(lab):
    """How much the database grows by a flood of twice the quota."""
    stack = lab.stack(RULES | {"agents": AGENTS})
    stack.start_warden({"agent_quota": "1MiB"} if lab.quick else {})
    size = "SELECT pg_database_size(current_database()) AS bytes"
    before, token = stack.sql(size)[0]["bytes"], stack.agent_token("support")
    count = lab.size(2 * 2**29 // FLOOD_BYTES)
    with ExitStack() as held:
        senders = [held.enter_context(connect(stack)) for _ in range(8)]
        for _ in range(count // len(senders)):
            for sender in senders:
                large = request(
                    "note", {"text": "a"}, pad=secrets.token_urlsafe(FLOOD_BYTES * 3 // 4)
                )
                send(sender, token, "/v1/requests", large)
            statuses = {status_on(sender) for sender in senders}
    assert statuses <= {"allowed", "denied"} and "denied" in statuses
    return count * FLOOD_BYTES, stack.sql(size)[0]["bytes"] - before


def measure(lab):
    for count, size in [(lab.size(50_000), 10), (lab.size(400), FLOOD_BYTES)]:
        what = f"A quiet agent's longest wait beside a backlog of {count:,} requests"
        what += " of 250 kB" * (size == FLOOD_BYTES)
        longest = [beside_backlog(lab, count, size) for _ in range(lab.rounds)]
        yield Row(what, "seconds", longest, at_most=0.5)
    for name, ask in [("HTTP", over_http), ("MCP", over_mcp)]:
        count = lab.size(10_000)
        longest, memory = beside_waiting_calls(lab, ask, count)
        where = f"while {count:,} calls wait over {name}"
        what = f"The slowest of another agent's job, the approvals and `/healthz`, {where}"
        yield Row(what, "seconds", [longest], at_most=0.5)
        yield Row(f"The warden's memory {where}", "bytes", [memory])
    sent, grown = flood(lab)
    what = "The database's growth in a flood of 250 kB requests"
    yield Row(what, "bytes", [grown], "sent", [sent], at_most=0.7)
