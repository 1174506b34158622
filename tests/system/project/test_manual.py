"""The manual's links lead somewhere, and its YAML loads. CONTRIBUTING.md has the conventions."""

import os
import pty
import re
import subprocess

import pytest
import yaml

from harness import BIN, ROOT, json_lines
from harness.manual import PAGES, anchors, blocks, links
from harness.programs import PATIENCE, environment
from harness.terminal import read_question

README = ROOT / "README.md"
RULE_FILE_KEYS = set(yaml.safe_load((ROOT / "schema/rules.schema.json").read_text())["properties"])
COMMAND_TOOL = {"parameters": {"command": {"type": "command"}}}
# What the sample case file is about.
OPS_RULES = """
version: 1
programs: [kubectl]
agents: {ops: {auth: topic, tools: [shell]}}
tools: {shell: {parameters: {command: {type: command}}}}
rules:
  - id: pods
    tool: shell
    when: {command: {words: kubectl get pod, flags: {namespace: shop}}}
    then: allow
"""
SAMPLES = [
    pytest.param(text, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, text in enumerate((t for language, t in blocks(page) if language == "yaml"), 1)
]


def dead_links(page):
    dead = []
    for link in links(page):
        if not re.match(r"\w+:", link):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append(link)
    return dead


def test_every_link_leads_somewhere(tmp_path):
    assert {page.name: dead for page in PAGES if (dead := dead_links(page))} == {}

    page = tmp_path / "a.md"
    page.write_text("# `One`, two\n[a](#one-two) [b](a.md#three) [c](b.md)\n```sh\n# three\n```\n")
    assert dead_links(page) == ["a.md#three", "b.md"]


def test_the_readme_lists_every_page():
    table = README.read_text().partition("\n## Manual\n")[2]
    assert [p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name})" not in table] == []


def test_the_map_has_every_folder_of_the_programs():
    named = set(re.findall(r"`([\w/]+)/`", (ROOT / "docs/architecture.md").read_text()))
    folders = {
        str(source.parent.relative_to(ROOT))
        for program in ("warden", "executor")
        for source in ROOT.glob(f"{program}/*/*.c")
    }
    assert folders - named == set()
    assert [name for name in named if not (ROOT / name).is_dir()] == []


@pytest.mark.parametrize(("answer", "status"), [(b"n\n", "rejected"), (b"y\n", "succeeded")])
def test_the_readme_s_example_runs(tmp_path, answer, status):
    [rules] = [text for language, text in blocks(README) if language == "yaml"]
    [commands] = [text for _, text in blocks(README) if "warden exec" in text]
    [promised] = [text for _, text in blocks(README) if "Approve?" in text]
    (tmp_path / "rules.yaml").write_text(rules)
    (tmp_path / "build").symlink_to(BIN.parent)
    near, far = pty.openpty()
    argv, env = ["setsid", "--ctty", "sh", "-ec", commands], environment({"HOME": tmp_path})
    with subprocess.Popen(argv, cwd=tmp_path, env=env, stdin=far, stdout=subprocess.PIPE) as shell:
        try:
            shown = read_question(near).decode().replace("\r\n", "\n")
            assert (tmp_path / "project/src/main.py").exists()
            os.write(near, answer)
            results = json_lines(shell.communicate(timeout=PATIENCE)[0].decode())
        finally:
            os.close(near)
            os.close(far)
    assert shown.endswith(promised.removesuffix("n\n"))
    assert [result["status"] for result in results] == ["succeeded", status]
    assert (tmp_path / "project/src").exists() == (status == "rejected")


def completed(part):
    """A rule file around a part of one. A tool that only a rule names takes a `command`."""
    tools = part.setdefault("tools", {})
    for rule in part.setdefault("rules", []):
        for name in [rule["tool"]] if isinstance(rule["tool"], str) else rule["tool"]:
            if "." not in name:
                tools.setdefault(name, COMMAND_TOOL)
    if not tools:
        tools["shell"] = COMMAND_TOOL
    agents = {"agent": {"auth": "topic", "tools": list(tools)}}
    return {"version": 1, "agents": agents} | part


def load(warden, folder, text):
    """Has warden load the sample as what its keys say that it is."""
    text = text.replace("sha256:...", "sha256:" + "0" * 64)
    sample, path = yaml.safe_load(text), folder / "sample.yaml"
    path.write_text(text)
    (folder / "ops.yaml").write_text(OPS_RULES)

    if isinstance(sample, list):
        sample = {"rules": sample}
    elif "sandbox" in sample:
        sample = {"tools": {"true": {"run": {"kind": "command", "command": ["true"]}} | sample}}
    elif "program" in sample:
        sample = {"programs": ["./sample.yaml"]}
    elif "cases" in sample:
        return warden("rules", "test", "--rules", folder / "ops.yaml", path)
    elif isinstance(sample.get("rules"), str) or not RULE_FILE_KEYS & sample.keys():
        env = {"WARDEN_CONFIG": path, "WARDEN_RULES": folder / "ops.yaml"}
        return warden("rules", "lint", env=env)

    for name in sample.get("include", []):
        if "/" in name:
            included = folder / (name + "any.yaml" if name.endswith("/") else name)
            included.parent.mkdir(exist_ok=True)
            included.write_text("version: 1\n")
    if "version" not in sample:
        sample, path = completed(sample), folder / "rules.yaml"
        path.write_text(yaml.safe_dump(sample))
    return warden("check", "--rules", path, "--agent", next(iter(sample["agents"])))


@pytest.mark.parametrize("text", SAMPLES)
def test_a_sample_loads(warden, tmp_path, text):
    done = load(warden, tmp_path, text)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "version: 1\ninclude: [python]\nagents: {a: {auth: topic, tools: [misspelt]}}",
        "tools: {a: {misspelt: true}}",
        "- {id: a, tool: shell, then: misspelt}",
        "sandbox: {misspelt: true}",
        "program: a\nmisspelt: true",
        "cases: [{misspelt: true}]",
        "executor: {misspelt: true}",
    ],
)
def test_a_mistake_in_each_kind_of_sample_is_found(warden, tmp_path, text):
    done = load(warden, tmp_path, text)
    assert done.returncode == 2 and "misspelt" in done.stderr
