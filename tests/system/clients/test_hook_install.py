"""`warden hook install`. That the agents obey what it writes is shown in tests/agents."""

import json
import tomllib

import pytest

from harness import BIN, run
from harness.hooks import EVENTS

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}
OTHER = {"matcher": "Bash", "hooks": [{"type": "command", "command": "mine"}]}


@pytest.fixture
def install(warden, tmp_path):
    env = {"HOME": tmp_path} | dict.fromkeys(["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"])
    return lambda *words, **more: warden("hook", "install", *words, env=env | more)


def put(path, data):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data.encode())
    return path


@pytest.mark.parametrize("agent", FILES)
def test_it_keeps_the_rest_and_replaces_its_own(install, tmp_path, agent):
    before = {"model": "m", "hooks": {"Stop": [OTHER], EVENTS[agent]: [OTHER]}, "n": [1.50]}
    path = put(tmp_path / FILES[agent], json.dumps(before, indent=2))
    assert install().returncode == 0
    first = path.read_text()
    assert install(agent).returncode == 0 and path.read_text() == first
    assert install(agent, "--wait", "10m", "--tool", "Workflow").returncode == 0

    after = json.loads(path.read_text())
    [ours] = after["hooks"][EVENTS[agent]].pop()["hooks"]
    assert after == before
    assert "--wait 10m --tool Workflow" in ours["command"]
    assert ours["timeout"] == (615_000 if agent == "gemini" else 615)
    assert [folder.name for folder in tmp_path.iterdir()] == [path.parent.name]


def test_the_command_blocks_when_the_program_is_gone(install, tmp_path):
    install("gemini")
    [group] = json.loads((tmp_path / FILES["gemini"]).read_text())["hooks"]["BeforeTool"]
    command = group["hooks"][0]["command"]
    assert str(BIN.resolve() / "warden-hook") in command
    done = run("sh", "-c", command.replace("warden-hook", "gone"))
    assert done.returncode == 2 and done.stderr


def test_comments_line_ends_links_and_modes_stay(install, tmp_path):
    text = '\ufeff{\r\n  /* "hooks": { */ "a": "//", "b": 1e2 // last\r\n}\r\n'
    real = put(tmp_path / "dotfiles.json", text)
    real.chmod(0o640)
    (tmp_path / ".gemini").mkdir()
    (tmp_path / FILES["gemini"]).symlink_to(real)
    assert install().returncode == 0
    after = real.read_bytes().decode()
    assert after.startswith(
        '\ufeff{\r\n  /* "hooks": { */ "a": "//", "b": 1e2, // last\r\n  "hooks"'
    )
    assert after.count("\n") == after.count("\r\n") and real.stat().st_mode & 0o777 == 0o640
    assert install().returncode == 0 and real.read_bytes().decode() == after


def test_codex_is_told_to_trust_this_hook_alone(install, tmp_path):
    home = tmp_path / "elsewhere"
    put(home / "hooks.json", json.dumps({"hooks": {"PreToolUse": [OTHER]}}))
    config = put(home / "config.toml", 'model = "m" # mine')
    hashes = set()
    for flags in ([], ["--wait", "1m"]):
        assert "trusted" in install("codex", *flags, CODEX_HOME=home).stdout
        found = tomllib.loads(config.read_text())
        [(key, state)] = found["hooks"]["state"].items()
        assert key == f"{home}/hooks.json:pre_tool_use:1:0" and list(state) == ["trusted_hash"]
        hashes.add(state["trusted_hash"])
        config.write_text(config.read_text() + f"enabled = false\n\n[tui{len(hashes)}]\n")
    assert len(hashes) == 2 and found["model"] == "m" and "tui1" in found


@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        (FILES["claude-code"], '{"a": 1,}', "settings.json: "),
        (FILES["claude-code"], "[]", "should hold an object"),
        (FILES["claude-code"], '{"hooks": []}', "should be an object"),
        (FILES["claude-code"], '{"disableAllHooks": true}', "switches hooks off"),
        (FILES["gemini"], '{"hooksConfig": {"enabled": false}}', "switches hooks off"),
        (".codex/config.toml", "[features]\nhooks = false\n", "switches hooks off"),
        (".codex/config.toml", "hooks = {Stop = []}\n", "inline table"),
    ],
)
def test_settings_that_would_not_work_are_left_alone(install, tmp_path, name, text, why):
    path = put(tmp_path / name, text)
    done = install()
    assert done.returncode == 1 and why in done.stderr
    assert path.read_text() == text and list(path.parent.iterdir()) == [path]


def test_it_has_to_know_the_agent(install):
    assert "name one" in install().stderr
    assert install("cursor").returncode == 2
