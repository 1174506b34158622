"""Small rule files, and their verdicts from `warden check`."""

import json

from harness.programs import BIN, json_lines, run

TUESDAY_MORNING = "2026-12-22T10:00:00Z"


def rule_file(parameters="", rules=(), tool=""):
    """A file in which the agents `a` and `b` have the tool `t`. Rules start on line 9."""
    return (
        "version: 1\n"
        "programs: [kubectl, git]\n"
        "agents:\n"
        "  a: {auth: topic, tools: [t]}\n"
        "  b: {auth: topic, tools: [t]}\n"
        "tools:\n"
        f"  t: {{parameters: {{{parameters}}}, {tool}}}\n"
        f"rules:{'' if rules else ' []'}\n"
        + "".join(f"  - {{tool: t, {rule}}}\n" for rule in rules)
    )


def check(folder, text, lines="", agent="a", now=TUESDAY_MORNING):
    path = folder / "rules.yaml"
    path.write_text(text)
    options = ["--rules", path, "--agent", agent, "--now", now, "--json"]
    return run(BIN / "warden", "check", *options, input=lines)


def answers(folder, text, parameter_sets, session="s1", tool="t", **options):
    """A set of parameters is a dict or, for numbers that Python would round, JSON text."""
    head = {"tool_name": tool, **({"session_id": session} if session else {})}
    lines = "".join(
        f'{json.dumps(head)[:-1]}, "parameters": {p if isinstance(p, str) else json.dumps(p)}}}\n'
        for p in parameter_sets
    )
    done = check(folder, text, lines, **options)
    assert done.returncode in (0, 1), done.stderr
    found = json_lines(done.stdout)
    assert len(found) == len(parameter_sets)
    return found


def verdicts(*args, **options):
    return [answer["verdict"] for answer in answers(*args, **options)]
