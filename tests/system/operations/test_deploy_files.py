"""The files in deploy/, each before its own tool. test_kubesleuth.py has those for Kubernetes."""

import json
import re

import pytest

from harness import ROOT, need, run
from harness.programs import fetched

DEPLOY = ROOT / "deploy"


@pytest.fixture(scope="module")
def checkers():
    return fetched("conda/fetch.sh", "checkers").parent


@pytest.mark.parametrize(
    ("unit", "most"),
    [("warden", 20), ("warden-executor", 50), ("warden-kafka", 20), ("warden-postgres", 20)],
)
def test_systemd_finds_the_unit_little_exposed(unit, most):
    options = ("--offline=true", f"--threshold={most}", DEPLOY / f"systemd/{unit}.service")
    run(need("systemd-analyze"), "security", *options, check=True)


def test_apparmor_compiles_the_profile():
    parser = need("/sbin/apparmor_parser")
    profile = (DEPLOY / "apparmor/warden-launcher").read_text()
    if re.search(r"version [23]\.", run(parser, "--version").stdout):
        profile = profile.replace("abi/4.0", "abi/3.0").replace("  userns,\n", "")
    run(parser, "--skip-kernel-load", "--skip-cache", input=profile, check=True)
    assert run(parser, "--skip-kernel-load", "--skip-cache", input=profile + "}").returncode != 0


def test_under_compose_the_agent_meets_only_the_queue_and_its_model(checkers, warden, tmp_path):
    compose = next(path for path in checkers.rglob("docker-compose") if path.is_file())
    env = dict.fromkeys(("OWNER", "OWNER_PASSWORD", "WARDEN_PASSWORD", "EXECUTOR_KEY"), "1")
    env |= {"DOCKER_HOST": f"unix://{tmp_path}/none", "DOCKER_CONFIG": tmp_path}
    argv = (compose, "--file", DEPLOY / "container/compose.yaml", "--profile", "agent", "config")
    config = json.loads(run(*argv, "--format=json", env=env, check=True).stdout)
    services, agent = config["services"], config["services"]["agent"]
    assert agent["runtime"] == "runsc"
    assert all(config["networks"][name]["internal"] for name in agent["networks"])
    met = {name for name, s in services.items() if s["networks"].keys() & agent["networks"].keys()}
    assert met == {"agent", "kafka", "model"}

    warden("init", "--dir", tmp_path / "config", check=True)
    (tmp_path / "config/checkpoints").mkdir()
    for name in "setup", "warden", "executor", "agent":
        for volume in services[name]["volumes"]:
            assert (tmp_path / volume["source"].removeprefix(f"{DEPLOY}/container/")).exists()


def test_each_variable_in_the_files_is_a_setting():
    names = re.findall(r'^    \{"([\w.]+)",', (ROOT / "common/config.c").read_text(), re.M)
    known = {"WARDEN_" + name.upper().replace(".", "_") for name in names} | {"WARDEN_CONFIG"}
    files = [DEPLOY / "container/compose.yaml", DEPLOY / "package/default"]
    text = "".join(file.read_text() for file in [*files, *DEPLOY.glob("kubernetes/*")])
    used = set(re.findall(r"(?<!\$\{)\bWARDEN_\w+", text))
    assert used and used - known == set()


def test_actionlint_accepts_the_workflow(checkers):
    workflow = ROOT / ".github/workflows/ci.yml"
    run(checkers / "bin/actionlint", workflow, check=True)
    assert "- run: .ci/run\n" in workflow.read_text()
