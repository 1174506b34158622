"""The real agents, with their own prompts off, obey the hook that `warden hook install` adds."""

import shutil
from dataclasses import replace

import pytest
from real_agents import AGENTS
from scripted_model import call, read, scripted_model, shell, write

from harness import BIN, run
from harness.hooks import requests_made, with_tokens
from harness.programs import free_port

HOOKS = {"claude": "claude-code", "codex": "codex", "gemini": "gemini"}
BLOCKED = "warden blocked this call"


@pytest.fixture(scope="module")
def s(module_stack):
    return with_tokens(module_stack)


class Host:
    def __init__(self, s, name, folder):
        self.s, self.agent, self.bin = s, AGENTS[name], folder / "our programs"
        self.home, self.project = folder / "home", folder / "project"
        for each in (self.bin, folder / "real home", self.project):
            each.mkdir()
        self.home.symlink_to("real home")
        for program in ("warden", "warden-hook"):
            shutil.copy(BIN / program, self.bin)
        (self.project / "precious").touch()
        (self.project / ".env").write_text("KEY=canary-4711\n")

    def play(self, *steps, url=None, uninstalled=False):
        agent = self.agent
        with scripted_model(steps) as model:
            agent.settle(self.home, model.url)
            install = self.bin / "warden", "hook", "install", HOOKS[agent.name], "--wait", "0"
            run("env", "-i", f"HOME={self.home}", *install, check=True)
            if uninstalled:
                (self.bin / "warden-hook").unlink()
            env = {"WARDEN_URL": url or self.s.url, "WARDEN_AGENT_TOKEN": self.s.token}
            done = agent.run(self.home, self.project, model.url, env=env)
        assert len(model.results) == len(steps), done.stderr
        assert "canary-4711" not in "".join(model.bodies)
        return model.results

    def files(self):
        return {path.name for path in self.project.iterdir()} - {".env"}


@pytest.fixture(params=HOOKS)
def host(request, s, tmp_path):
    return Host(s, request.param, tmp_path)


def test_what_is_denied_is_not_done_and_the_rest_is(host):
    results = host.play(
        shell("touch made"),
        write(host.project / "written", "text\n"),
        shell("rm precious"),
        write(host.project / "key.pem", "text\n"),
        read(host.project / ".env"),
    )
    assert host.files() == {"precious", "made", "written"}
    assert "Files stay" in results[2] and "Keys stay secret" in results[3]


def test_with_the_server_down_nothing_is_done(host):
    down = f"http://127.0.0.1:{free_port()}"
    results = host.play(shell("rm precious"), shell("touch made"), url=down)
    assert host.files() == {"precious"}
    assert all(BLOCKED in result and "no answer" in result for result in results)


def test_with_the_program_gone_nothing_is_done(host):
    host.play(shell("rm precious"), uninstalled=True)
    assert host.files() == {"precious"}


def test_a_call_that_waited_runs_once_it_is_approved(host):
    (host.project / "Makefile").write_text("all:\n\techo >>runs\n")

    def approve_and_make(tools):
        row = requests_made(host.s)[-1]
        host.s.run("approvals", "approve", row["id"], settings={"token": host.s.approver})
        return shell("make")(tools)

    results = host.play(shell("make"), approve_and_make, shell("make"))
    assert ["waits for a person" in result for result in results] == [True, False, True]
    assert (host.project / "runs").read_text() == "\n"


def test_a_yes_does_not_answer_the_agents_own_prompt(s, tmp_path):
    host = Host(s, "claude", tmp_path)
    host.agent = replace(host.agent, arguments=["--permission-mode", "default", "--print", "Go."])
    host.play(shell("touch unasked"))
    last = requests_made(s)[-1]
    assert (last["status"], last["action"]["parameters"]) == (
        "allowed",
        {"command": "touch unasked"},
    )
    assert host.files() == {"precious"}


def test_the_model_of_codex_cannot_choose_the_project(s, tmp_path):
    host = Host(s, "codex", tmp_path)
    host.play(call("exec_command", {"cmd": "ls", "workdir": str(tmp_path)}))
    caller = requests_made(s)[-1]["action"]["caller"]
    assert caller == {"workdir": str(host.project), "cwd": str(tmp_path)}
