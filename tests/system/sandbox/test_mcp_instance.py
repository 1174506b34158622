"""A stdio MCP server is a job that is kept and talked to, as each user and at each level."""

import pytest

from harness import mcp_peer
from harness.jobs import mount, stdout
from harness.mcp_tools import COMMAND, peer_folder, pin


@pytest.mark.every_level
def test_a_server_is_kept_between_calls_until_it_breaks(host, executor):
    folder = peer_folder(host.home)
    host.own(folder)

    def act(do):
        run = {
            "kind": "mcp",
            "mcp_server": "peer",
            "idle_ms": 60000,
            "rate": {"calls": 10, "per_ms": 1000},
            "steps": [{"when": "always", "pipeline": [{"words": COMMAND}]}],
            "tool": "act",
            "pin": pin(mcp_peer.ACT),
            "arguments": {"do": do},
        }
        return executor.run(run, mounts=[mount(folder, "/peer")])

    assert [stdout(act("count")).split()[1] for _ in range(2)] == ["1", "2"]
    broken = act("crash")
    assert "ended without an answer" in broken["reason"]
    assert (broken["output"]["exit_code"], broken["output"]["stderr"]) == (1, "it broke\n")
    assert stdout(act("count")).split()[1] == "1"
