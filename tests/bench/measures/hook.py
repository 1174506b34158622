"""A hook's whole process for an allowed command, by the pack `coding`."""

import json
import subprocess
import time
from functools import partial

from harness.hooks import command_event
from harness.programs import BIN, environment
from measures.sandbox import PAUSE
from rows import Row

RULES = """
version: 1
include: [coding]
agents: {worker: {auth: topic, tools: [shell]}}
"""


def median_seconds(command, event, env, count):
    times = []
    for _ in range(count):
        time.sleep(PAUSE)
        began = time.perf_counter()
        subprocess.run(command, shell=True, input=event, env=env, check=True)
        times.append(time.perf_counter() - began)
    return sorted(times)[count // 2]


def measure(lab):
    stack = lab.stack(RULES)
    stack.start_warden()
    env = environment({"WARDEN_URL": stack.url, "WARDEN_AGENT_TOKEN": stack.agent_token("worker")})
    event = json.dumps(command_event("claude-code", stack.data, "git status")).encode()
    commands = {
        "A hook, as installed, for an allowed call": f"'{BIN}/warden-hook' claude-code || exit 2",
        "The same with `warden hook`": f"'{BIN}/warden' hook claude-code || exit 2",
    }
    trials = [partial(median_seconds, each, event, env, lab.size(50)) for each in commands.values()]
    for what, rounds in zip(commands, lab.alternate(*trials), strict=True):
        yield Row(what, "seconds", rounds, at_most=0.015)
