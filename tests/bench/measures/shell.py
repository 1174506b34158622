"""Shell commands from bytes to verdict. None is run."""

import calls
from harness.programs import ROOT
from measures.verdict import seconds
from rows import Row

RULES = ROOT / "examples/rules/assistant.yaml"


def command(text):
    return calls.call("execute_shell_command", {"command": text})


def measure(lab):
    some = lab.write_calls(map(command, calls.shell_commands()))
    [rounds] = lab.alternate(lambda: lab.judge(RULES, some, "assistant"))
    yield Row("A shell command's bytes to verdict", "seconds", seconds(rounds))
