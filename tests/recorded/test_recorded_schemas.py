"""Calls to real MCP servers that fit their schemas, one of each kind that is hard to declare."""

import json

from harness.data_folder import data_file, needs_data

pytestmark = needs_data


def test_each_call_is_passed_on_unchanged(warden, tmp_path):
    cases = [json.loads(line) for line in data_file("cases/schemas.jsonl").read_text().splitlines()]
    assert cases
    for case in cases:
        draft = warden("rules", "init", "--from=-", "--agent=a", input=case["tool"], check=True)
        assert "# check:" not in draft.stdout
        rules = tmp_path / "rules.yaml"
        rules.write_text(draft.stdout.replace("then: ask", "then: allow"))
        request = {"tool_name": case["tool"]["name"], "parameters": case["parameters"]}
        result = json.loads(warden("exec", "--rules", rules, "--agent=a", input=request).stdout)
        assert (result["status"], result["parameters"]) == ("allowed", case["parameters"])
