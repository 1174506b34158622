"""How much of a coding agent's work the coding pack allows. No command is run."""

import statistics

import calls
from harness import coding_tasks
from rows import Row


def measure(lab):
    tasks = coding_tasks.recorded_tasks() if coding_tasks.RECORDED else [calls.shell_commands()]
    judged = coding_tasks.verdicts(tasks)
    share = coding_tasks.allowed_share(judged)
    prompts = statistics.mean(task.count("ask") for task in judged)
    yield Row(
        "A coding agent's commands that the `coding` pack allows", "share", [share], at_least=0.995
    )
    yield Row("Its prompts, with one `apply_changes` at the end", "a task", [prompts], at_most=1)
