"""Executors say which levels they have, and `warden doctor` holds the tools against that."""

import json
import urllib.error
import urllib.request

import pytest

from harness import json_lines, wait_for

RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [plain, walled, remote, checked]}
tools:
  plain: {run: {kind: command, command: ["true"]}}
  walled: {run: {kind: command, command: ["true"]}, sandbox: {isolation: gvisor}}
  remote: {run: {kind: command, command: ["true"]}, pool: far}
  checked:
    parameters: {code: {type: string}}
    run: {kind: code, language: python, source: '${code}'}
    sandbox: {isolation: gvisor}
rules:
  - {id: all, tool: [plain, walled, remote], then: allow}
  - {id: tame, tool: checked, when: {code: {not: {imports: socket}}}, then: allow}
"""


def test_the_doctor_names_a_tool_that_its_pool_cannot_run(stack):
    s = stack(RULES, executors=1)
    [executor] = wait_for(
        lambda: [e for e in json_lines(s.run("executor", "list", "--json").stdout) if "levels" in e]
    )
    assert executor["levels"] == ["container"]
    done = s.run("doctor", "--pools", check=False)
    assert done.returncode == 1 and "plain" not in done.stdout and "code check" not in done.stdout
    assert "walled needs isolation: gvisor" in done.stdout and "does not offer it" in done.stdout
    assert "remote cannot run: no executor is enrolled for its pool far" in done.stdout

    forged = urllib.request.Request(
        s.url + "/v1/executors/offer",
        json.dumps({"levels": ["gvisor"], "made_at": 2**50}).encode(),
        {"warden-executor": executor["key"], "warden-signature": "A" * 86 + "=="},
    )
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(forged)
    assert s.run("executor", "list").stdout.endswith("default  container\n")

    s.write_rules(RULES.replace("gvisor", "container").replace("far", "default"))
    assert "Every tool's pool" in s.run("doctor", "--pools").stdout

    s.write_rules(RULES)
    s.sql("UPDATE executors SET levels = '{gvisor}', levels_at = %s", 2**50)
    said = s.run("doctor", "--pools", check=False).stdout
    assert "checked needs isolation: container for its code check" in said and "walled" not in said
