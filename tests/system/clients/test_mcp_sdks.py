"""MCP's official clients list and call tools, through an approval too."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BIN, run, wait_for
from harness.coroutines import finish
from harness.mcp_clients import RULES, STATELESS, Tally, python_client, text_of
from harness.node import node, node_modules

TOOLS = ["deploy", "permit", "refund", "shell", "wipe", "warden_result"]
TRANSPORTS = ["stdio", "http"]


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, {"mcp_wait": "5m"})
    s.token, s.approver = s.agent_token("worker"), s.add_user("approver1")
    return s


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", STATELESS)])
def test_the_python_sdk(s, transport, mode, version):
    approved, dropped, progress = Tally(s), Tally(s), []

    async def on_progress(_count, _total, message):
        progress.append(message)

    async def play():
        async with python_client(s, transport, mode) as client:
            assert client.protocol_version == version
            assert [tool.name for tool in (await client.list_tools()).tools] == TOOLS
            denied = await client.call_tool("wipe", {})
            assert denied.is_error and "Nothing is wiped here." in denied.content[0].text

            result, _ = await asyncio.gather(
                client.call_tool("deploy", approved.arguments, progress_callback=on_progress),
                asyncio.to_thread(approved.decide, s.approver),
            )
            assert (result.is_error, result.content[0].text) == (False, "1\n") and progress

            call = asyncio.create_task(client.call_tool("deploy", dropped.arguments))
            await asyncio.to_thread(wait_for, dropped.requests)
            call.cancel()
            await asyncio.to_thread(wait_for, lambda: dropped.statuses() == ["cancelled"])

    finish(play())


def test_the_typescript_sdks(s):
    runs = [
        {"sdk": sdk, "pin": pin, "transport": transport}
        for sdk, pin in [("sdk", None), ("client", None), ("client", STATELESS)]
        for transport in TRANSPORTS
    ]
    tallies = [Tally(s) for _ in runs]
    plan = {
        "url": s.url,
        "token": s.token,
        "warden": str(BIN / "warden"),
        "runs": [each | {"asked": t.arguments} for each, t in zip(runs, tallies, strict=True)],
    }
    script = Path(__file__).parents[1] / "harness/mcp_sdk_client.mjs"
    with ThreadPoolExecutor() as pool:
        done = pool.submit(run, node(), script, node_modules(), json.dumps(plan), check=True)
        for tally in tallies:
            wait_for(lambda t=tally: t.requests() or (done.done() and done.result()))
            tally.decide(s.approver)
    for each, seen in zip(runs, json.loads(done.result().stdout), strict=True):
        assert seen["tools"] == TOOLS, each
        assert seen["denied"]["isError"] and "Nothing is wiped" in text_of(seen["denied"]), each
        assert text_of(seen["approved"]) == "1\n" and seen["progress"], each
