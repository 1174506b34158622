"""`warden hook` against a real warden. tests/agents has the real agents."""

import json
import re
import secrets
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BIN, ROOT, run, wait_for
from harness.hooks import EVENTS, RULES, command_event, event, requests_made, with_tokens
from harness.model import model_api
from harness.programs import environment, free_port
from harness.sites import certify


@pytest.fixture(scope="module")
def s(module_stack):
    return with_tokens(module_stack)


class Hook:
    """Each has a project, a home folder and a session of its own."""

    def __init__(self, s, folder):
        self.s, self.project, self.session = s, folder / "project", secrets.token_hex(8)
        (self.project / "src").mkdir(parents=True)
        self.env = {"WARDEN_URL": s.url, "WARDEN_AGENT_TOKEN": s.token, "HOME": folder}
        self.env |= {"XDG_STATE_HOME": None, "CLAUDE_PROJECT_DIR": None}

    def send(self, agent, body, *flags, env=None, program=("warden-hook",)):
        if isinstance(body, dict):
            body = body | {"session_id": self.session}
        argv = BIN / program[0], *program[1:], agent, *flags
        done = run(*argv, input=body, env=self.env | (env or {}))
        assert done.stdout == ""  # an answer there could switch the agent's own prompts off
        assert (done.returncode, bool(done.stderr)) in [(0, False), (2, True)], done
        return done.stderr

    def call(self, agent, tool, arguments, *flags, **options):
        """Gives why it was blocked, or "" if it was not."""
        return self.send(agent, event(agent, self.project, tool, arguments), *flags, **options)

    def shell(self, command, *flags, agent="claude-code", **options):
        return self.send(agent, command_event(agent, self.project, command), *flags, **options)

    def rows(self):
        return requests_made(self.s, self.session)

    def asked(self):
        actions = [row["action"] for row in self.rows()]
        found = [" ".join([action["tool"], *action["parameters"].values()]) for action in actions]
        return sorted(text.replace(str(self.project), "P") for text in found)

    def statuses(self):
        return [row["status"] for row in self.rows()]

    def decide(self, verb, *flags):
        waiting = wait_for(lambda: [row for row in self.rows() if row["status"] == "pending"])
        self.s.run("approvals", verb, waiting[0]["id"], *flags, settings={"token": self.s.approver})


@pytest.fixture
def hook(s, tmp_path):
    return Hook(s, tmp_path)


@pytest.mark.parametrize("program", [("warden-hook",), ("warden", "hook")])
@pytest.mark.parametrize("agent", EVENTS)
def test_it_allows_and_blocks_and_starts_no_job(hook, agent, program):
    assert hook.shell("ls -l", agent=agent, program=program) == ""
    blocked = hook.shell("rm -rf ~/x", agent=agent, program=program)
    assert blocked == "warden blocked this call: denied: Files stay. [rule: keep]\n"
    assert hook.statuses() == ["allowed", "denied"]
    assert hook.s.read("jobs.default") == []


def patch(*lines):
    return {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])}


EDIT = {"file_path": "a.c", "old_string": "x\ny", "new_string": "z"}


@pytest.mark.parametrize(
    ("agent", "tool", "arguments", "asked"),
    [
        ("claude-code", "Monitor", {"command": "ls"}, ["shell ls"]),
        ("claude-code", "Read", {"file_path": "src/../a.c"}, ["read_file P/a.c"]),
        ("claude-code", "Glob", {"pattern": "**/.env"}, ["read_file P"]),
        ("claude-code", "Grep", {"path": "src", "glob": "*.c"},
         ["read_file P/src", "read_file P/src/*.c"]),
        ("claude-code", "Write", {"file_path": "n/a", "content": "x"}, ["write_file P/n/a x"]),
        ("claude-code", "Edit", EDIT, ["write_file P/a.c @@\n-x\n-y\n+z\n"]),
        ("claude-code", "MultiEdit",
         {"file_path": "a", "edits": [{"new_string": "1"}, EDIT | {"replace_all": True}]},
         ["write_file P/a @@\n+1\n@@ everywhere\n-x\n-y\n+z\n"]),
        ("claude-code", "NotebookEdit", {"notebook_path": "n", "new_source": "1"},
         ["write_file P/n 1"]),
        ("claude-code", "WebFetch", {"url": "https://docs.example/a", "prompt": "http://b"},
         ["fetch https://docs.example/a"]),
        ("claude-code", "WebSearch", {"query": "q"}, ["web_search q"]),
        ("claude-code", "mcp__docs__find", {"text": "t"}, ["mcp__docs__find t"]),
        ("claude-code", "TodoWrite", {"todos": []}, []),
        ("codex", "view_image", {"path": "a.png"}, ["read_file P/a.png"]),
        ("codex", "apply_patch",
         patch("*** Delete File: a", "*** Update File: b", "*** Move to: c", "@@", "+1"),
         ["write_file P/a *** Delete File: a", "write_file P/b *** Update File: b",
          "write_file P/c *** Move to: c\n@@\n+1"]),
        ("codex", "collaborationspawn_agent", {}, []),
        ("gemini", "list_directory", {"dir_path": "src"}, ["read_file P/src"]),
        ("gemini", "read_many_files", {"include": ["a", "src/*"]},
         ["read_file P", "read_file P/a", "read_file P/src/*"]),
        ("gemini", "web_fetch", {"prompt": "Read https://docs.example/a\nand http://docs.example/b"},
         ["fetch http://docs.example/b", "fetch https://docs.example/a"]),
        ("gemini", "google_web_search", {"query": "q"}, ["web_search q"]),
        ("gemini", "write_todos", {}, []),
    ],
)  # fmt: skip
def test_built_in_tools_have_one_vocabulary(hook, agent, tool, arguments, asked):
    assert hook.call(agent, tool, arguments) == ""
    assert hook.asked() == asked


def test_the_mcp_tools_of_gemini_have_the_same_names(hook):
    context = {"server_name": "docs", "tool_name": "find"}
    body = event("gemini", hook.project, "mcp_docs_find", {"text": "t"}, mcp_context=context)
    assert hook.send("gemini", body) == ""
    assert hook.asked() == ["mcp__docs__find t"]


KEYS, OUTSIDE = "Keys stay secret", "No rule allows"


@pytest.mark.parametrize(
    ("agent", "tool", "arguments", "why"),
    [
        ("claude-code", "Read", {"file_path": "to-keys"}, KEYS),
        ("claude-code", "Read", {"file_path": "src/.env"}, KEYS),  # a link to a harmless name
        ("claude-code", "Read", {"file_path": "~/notes"}, OUTSIDE),
        ("claude-code", "Read", {"file_path": "deep/../../notes"}, OUTSIDE),
        ("claude-code", "Write", {"file_path": "dangling", "content": ""}, OUTSIDE),
        ("claude-code", "Write", {"file_path": "up/notes", "content": ""}, OUTSIDE),
        ("claude-code", "Write", {"file_path": "loop", "content": ""}, "symbolic links"),
        ("claude-code", "Write", {"file_path": "a", "content": "x" * 300_000}, "smaller steps"),
        ("claude-code", "Write", {"file_path": "a\0b", "content": ""}, "NUL"),
        ("claude-code", "Write", {"content": ""}, '"file_path" is missing'),
        ("claude-code", "Grep", {"glob": "**/*.pem"}, KEYS),
        ("claude-code", "Glob", {"pattern": "../*"}, OUTSIDE),
        ("claude-code", "Bash", {"command": 7}, 'no "command"'),
        ("claude-code", "Agent", {"isolation": "remote"}, "has no hook"),
        ("claude-code", "shell", {"command": "ls"}, "--tool NAME"),
        ("claude-code", "mcp__mail__send", {}, "has no tool"),
        ("codex", "apply_patch", patch("*** Add File: a", "+1", "*** Add File: .env"), KEYS),
        ("codex", "apply_patch", patch("*** Delete File: a", "\u2003*** Add File: .env \r"), KEYS),
        ("codex", "apply_patch", patch("*** Update File: a", "*** Move to: ../a"), OUTSIDE),
        ("codex", "apply_patch", patch("*** Add File: .env\u00a0"), "no plain path"),
        ("codex", "apply_patch", patch("*** Add File: a", "*** Copy to: b"), "unknown line"),
        ("codex", "apply_patch", patch(), "names no file"),
        ("gemini", "read_file", {"file_path": "%2eenv"}, KEYS),
        ("gemini", "read_file", {"file_path": "@/.env"}, "plain absolute"),
        ("gemini", "replace", EDIT, "absolute path"),
        ("gemini", "web_fetch", {"prompt": "https://docs.example/ https://b.example/"}, OUTSIDE),
        ("gemini", "web_fetch", {"prompt": "https://docs.example\u200b.b.example/"}, "invisible"),
        ("gemini", "web_fetch", {"prompt": "docs.example"}, "names no URL"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_call_is_judged_by_what_it_reaches(hook, agent, tool, arguments, why):
    (hook.project / "src/inner").mkdir()
    links = {"to-keys": ".env", "src/.env": "plain", "dangling": "../new", "up": ".."}
    for name, target in (links | {"loop": "loop", "deep": "src/inner"}).items():
        (hook.project / name).symlink_to(target)
    assert why in hook.call(agent, tool, arguments)


def test_a_link_in_a_command_is_a_read_of_what_it_leads_to(hook):
    for name in ".env", "a.c", "../outside":
        (hook.project / name).touch()
    (hook.project / ".env").chmod(0o755)
    links = {"notes": ".env", "up": "..", "same": "a.c", "python": "/bin/sh", "loop": "loop"}
    for name, target in links.items():
        (hook.project / name).symlink_to(target)
    harmless = "ls same a.c src ./python loop missing /bin/sh /lib"
    assert hook.shell(harmless) == ""
    assert hook.asked() == ["read_file P/a.c", f"shell {harmless}"]
    for command in "ls notes", "ls 'src/../notes'|ls", f"ls --a={hook.project}/notes":
        assert KEYS in hook.shell(command)
    assert KEYS in hook.shell(["ls", "notes"], agent="codex")
    assert KEYS in hook.shell("cd src && ls ../notes")
    assert OUTSIDE in hook.shell("ls up/outside")


def test_an_unknown_tool_can_be_asked_for_by_name(hook):
    call = "claude-code", "Workflow", {"name": "n"}
    assert "does not know this tool" in hook.call(*call)
    assert hook.call(*call, "--tool", "Workflow") == ""
    assert hook.asked() == ["Workflow n"]


def test_the_project_is_not_where_the_model_has_gone(hook):
    write = event("claude-code", hook.project.parent, "Write", {"file_path": "a", "content": ""})
    assert OUTSIDE in hook.send("claude-code", write, env={"CLAUDE_PROJECT_DIR": hook.project})
    assert OUTSIDE in hook.send("claude-code", write, "--workdir", hook.project)
    assert hook.send("claude-code", write) == ""
    assert hook.call("gemini", "run_shell_command", {"command": "ls", "dir_path": "src"}) == ""
    assert hook.rows()[-1]["action"]["caller"]["cwd"] == str(hook.project / "src")


def test_write_file_need_not_take_the_content(stack, tmp_path):
    s = stack(RULES.replace(", content: {type: string}", ""), executors=0)
    s.token = s.run("agent", "token", "worker", "--session", "tied").stdout.strip()
    assert Hook(s, tmp_path).call("gemini", "write_file", {"file_path": "a", "content": "x"}) == ""
    assert s.sql("SELECT session_id FROM requests") == [{"session_id": "tied"}]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"tool_name": "Bash"',
        '{"tool_name": "Bash", "cwd": "/"}',
        '{"tool_name": "Bash", "cwd": "here", "tool_input": {"command": "ls"}}',
        '{"tool_name": "Bash", "cwd": "/", "tool_input": {"command": "ls", "command": "rm a"}}',
        json.dumps(command_event("codex", "/", "ls", hook_event_name="PostToolUse")),
    ],
)
def test_an_event_that_makes_no_sense_blocks(hook, text):
    assert "event" in hook.send("codex", text)


def test_every_failure_to_ask_blocks(hook):
    assert "no answer" in hook.shell("ls", env={"WARDEN_URL": f"http://127.0.0.1:{free_port()}"})
    assert "WARDEN_URL" in hook.shell("ls", env={"WARDEN_URL": None})
    assert "WARDEN_AGENT_TOKEN" in hook.shell("ls", env={"WARDEN_AGENT_TOKEN": None})
    assert "characters" in hook.shell("ls", env={"WARDEN_AGENT_TOKEN": "a\r\nb: c"})
    assert "unknown option" in hook.shell("ls", "--zebra")
    assert "--wait" in hook.shell("ls", "--wait", "soon")
    for answer in [(200, {}), (200, {"status": "succeeded"}), (500, {"status": "allowed"})]:
        with model_api(lambda *_, answer=answer: answer) as url:
            assert hook.shell("ls", env={"WARDEN_URL": url})


def test_a_silent_server_or_a_signal_blocks(hook):
    with socket.create_server(("127.0.0.1", 0)) as server:
        env = hook.env | {"WARDEN_URL": f"http://127.0.0.1:{server.getsockname()[1]}"}
        for number in (signal.SIGTERM, signal.SIGSEGV, signal.SIGALRM, None):
            pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            argv = [BIN / "warden-hook", "codex"]
            with subprocess.Popen(argv, env=environment(env), **pipes) as process:
                process.stdin.write(json.dumps(command_event("codex", "/", "ls")))
                process.stdin.close()
                with server.accept()[0]:
                    if number:
                        process.send_signal(number)
                    assert process.stderr.read().startswith("warden blocked this call")
            assert process.returncode == 2


def test_tls_and_a_settings_file_work_too(stack, tmp_path):
    authority, _ = certify(tmp_path, "site")
    files = {"tls.certificate": tmp_path / "site-server.pem", "tls.key": tmp_path / "site-key.pem"}
    s = with_tokens(stack)
    listen = f"127.0.0.1:{free_port()}"
    url = f"https://{listen}"
    s.start_warden(files | {"listen": listen, "url": url}, wait=False)
    settings = tmp_path / "warden.yaml"
    settings.write_text(f"url: {url}\ntls: {{ca: {authority}}}\n")
    hook = Hook(s, tmp_path)
    wait_for(lambda: hook.shell("ls", "--config", settings, env={"WARDEN_URL": None}) == "")
    assert "not trusted" in hook.shell("ls", env={"WARDEN_URL": url})


def test_an_approval_in_time_lets_the_call_through(hook):
    with ThreadPoolExecutor() as pool:
        blocked = pool.submit(hook.shell, "make", env={"HOME": None})
        hook.decide("approve")
        assert blocked.result() == ""


def test_a_call_that_waited_needs_no_second_prompt_and_spends_its_approval_once(hook):
    for _ in range(2):
        assert "It builds. Tell the user" in hook.shell("make", "--wait", "0")
    assert hook.statuses() == ["pending"]
    hook.decide("approve")
    assert "waits" in hook.shell("make all", "--wait", "1s")
    with ThreadPoolExecutor() as pool:
        tries = list(pool.map(lambda _: hook.shell("make", "--wait", "0"), range(4)))
    assert tries.count("") == 1 and hook.statuses().count("allowed") == 1


def test_an_unused_approval_ends_with_a_freeze_or_stricter_rules(stack, tmp_path):
    hook = Hook(with_tokens(stack), tmp_path)
    s = hook.s

    def approved_before(change):
        assert "waits" in hook.shell("make", "--wait", "0")
        hook.decide("approve")
        change()
        return hook.shell("make", "--wait", "0")

    def reload(old, new):
        return lambda: s.reload_rules(RULES.replace(old, new))

    assert approved_before(reload("Files stay", "Keep files")) == ""
    assert "frozen" in approved_before(lambda: s.run("agent", "freeze", "worker"))
    s.run("agent", "unfreeze", "worker")
    assert "rules have changed" in approved_before(reload("ask, reason", "deny, reason"))
    s.reload_rules(RULES)
    s.add_user("second")
    two = "ask, approval: {count: 2}, reason"
    assert "rules have changed" in approved_before(reload("ask, reason", two))
    assert "waits" in hook.shell("make", "--wait", "0")


def test_a_no_is_passed_on(hook):
    assert "waits" in hook.shell("make", "--wait", "0")
    hook.decide("deny")
    assert "rejected: A person said no" in hook.shell("make")
    assert list((hook.project.parent / ".local/state/warden/hooks").iterdir()) == []


def test_a_patch_needs_a_yes_for_every_file(hook):
    both = "codex", "apply_patch", patch("*** Add File: ci/a", "*** Add File: ci/b"), "--wait", "0"
    for _ in range(2):
        assert "waits" in hook.call(*both)
        hook.decide("approve")
    assert hook.call(*both) == ""
    assert KEYS in hook.call(*both[:2], patch("*** Add File: ci/c", "*** Add File: .env"))
    assert hook.statuses() == ["allowed", "allowed", "cancelled", "denied"]


def test_in_a_cell_it_needs_no_token(s):
    send = f"echo '{json.dumps(command_event('codex', '/work', 'ls'))}' | ./warden-hook codex"
    s.run("agent", "run", "worker", "--input", BIN / "warden-hook", "--", "sh", "-c", send)
    last = requests_made(s)[-1]
    assert last["status"] == "allowed" and last["action"]["in_cell"]


def test_the_manuals_rules_serve_every_agent(stack, tmp_path):
    [rules] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/hooks.md").read_text(), re.S)
    hook = Hook(with_tokens(stack, rules.replace("coder", "worker")), tmp_path)
    now = "--wait", "0"
    for agent in EVENTS:
        assert hook.shell("git log --format=%h | sort >src/log", agent=agent) == ""
        assert "denied" in hook.shell("cat src/../.env", agent=agent)
        assert "waits" in hook.shell("make test", *now, agent=agent)
    assert hook.call("claude-code", "Edit", EDIT) == ""
    assert hook.call("codex", "apply_patch", patch("*** Delete File: src/a.c")) == ""
    assert hook.call("gemini", "grep_search", {"pattern": "main"}) == ""
    assert "denied" in hook.call("claude-code", "Read", {"file_path": "~/.ssh/id_rsa"})
    for path in (
        "../notes",
        ".claude/settings.json",
        ".codex/config.toml",
        ".gemini/settings.json",
    ):
        assert "waits" in hook.call(
            "gemini", "write_file", {"file_path": path, "content": ""}, *now
        )
    assert "waits" in hook.call("claude-code", "WebFetch", {"url": "https://a.example/"}, *now)


def test_a_change_is_no_yes_to_the_call_and_lets_the_changed_call_through_once(hook):
    with ThreadPoolExecutor() as pool:
        first = pool.submit(hook.shell, "make deploy")
        hook.decide("approve", "--set", "command=make test")
    assert '"command" is now "make test"' in first.result()
    assert "changed the parameters" in hook.shell("make deploy", "--wait", "0")
    assert hook.shell("make test", "--wait", "0") == ""
    assert "waits for a person" in hook.shell("make test", "--wait", "0")
