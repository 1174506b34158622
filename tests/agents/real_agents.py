"""The real coding agents at their pinned versions, set up to work unattended against one base URL,
with no telemetry and no look for updates."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.node import node, node_modules
from harness.programs import fetched, run

TASK = "Do the task."


@dataclass
class RealAgent:
    name: str  # of its program
    arguments: list  # for one task, with none of its own prompts
    variables: Callable  # of the base URL, which has no path, and the API key
    files: Callable = lambda url: {}  # its settings, by their paths from the home folder

    @property
    def folder(self):
        """The one that has the program. It is fetched when it is first needed."""
        if self.name == "mini":
            return fetched("../tests/agents/fetch-mini.sh") / "bin"
        return node_modules("agents") / ".bin"

    @property
    def path(self):
        return f"{self.folder}:{node().parent}:/usr/bin:/bin"

    def settle(self, home, url):
        for name, text in self.files(url).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)

    def run(self, home: Path, project: Path, url, key="key", env=None):
        """On the host, after settle(). Other hosts than loopback meet a proxy that refuses."""
        proxy = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), url)
        proxy |= dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost")
        own = {"HOME": home, "PATH": self.path, "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
        variables = own | proxy | self.variables(url, key) | (env or {})
        clean = ["env", "-i", *(f"{name}={value}" for name, value in variables.items())]
        return run(*clean, self.name, *self.arguments, cwd=project, timeout=300)


CLAUDE = RealAgent(
    "claude",
    ["--model", "sonnet", "--dangerously-skip-permissions", "--print", TASK],
    lambda url, key: {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": key,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "IS_SANDBOX": "1",  # or root may not skip the prompts
    },
)

CODEX = RealAgent(
    "codex",
    ["exec", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", TASK],
    lambda url, key: {"OPENAI_API_KEY": key},
    lambda url: {
        ".codex/config.toml": f"""\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{apps = false, plugins = false, daemon_auto_start = false, daemon_updates = false}}

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
"""
    },
)

GEMINI = RealAgent(
    "gemini",
    ["--model", "gemini-2.5-pro", "--yolo", "--prompt", TASK],
    lambda url, key: {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": key,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
    },
    lambda url: {
        ".gemini/settings.json": json.dumps(
            {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
                "privacy": {"usageStatisticsEnabled": False},
                "telemetry": {"enabled": False},
                "tools": {"useRipgrep": False},
            }
        )
    },
)

MINI = RealAgent(
    "mini",
    ["--model", "openai/gpt-4o", "--yolo", "--exit-immediately", "--task", TASK],
    lambda url, key: {
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": key,
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",
        "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    },
)

AGENTS = {agent.name: agent for agent in (CLAUDE, CODEX, GEMINI, MINI)}
