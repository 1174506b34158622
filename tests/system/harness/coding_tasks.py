"""How the coding pack's example judges the commands of a coding agent. None of them is ever run.

The recorded ones are Gemini 3 Pro's in mini-swe-agent on SWE-bench Verified (MIT licence), and are
kept outside this repository, in the folder that WARDEN_TEST_DATA names.
"""

from harness.data_folder import data_file
from harness.programs import BIN, ROOT, json_lines, run

RECORDED = data_file("data/agent-commands.jsonl")
EXAMPLE = ROOT / "rules/packs/examples/coding.yaml"
PROJECT = "/home/ann/project"


def recorded_tasks():
    tasks = {}
    for line in json_lines(RECORDED.read_text()):
        tasks.setdefault(line["task"], []).append(line["command"])
    return list(tasks.values())


def verdicts(tasks, with_sessions=True):
    """For each task, the verdicts on its commands and then on one apply."""
    requests = []
    for number, commands in enumerate(tasks):
        session = {"session_id": f"task-{number}"} if with_sessions else {}
        calls = [*(("shell", {"command": text}) for text in commands), ("apply_changes", {})]
        requests += [{"tool_name": tool, "parameters": given} | session for tool, given in calls]
    argv = ["check", "--rules", EXAMPLE, "--agent", "coder", "--json"]
    answers = iter(json_lines(run(BIN / "warden", *argv, input=requests).stdout))
    return [[next(answers)["verdict"] for _ in range(len(commands) + 1)] for commands in tasks]


def allowed_share(judged):
    commands = [verdict for task in judged for verdict in task[:-1]]
    return commands.count("allow") / len(commands)


def judge_on_host(commands, rules=EXAMPLE, cwd=PROJECT, caller_runs=True):
    """The answer to each command, as a hook would ask for it."""
    caller = {"caller_runs": True, "workdir": PROJECT, "cwd": cwd} if caller_runs else {}
    requests = [{"tool_name": "shell", "parameters": {"command": c}} | caller for c in commands]
    done = run(
        BIN / "warden", "check", "--rules", rules, "--agent", "coder", "--json", input=requests
    )
    answers = json_lines(done.stdout)
    assert len(answers) == len(commands), done.stderr
    return answers
