"""Every tool of five real MCP servers takes calls that are drawn from its schema.

Each server runs in warden's sandbox, behind a shell script that keeps what it reads and writes.
Only Notion's has a network, which is one site on loopback.
"""

import json
import random
import shutil
import sysconfig

import pytest
import yaml
from jsonschema.validators import validator_for

from harness import drawn
from harness.mcp_tools import Exec
from harness.node import node, node_modules
from harness.programs import need, run
from harness.sites import Site

CALLS = 6
# Not `tee`, which passes a line on before it keeps it.
TAP = r"""tap() { while IFS= read -r l; do printf '%s\n' "$l" >>"$1"; printf '%s\n' "$l"; done; }
tap /tap/read | "$@" | tap /tap/written"""
WORDS = ["a", "one-2", "true", "7", "año 😀"]
# Where a drawn value would name a host, a long wait or a folder that is not there.
FIXED = {"url": "about:blank", "time": 0.01, "repo_path": "/repo"}
NOT_TAKEN = ["Input validation error", "Invalid arguments for tool", "invalid_type"]


def node_server(name, *words):
    flags = [f"--mount={node_modules('servers')}:/server/node_modules", "--memory=2GiB"]
    flags += [] if node().is_relative_to("/usr") else [f"--mount={node().parent.parent}"]
    return flags, [node(), f"/server/node_modules/.bin/{name}", *words]


def notion(folder, site):
    flags, command = node_server("notion-mcp-server")
    settings = [f"--env=BASE_URL={site.url}", "--env=NOTION_TOKEN=none", f"--network={site.at}"]
    return flags + settings, command


def playwright(folder, site):
    browser = shutil.which("chromium-headless-shell") or need("chromium")
    words = ["--headless", "--isolated", "--no-sandbox", f"--executable-path={browser}"]
    return node_server("playwright-mcp", *words, "--timeout-action=300")


def kubernetes(folder, site):
    """Its far end is the programs that it starts."""
    (folder / "bin").mkdir()
    for name in ("kubectl", "helm"):
        (folder / "bin" / name).write_text("#!/bin/sh\necho '{\"items\": []}'\n")
        (folder / "bin" / name).chmod(0o755)
    flags, command = node_server("mcp-server-kubernetes")
    flags += [f"--mount={folder}/bin:/far", "--env=PATH=/far:/usr/bin"]
    return flags + ["--env=ENABLE_TELEMETRY=false", "--env=OTEL_SDK_DISABLED=true"], command


def git(folder, site):
    run(need("git"), "init", "-q", folder / "repo", check=True)
    flags = [f"--mount={sysconfig.get_path('purelib')}:/server", "--env=PYTHONPATH=/server"]
    command = ["python3", "-m", "mcp_server_git", "--repository", "/repo"]
    return [*flags, f"--mount={folder}/repo:/repo:rw"], command


def thinking(folder, site):
    return node_server("mcp-server-sequential-thinking")


def messages(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def draw_calls(rng, schema, words):
    validator = validator_for(schema)(schema)
    made = (drawn.value(rng, schema, slips=0, strings=words) for _ in range(5000))
    made = ({key: FIXED.get(key, value) for key, value in each.items()} for each in made)
    valid = filter(validator.is_valid, made)
    return [next(valid) for _ in range(CALLS)]


@pytest.mark.parametrize("server", [notion, playwright, kubernetes, git, thinking])
def test_every_tool_takes_calls_drawn_from_its_schema(warden, tmp_path, server):
    rng, tap = random.Random(22), tmp_path / "tap"
    tap.mkdir()
    with Site() as site:
        flags, command = server(tmp_path, site)
        flags += ["--name=s", "--agent=a", "--time=5m", f"--mount={tap}:/tap:rw"]
        text = warden(
            "mcp", "import", *flags, "--", "sh", "-c", TAP, "sh", *command, check=True
        ).stdout
        assert text.count("left out") == 0
        file = yaml.safe_load(text)
        file["rules"][0]["then"] = "allow"
        file["servers"]["s"]["sandbox"]["processes"] = 512
        names = {tool["run"]["tool"]: name for name, tool in file["tools"].items()}
        listed = [
            t for m in messages(tap / "written") for t in m.get("result", {}).get("tools", [])
        ]
        assert listed and [tool["name"] for tool in listed] == list(names)

        # Its schema takes any string for a boolean, but the server only these.
        words = ["true", "false"] if server is thinking else WORDS
        calls = [
            (t["name"], call) for t in listed for call in draw_calls(rng, t["inputSchema"], words)
        ]
        with Exec(tmp_path, file) as x:
            results = [x.ask(names[name], call) for name, call in calls]

    arrived = [m["params"] for m in messages(tap / "read") if m.get("method") == "tools/call"]
    assert [(each["name"], drawn.canonical(each["arguments"])) for each in arrived] == [
        (name, drawn.canonical(call)) for name, call in calls
    ]
    succeeded = [result["status"] for result in results].count("succeeded")
    print(f"{len(listed)} tools, {len(calls)} calls, {succeeded} succeeded")
    assert succeeded > 0
    assert [
        (call, result)
        for call, result in zip(calls, results, strict=True)
        if result["status"] not in ("succeeded", "failed")
        or any(words in json.dumps(result) for words in NOT_TAKEN)
    ] == []
    if server is notion:
        assert len(site.requests) == len(calls)
        assert [r.path for r in site.requests if r.command == "POST"].count("/v1/pages") == CALLS
