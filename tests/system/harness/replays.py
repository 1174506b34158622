"""Histories as JSON Lines, and what `warden rules suggest` makes of them."""

import json

import yaml

from harness.programs import BIN, run


def line(parameters, status=None, tool="t", agent="a", **more):
    outcome = {"status": status} if status else {}
    return {"agent": agent, "tool_name": tool, "parameters": parameters} | outcome | more


def lines(items):
    return "".join(json.dumps(item) + "\n" for item in items)


def suggest(rules_path, history, *options):
    """The summary, and the suggestions. `history` is text."""
    argv = ["rules", "suggest", "--rules", rules_path, "--from", "-", *options]
    done = run(BIN / "warden", *argv, input=history)
    assert done.returncode == 0, done.stderr
    assert all(c == "\n" or c.isprintable() for c in done.stdout)
    summary, *suggestions = yaml.safe_load_all(done.stdout)
    return summary, suggestions


def follow(rules_text, suggestions):
    """The rule file of somebody who did as docs/authoring.md says."""
    # Every scalar stays text, as it does for warden.
    document = yaml.load(rules_text, yaml.BaseLoader)  # noqa: S506
    for suggestion in suggestions:
        for rule in document["rules"]:
            if rule["id"] in suggestion["take_out_of"]:
                tools = rule["tool"] if isinstance(rule["tool"], list) else [rule["tool"]]
                rule["tool"] = [tool for tool in tools if tool != suggestion["tool"]]
        document["rules"] = [rule for rule in document["rules"] if rule["tool"]]
        document["rules"] += suggestion["rules"]
    return yaml.safe_dump(document)
