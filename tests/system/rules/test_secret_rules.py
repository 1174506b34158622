"""The rule file's `secrets`, `mask`, `pins` and `image`, through `warden exec` and `warden dev`."""

import hashlib
import signal
from pathlib import Path

import pytest

from harness import BIN, Process, json_lines, run
from harness.family import Family

KEY = "canary-Key-4be1a7c9"
SHELL = hashlib.sha256(Path("/bin/sh").read_bytes()).hexdigest()
RULES = f"""
version: 1
secrets:
  key: {{env: THE_KEY, hand_to_jobs: true}}
  token: {{file: token, hosts: [api.example]}}
agents:
  worker: {{auth: topic, tools: [shell]}}
tools:
  shell:
    parameters: {{script: {{type: string}}}}
    run: {{kind: code, language: shell, source: '${{script}}'}}
    mask: ['EMP-\\d+']
    sandbox:
      secrets: {{KEY: key}}
      pins: {{/bin/sh: {SHELL.upper()}}}
      network: [{{door: 8001, to: 'https://api.example', auth: {{secret: token}}}}]
rules:
  - {{id: free, tool: shell, then: allow}}
"""
REQUEST = {"tool_name": "shell", "parameters": {"script": "echo ${#KEY} $KEY EMP-1"}}
PRINTED = f"{len(KEY)} [masked] [masked]\n"


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "token").write_text("canary-Token-90d3\n")
    (tmp_path / "rules.yaml").write_text(RULES)
    return tmp_path / "rules.yaml"


def execute(rules, key=KEY):
    argv = [BIN / "warden", "exec", "--rules", rules.name, "--agent", "worker"]
    return run(*argv, input=REQUEST, env={"THE_KEY": key}, cwd=rules.parent)


def test_exec_hands_the_rule_files_secrets_to_its_executor(rules):
    (result,) = json_lines(execute(rules).stdout)
    assert (result["output"]["stdout"], result["output"]["masked"]) == (PRINTED, 2)
    (result,) = json_lines(execute(rules, key=None).stdout)
    assert result["status"] == "failed" and "THE_KEY is not set" in result["reason"]


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        (SHELL.upper(), "0" * 64, SHELL),
        (
            "pins: {/bin/sh:",
            "image: {file: root.tar, sha256:",
            hashlib.sha256(b"another image").hexdigest(),
        ),
    ],
    ids=["program", "image"],
)
def test_a_mismatch_names_the_digest_that_was_found(rules, old, new, found):
    rules.write_text(RULES.replace(old, new))
    rules.with_name("root.tar").write_text("another image")
    (result,) = json_lines(execute(rules).stdout)
    assert result["status"] == "failed" and f"its SHA-256 is {found}" in result["reason"]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("{KEY: key}", "{KEY: kye}", 14, 'unknown secret "kye"'),
        ("{secret: token}", "{secret: other}", 16, 'unknown secret "other"'),
        ("{KEY: key}", "{KEY: token}", 14, "hand_to_jobs: true"),
        ("{KEY: key}", "{1KEY: key}", 14, "a variable's name"),
        ("{KEY: key}", "{KEY: key}\n      env: {KEY: a}", 14, "env sets KEY too"),
        ("{file: token, hosts: [api.example]}", KEY, 5, "{env: VARIABLE} or {file: PATH}"),
        ("file: token,", "file: token, env: A,", 5, "{env: VARIABLE} or {file: PATH}"),
        ("THE_KEY", "$THE_KEY", 4, "without a $"),
        ("[api.example]", "['api.example:443']", 5, "no scheme, port or path"),
        ("EMP-", "(", 12, "bad regular expression"),
        ("/bin/sh:", "sh:", 15, "like /usr/bin/git"),
        (SHELL.upper(), "abc", 15, "64 hex digits"),
        ("pins: {/bin/sh:", "image: {file:", 15, "sha256"),
    ],
)
def test_mistakes_in_the_rule_file(rules, old, new, line, cause):
    rules.write_text(RULES.replace(old, new))
    done = execute(rules)
    assert done.returncode == 2
    assert f"rules.yaml:{line}:" in done.stderr and cause in done.stderr and KEY not in done.stderr


def test_dev_gives_the_variables_to_its_executor_alone(rules, tmp_path):
    argv = [BIN / "warden", "dev", "--rules", rules, "--dir", tmp_path / "stack"]
    unset = run(*argv)
    assert unset.returncode == 1 and "THE_KEY is not set" in unset.stderr

    dev = Process(argv, tmp_path / "dev.log", {"THE_KEY": KEY, "CONTROL": "passed-on"})
    try:
        dev.wait_for_log("Ready in")
        script = '. "$0" && exec "$1" submit --agent worker --wait'
        done = run("sh", "-c", script, tmp_path / "stack/env", BIN / "warden", input=REQUEST)
        assert json_lines(done.stdout)[-1]["output"]["stdout"] == PRINTED

        family = Family(dev.pid)
        for server in ("warden serve", "java"):
            variables = Path(f"/proc/{family.find(server)}/environ").read_bytes()
            assert b"passed-on" in variables and KEY.encode() not in variables

        rules.write_text(RULES.replace("THE_KEY", "CONTROL"))
        dev.signal(signal.SIGHUP)
        dev.wait_for_log("start `warden dev` again")
    finally:
        dev.stop()
    assert run("grep", "-rlF", "canary-", tmp_path / "stack", dev.log_path).stdout == ""
