"""`warden agent run`: the agent itself in a sandbox, with two doors and no credentials."""

import json
import secrets
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BIN, Process, json_lines, microvm, wait_for
from harness.agents import Agent, request
from harness.family import Family
from harness.model import model_api
from harness.programs import PATIENCE, environment, free_port, run
from harness.sites import certify

RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [note]}
tools:
  note: {parameters: {}}
rules:
  - {id: free, tool: note, then: allow}
"""
KEY = "canary-" + secrets.token_hex(12)
CALL = """
import http.client, json, os, sys
def call(door, method, path, body=None, **headers):
    connection = http.client.HTTPConnection(os.environ[door].removeprefix("http://"))
    connection.request(method, path, body and json.dumps(body), headers)
    response = connection.getresponse()
    print(json.dumps([response.status, response.read().decode()]))
"""


@pytest.fixture(scope="module")
def s(module_stack):
    return module_stack(RULES, executors=0)


def cell(s, *command, flags=(), name="worker", **options):
    return s.run("agent", "run", name, *flags, "--", *command, check=False, **options)


def calls(s, *lines, flags=()):
    done = cell(s, "python3", "-c", CALL + "\n".join(lines), flags=flags)
    assert done.returncode == 0, done.stderr
    return json_lines(done.stdout), done.stderr


def session_tokens(s):
    return s.sql(
        "SELECT session_id, extract(epoch FROM expires_at - created_at)::int AS life"
        " FROM tokens WHERE session_id <> ''"
    )


def test_it_asks_in_a_new_session_with_a_token_that_ends_with_it(s):
    outside, sessions = request("note"), set()
    assert Agent(s, s.agent_token("worker")).submit(outside).status == 200
    for body in (request("note"), request("note")):
        (submitted, fetched, foreign), log = calls(
            s,
            f"call('WARDEN_URL', 'POST', '/v1/requests?wait=30', {body})",
            f"call('WARDEN_URL', 'GET', '/v1/requests/{body['request_id']}')",
            f"call('WARDEN_URL', 'GET', '/v1/requests/{outside['request_id']}')",
            "print('my session is', os.environ['WARDEN_SESSION'], file=sys.stderr)",
        )
        assert submitted == fetched and json.loads(fetched[1])["status"] == "allowed"
        assert foreign[0] == 404
        [row] = s.sql("SELECT session_id FROM requests WHERE request_id = %s", body["request_id"])
        assert f"my session is {row['session_id']}\n" in log
        sessions.add(row["session_id"])
        events = s.sql("SELECT kind FROM audit_events WHERE strpos(payload, %s) > 0", *row.values())
        assert {"agent.token_issued", "agent.tokens_revoked"} < {e["kind"] for e in events}
    assert len(sessions) == 2 and session_tokens(s) == []


def test_its_starter_states_the_task(s):
    body = request("note")
    flags = ["--task", "Take a note.", "--tools", "note"]
    [(status, _)], _ = calls(s, f"call('WARDEN_URL', 'POST', '/v1/requests', {body})", flags=flags)
    [row] = s.sql("SELECT session_id FROM requests WHERE request_id = %s", body["request_id"])
    assert status == 200
    assert s.sql("SELECT session_id, text FROM session_tasks") == [row | {"text": "Take a note."}]
    assert "no tool" in cell(s, "true", flags=["--tools", "other"]).stderr


def test_the_door_to_the_warden_reaches_only_the_agents_routes(s):
    closed = ["/healthz", "/signin", "/v1/approvals", "/v1/requestsX", "/v1/requests/../approvals"]
    paths = ["/v1/requests/none", "/v1/tools", "/mcp", *closed]
    answers, log = calls(s, *(f"call('WARDEN_URL', 'GET', {path!r})" for path in paths))
    assert [status for status, _ in answers] == [404, 200, 405] + [403] * len(closed)
    assert "the path is not granted" in log


@pytest.mark.parametrize(
    "flags, header, value",
    [
        ([], "Authorization", f"Bearer {KEY}"),
        (["--model-key-header", "x-api-key"], "x-api-key", KEY),
    ],
    ids=["bearer", "header"],
)
def test_the_proxy_adds_the_models_key(s, tmp_path, flags, header, value):
    (tmp_path / "key").write_text(KEY + "\n")
    seen = []

    def answer(path, headers, _):
        keys = {name: text for name, text in headers.items() if KEY in text or "proxy" in text}
        seen.append((path, keys))
        return 200, "hello"

    with model_api(answer) as url:
        answers, _ = calls(
            s,
            "key = os.environ['OPENAI_API_KEY']",
            "own = {'Authorization': f'Bearer {key}', 'x-api-key': key, 'x-other': key}",
            "for door in 'WARDEN_MODEL_URL', 'ANTHROPIC_BASE_URL', 'OPENAI_BASE_URL':",
            "    call(door, 'POST', f'/chat?key={key}', {'a': 1}, **own)",
            flags=["--model-url", f"{url}/v1", "--model-key-file", tmp_path / "key", *flags],
        )
    assert answers == [[200, '"hello"']] * 3 and seen == [("/v1/chat", {header: value})] * 3


def test_it_holds_no_credential_and_has_no_other_way_out(s):
    """Output is masked, so the cell searches for itself. --env plants the control."""
    search = f"""
import glob, os, socket
seen = b"".join(open(p, "rb").read() for name in ("environ", "cmdline")
                for p in glob.glob("/proc/*/" + name) if os.access(p, os.R_OK))
print([word[::-1].encode() in seen for word in {[KEY[::-1], "_tnega_nedraw", "ergtsop"]}])
print([socket.socket().connect_ex(("127.0.0.1", port)) == 0
       for port in (8480, 8481, {s.listen.split(":")[1]})], socket.if_nameindex())
"""
    flags = ["--model-url", "http://127.0.0.1:1", "--model-key-env", "WARDEN_TEST_KEY"]
    planted = ["--env", f"A={KEY} warden_agent_0 postgres"]
    for more, found in (([], False), (planted, True)):
        done = cell(s, "python3", "-c", search, flags=flags + more, settings={"test_key": KEY})
        assert done.stdout == f"{[found] * 3}\n[True, True, False] [(1, 'lo')]\n", done.stderr


def test_its_executor_gets_no_credential_of_the_warden(s, tmp_path):
    """An executor hides its variables, so a script in its place prints them."""
    shutil.copy(BIN / "warden", tmp_path)
    (tmp_path / "warden-executor").write_text("#!/bin/sh\nexec env\n")
    (tmp_path / "warden-executor").chmod(0o755)
    withheld = ("postgres_owner", "token", "slack_bot_token", "alerts_webhook_secret")
    env = s.env(dict.fromkeys([*withheld, "test_key"], KEY))
    done = run(tmp_path / "warden", "agent", "run", "worker", "--", "true", env=env, check=True)
    assert [line for line in done.stdout.split("\n") if KEY in line] == [f"WARDEN_TEST_KEY={KEY}"]
    assert "WARDEN_POSTGRES=" not in done.stdout


def test_inputs_are_copies_and_words_and_the_exit_code_are_the_commands(s, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/a.log").write_text("one\n")
    (tmp_path / "agent").write_text(
        '#!/bin/sh\ncat logs/a.log; echo changed >logs/a.log; printf "[%s]" "$@" "$A"; exit 7\n'
    )
    (tmp_path / "agent").chmod(0o755)
    flags = ["--input", "agent", "--input", "logs/", "--env", "A=b=c"]
    done = cell(s, "./agent", "--time", "$HOME é", "", flags=flags, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (7, "one\n[--time][$HOME é][][b=c]")
    assert (tmp_path / "logs/a.log").read_text() == "one\n"
    assert cell(s, "no-such-program").returncode == 127


def test_an_input_follows_no_link_that_a_job_could_have_made(s, tmp_path):
    (tmp_path / "private").write_text("text")
    for folder in "shared", "listed", "own":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "f").symlink_to("../private")
    sandbox = "{mounts: [{host: shared, at: /data, write: true}]}"
    tool = f"{{run: {{kind: command, command: ['true']}}, sandbox: {sandbox}}}"
    (tmp_path / "rules.yaml").write_text(RULES.replace("{parameters: {}}", tool))
    settings = {"rules": tmp_path / "rules.yaml", "executor.mounts": tmp_path / "listed"}

    def read(path):
        return cell(s, "cat", "f", flags=["--input", path], cwd=tmp_path, settings=settings)

    assert read("own/f").stdout == "text"
    for path in "shared/f", "listed/f", "own/../shared/f":
        done = read(path)
        assert (done.returncode, done.stdout) == (2, "") and "target instead" in done.stderr


@pytest.mark.parametrize("before", [0, 81_500])  # the filter's window moves on within the key
def test_a_private_key_that_is_printed_slowly_is_masked(s, before):
    script = f"""
import time
print("x " * {before // 2})
body = ["Body" * 16] * 12 + ["Body="]
for line in ["-----BEGIN PRIVATE KEY-----", *body, "-----END PRIVATE KEY-----"]:
    print(line); time.sleep(0.05)
print("after")
"""
    shown = cell(s, "python3", "-c", script).stdout
    assert "Body" not in shown and shown.count("x") == before // 2
    assert "[masked]" in shown and shown.endswith("\nafter\n")


def test_output_is_filtered_across_pauses_and_never_cut(s):
    script = f"""
import sys, time
for start in "\\033[31mred ", "x" * 100_000:
    print(start + {KEY[:10]!r}, end=""); time.sleep(0.2); print({KEY[10:]!r})
for n in range(100_000): sys.stdout.write(f"line {{n}}\\n")
"""
    flags = ["--model-url", "http://127.0.0.1:1", "--model-key-env", "WARDEN_TEST_KEY"]
    done = cell(s, "python3", "-c", script, flags=flags, settings={"test_key": KEY})
    expected = ["red [masked]", "x" * 100_000 + "[masked]", *(f"line {n}" for n in range(100_000))]
    assert done.stdout.splitlines() == expected


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_output_is_live_and_a_signal_leaves_nothing(s, tmp_path, number):
    script = "sleep 600 & echo started; printf unfinished; sleep 600"
    argv = [BIN / "warden", "agent", "run", "worker", "--time", "1h", "--", "sh", "-c", script]
    running = Process(["env", "--default-signal", *argv], tmp_path / "log", s.env())
    running.wait_for_log("started\n")
    family = Family(running.pid)
    [token] = session_tokens(s)
    assert token["life"] == 3900
    running.signal(number)
    if number == signal.SIGKILL:
        running.wait()
        wait_for(lambda: not family.alive())
    else:
        assert running.wait() == 128 + number
    assert not family.alive() and session_tokens(s) == []


@pytest.mark.parametrize("reader", ["stalls", "leaves"])
def test_it_ends_although_nobody_reads_its_output(s, reader):
    time = "1s" if reader == "stalls" else "1h"
    argv = [BIN / "warden", "agent", "run", "worker", "--time", time, "--", "yes"]
    with subprocess.Popen(argv, env=environment(s.env()), stdout=subprocess.PIPE) as running:
        assert running.stdout.readline() == b"y\n"
        if reader == "leaves":
            running.stdout.close()
        assert running.wait(PATIENCE) == 137


FOUR_HOGS = "import os, time; os.fork(); os.fork(); b = b'x' * 30_000_000; time.sleep(60)"


@pytest.mark.parametrize(
    "flags, script, named",
    [
        (["--time", "300ms"], "import time; time.sleep(60)", "ran out of time (300ms)"),
        (["--memory", "64MiB"], FOUR_HOGS, "ran out of memory (64MiB)"),
        (["--disk", "1MiB"], "open('f', 'wb').write(bytes(9_000_000))", "disk space (1MiB)"),
    ],
)
def test_a_limit_is_named(s, flags, script, named):
    done = cell(s, "python3", "-c", script, flags=flags)
    assert done.returncode != 0 and named in done.stderr


MODEL = ["--model-url", "http://127.0.0.1:1"]


@pytest.mark.parametrize(
    "flags, code, says",
    [
        (["--input", "absent"], 2, "--input absent: No such file"),
        (["--input", "project"], 2, "holds .warden"),
        (["--input", "key", "--input", "./key"], 2, "two inputs would be /work/key"),
        (["--env", "HOME"], 2, "NAME=VALUE"),
        (["--memory", "2G!"], 2, "--memory takes a size"),
        (["--model-url", "api.example.org"], 2, "--model-url"),
        (["--model-key-file", "key"], 2, "need --model-url"),
        ([*MODEL, "--model-key-env", "sk-a-key"], 2, "not its value"),
        ([*MODEL, "--model-key-env", "UNSET_KEY"], 125, "UNSET_KEY is not set"),
        ([*MODEL, "--model-key-file", "key", "--input", "."], 125, "secret"),
    ],
)
def test_a_mistake_is_named_and_nothing_runs(s, tmp_path, flags, code, says):
    Path(tmp_path, "project/.warden/keys").mkdir(parents=True)
    (tmp_path / "key").write_text(KEY)
    done = cell(s, "echo", "ran", flags=flags, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (code, "") and says in done.stderr
    assert session_tokens(s) == []


def test_the_door_trusts_a_warden_by_the_setting_tls_ca(s, tmp_path):
    ca, _ = certify(tmp_path, "warden")
    listen = f"127.0.0.1:{free_port()}"
    url = {"url": f"https://{listen}"}
    tls = {
        "tls.certificate": tmp_path / "warden-server.pem",
        "tls.key": tmp_path / "warden-key.pem",
    }
    warden = s.start_warden(tls | url | {"listen": listen}, wait=False)
    script = CALL + "call('WARDEN_URL', 'GET', '/v1/requests/none')"

    def answer(settings):
        return cell(s, "python3", "-c", script, settings=url | settings)

    warden.wait_until(lambda: "certificate" in answer({}).stderr, "it speaks TLS")
    assert json.loads(answer({"tls.ca": ca}).stdout)[0] == 404
    warden.stop()


def test_an_unknown_agent_gets_no_cell(s):
    done = cell(s, "echo", "ran", name="wroker")
    assert (done.returncode, done.stdout) == (125, "") and 'did you mean "worker"' in done.stderr


def test_it_runs_in_a_virtual_machine(s):
    ask = f"curl -s -d '{json.dumps(request('note'))}' $WARDEN_URL/v1/requests?wait=30"
    flags = ["--isolation", "microvm", "--memory", "300MiB"]
    settings = {"executor.microvm_image": microvm.image(), "executor.microvm_emulation": "true"}
    done = cell(s, "sh", "-c", f"uname -r; {ask}; exit 7", flags=flags, settings=settings)
    kernel, answer = done.stdout.splitlines()
    assert done.returncode == 7 and "cloud" in kernel, done.stderr
    assert json.loads(answer)["status"] == "allowed"
    wrong = cell(s, "true", flags=["--isolation", "wasm"])
    assert wrong.returncode == 2 and "--isolation takes" in wrong.stderr
