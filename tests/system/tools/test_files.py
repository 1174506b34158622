"""Inputs, outputs and workspaces from the rule file to the result, and in a pool of executors."""

import json
import re
import shutil

import pytest
import yaml

from harness import schemas
from harness.programs import ROOT, json_lines

DOC = (ROOT / "docs/sandbox.md").read_text().partition("\n## Files\n")[2]
RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [shell]}
  other: {auth: topic, tools: [shell]}
tools:
  shell:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    sandbox: SANDBOX
rules:
  - {id: any, tool: shell, then: allow}
"""
WITH_WORKSPACE = RULES.replace("SANDBOX", "{workspace: true}")


@pytest.fixture
def execute(warden, tmp_path):
    def run(rules, *requests, command="exec", **env):
        (tmp_path / "rules.yaml").write_text(rules)
        lines = "".join(json.dumps(request) + "\n" for request in requests)
        flags = ["--rules", tmp_path / "rules.yaml", "--agent", "worker"]
        return warden(command, *flags, input=lines, env=env, check=False)

    return run


def script(text, **fields):
    return {"tool_name": "shell", "parameters": {"script": text}, **fields}


def test_the_example_of_the_docs(execute, tmp_path):
    rules = re.search(r"```yaml\n(.*?)```", DOC, re.S)[1]
    requests, files = re.findall(r"```json\n(.*?)```", DOC, re.S)[:2]
    schemas.validator("rules").validate(yaml.safe_load(rules))
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts" / "total.awk").write_text("{n += $1} END {print n}\n")
    total, _, note = json_lines(execute(rules, *json_lines(requests)).stdout)
    schemas.validator("result").validate(total)
    assert total["output"]["files"] == json.loads(files)
    assert note["output"]["stdout"] == "remember this"


def test_a_workspace_lasts_for_one_exec_or_as_the_setting_says(execute, tmp_path):
    (tmp := tmp_path / "tmp").mkdir()

    def counts(**env):
        requests = (script("echo >>f; wc -l <f", session_id=session) for session in "aab")
        results = json_lines(execute(WITH_WORKSPACE, *requests, TMPDIR=tmp, **env).stdout)
        return [int(result["output"]["stdout"]) for result in results]

    assert counts() == counts() == [1, 2, 1]
    assert list(tmp.iterdir()) == []
    lasting = {"WARDEN_EXECUTOR_WORKSPACES": tmp_path / "kept"}
    assert (counts(**lasting), counts(**lasting)) == ([1, 2, 1], [3, 4, 2])


def test_python_imports_an_input_only_if_the_tool_says_so(execute):
    for env, status in [("{PYTHONPATH: /work}", "succeeded"), ("{}", "failed")]:
        sandbox = f"{{inputs: {{helper.py: {{text: pass}}}}, env: {env}}}"
        rules = RULES.replace("language: shell", "language: python").replace("SANDBOX", sandbox)
        [result] = json_lines(execute(rules, script("import helper")).stdout)
        assert result["status"] == status, result


def test_a_workspace_needs_a_session(execute):
    [result] = json_lines(execute(WITH_WORKSPACE, script("true")).stdout)
    assert result["status"] == "invalid" and "session_id" in result["reason"]
    assert execute(RULES.replace("SANDBOX", "{workspace: false}"), script("true")).returncode == 0


@pytest.mark.parametrize(
    ("sandbox", "complaint"),
    [
        ("{inputs: [a]}", "expected"),
        ("{inputs: {a: text}}", "either {text"),
        ("{inputs: {a: {text: b, host: c}}}", "either {text"),
        ("{inputs: {a: {txt: b}}}", '"text"'),
        ("{inputs: {a: {text: '${scrip}'}}}", '"script"'),
        ("{inputs: {a: {host: '${script}'}}}", "${"),
        ("{inputs: {../a: {text: b}}}", "a path from /work"),
        ("{inputs: {a: {text: b}, a/b: {text: c}}}", "would replace the input a"),
        ("{inputs: {a/b: {text: b}, a: {host: c}}}", "would replace the input a/b"),
        ("{outputs: [/work/a]}", "a path from /work"),
        ("{outputs: [a//b]}", "a path from /work"),
        ("{outputs: ['.']}", "a path from /work"),
        ("{outputs: ['${script}']}", "is fixed"),
        ("{outputs: [a, a]}", "twice"),
        (f"{{outputs: {list(range(33))}}}", "32 outputs at most"),
        ("{workspace: session}", "true, false or"),
        ("{workspace: {expire: 1h}}", '"expires"'),
        ("{workspace: true, disk: 1GiB}", "less than `memory`"),
        ("{workspace: true, mounts: [{host: a, at: /work/a}]}", "no mount in /work"),
    ],
)
def test_a_mistake_in_the_rules_is_named(execute, sandbox, complaint):
    done = execute(RULES.replace("SANDBOX", sandbox), command="check")
    assert done.returncode == 2 and "rules.yaml:10:" in done.stderr and complaint in done.stderr


def test_a_cpu_limit_reaches_the_job(execute):
    rules = RULES.replace("SANDBOX", "{cpu: 200ms}")
    [result] = json_lines(execute(rules, script("while :; do :; done")).stdout)
    schemas.validator("result").validate(result)
    assert result["output"]["limit"] == "cpu" and "(200ms)" in result["reason"]


@pytest.mark.parametrize("sandbox", ["{workspace: true}", "{outputs: [a]}", "{cpu: 1s}"])
def test_a_tool_that_starts_no_job_has_no_files(execute, sandbox):
    rules = re.sub("run: .*", "run: {kind: http, method: GET, url: 'https://example.org/'}", RULES)
    assert execute(rules.replace("SANDBOX", "{time: 1s}"), command="check").returncode == 0
    assert execute(rules.replace("SANDBOX", sandbox), command="check").returncode == 2


def answer(s, text, session="s", agent="worker"):
    return s.result(agent, s.ask(agent, "shell", {"script": text}, session_id=session))


def test_two_executors_share_a_session_s_workspace(stack, tmp_path):
    s = stack(WITH_WORKSPACE, {"executor.workspaces": tmp_path / "shared"}, executors=2)

    def executors_used():
        return len(s.sql("SELECT DISTINCT claim_key FROM requests"))

    counted = []
    while executors_used() < 2:
        assert len(counted) < 2000
        add = {"script": "n=$(cat n 2>&-); echo $((n + 1)) | tee n"}
        asked = [s.ask("worker", "shell", add, session_id="s") for _ in range(12)]
        counted += [int(s.result("worker", each)["output"]["stdout"]) for each in asked]
    assert sorted(counted) == list(range(1, len(counted) + 1))
    assert answer(s, "ls", agent="other")["output"]["stdout"] == ""


def test_staged_changes_stay_with_their_folder_even_without_a_session(stack, tmp_path):
    staged = RULES.replace("SANDBOX", "{mounts: [{host: data, at: /work, write: staged}]}")
    s = stack(staged, executors=0)
    results = []
    for folder, text in ("first", "touch kept"), ("second", "ls"), ("first", "ls"):
        s.start_executor({"executor.workspaces": tmp_path / folder})
        results.append(s.result("worker", s.ask("worker", "shell", {"script": text})))
        s.executors[-1].stop()
    assert "do not share executor.workspaces" in results[1]["reason"]
    assert results[2]["output"]["stdout"] == "kept\n" and not (s.data / "kept").exists()


def test_an_executor_with_another_folder_never_hands_out_an_empty_workspace(stack, tmp_path):
    s = stack(WITH_WORKSPACE, executors=0)

    def change_over(folder, **settings):
        for executor in s.executors[-1:]:
            executor.stop()
        s.start_executor({"executor.workspaces": folder and tmp_path / folder} | settings)

    def refusal(session):
        result = answer(s, "ls", session)
        assert result["status"] == "failed" and "output" not in result, result
        return result["reason"]

    change_over("first")
    assert answer(s, "touch kept")["status"] == "succeeded"
    change_over("second")
    assert "do not share executor.workspaces" in refusal("s")
    assert answer(s, "touch new", "fresh")["status"] == "succeeded"
    change_over(None, **{"executor.trust_rules": False, "executor.accept_missing": ["cgroups"]})
    assert "Set executor.workspaces" in refusal("s")
    change_over("first")
    assert answer(s, "ls")["output"]["stdout"] == "kept\n"

    shutil.rmtree(tmp_path / "first")
    assert "that folder was lost" in refusal("s")
    s.sql("UPDATE workspaces SET expires_at = now()")
    assert answer(s, "ls")["output"]["stdout"] == ""
