"""The tables in rules/programs, against what the real programs print with --help."""

import re
import shutil
from collections import Counter

import pytest
import yaml

from harness import ROOT, run
from harness.help_texts import (
    Page,
    ask,
    cobra_pages,
    curl_page,
    disagreements,
    git_page,
    gnu_page,
    kubectl_flags,
    readings,
    section,
)
from harness.programs import fetched, need

# Why an example may be other than plain, and what it has to contain for that to be so.
NOT_PLAIN = {
    "a glob": r"[*?]|\[0\]",
    "a variable": r"\$[{A-Z]",
    "a substitution": r"[$<]\(",
    "a ~": "~/",
    "$'...' quoting": r"\$'",
    "a command that is built into the shell": r"\bsource\b",
    "shell syntax error": r"<[\w-]+>",  # a placeholder
}


@pytest.fixture(scope="module")
def kubectl():
    return str(fetched("conda/fetch.sh", "kubernetes") / "kubectl")


@pytest.fixture(scope="module")
def kubectl_pages(kubectl, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    pages = list(cobra_pages(kubectl, ("kubectl",), home))
    text = ask(kubectl, "options", home=home)
    return [*pages, Page(("kubectl", "options"), text, kubectl_flags(text))]


def test_kubectl_has_every_subcommand_and_flag(kubectl_pages, tmp_path):
    assert len(kubectl_pages) > 100 and sum(len(page.flags) for page in kubectl_pages) > 800
    assert disagreements(kubectl_pages, tmp_path) == ([], [])


def test_a_file_of_settings_that_kubectl_finds_in_an_operand_is_seen(kubectl, tmp_path):
    words = ["get", "pod", "a--kuberc=missing.yaml"]
    assert "missing.yaml" in ask(kubectl, *words, "--help", home=tmp_path)
    [reason] = readings("kubectl", [["kubectl", *words]], tmp_path)
    assert "with --kuberc" in reason and "opaque" in reason


def examples(page):
    """Each is a command, with the lines that its backslashes or quotes carry it on to."""
    text = re.sub(r"(?m)^\s*#.*\n", "", section(page.text, "Examples"))
    command = r"""(?:\\\n|'[^']*'|"[^"]*"|.)+"""
    return [line.strip() for line in re.findall(command, text) if line.strip()]


def test_every_example_of_kubectl_is_understood_or_has_a_reason(kubectl_pages, tmp_path):
    found = [(page, text) for page in kubectl_pages for text in examples(page)]
    reasons = readings("kubectl", [text for _, text in found], tmp_path)
    kinds = Counter()
    for (page, text), reason in zip(found, reasons, strict=True):
        cause = re.search(r"opaque: it has (.*)\)\.$|(shell syntax error)", reason)
        if cause:
            assert re.search(NOT_PLAIN.get(cause[1] or cause[2], "(?!)"), text), (text, reason)
        elif text.startswith(" ".join(page.words)):
            subcommand = " ".join(page.words).replace("quota", "resourcequota")
            assert f"`{subcommand}" in reason, (text, reason)
        kinds["plain" if not cause else "opaque" if cause[1] else "invalid"] += 1
    assert kinds == {"plain": 356, "opaque": 20, "invalid": 5}  # as docs/commands.md says

    # The placeholder is the whole reason.
    invalid = [text for (_, text), why in zip(found, reasons, strict=True) if "syntax error" in why]
    filled = [re.sub(NOT_PLAIN["shell syntax error"], "word", text) for text in invalid]
    for reason in readings("kubectl", filled, tmp_path):
        assert reason.startswith("No rule allows `"), reason
        assert not re.search("opaque|syntax error", reason), reason


def git_subcommands(level, words):
    for name, child in level.get("subcommands", {}).items():
        yield (*words, name)
        yield from git_subcommands(child, (*words, name))


def need_version(program, version):
    """git and curl are the system's own, and another version may have flags that a table lacks."""
    found = run(need(program), "--version", check=True).stdout.splitlines()[0]
    if f" {version}." not in found:
        pytest.skip(f"the table lists every flag of {program} {version}, and this is {found}")


@pytest.fixture(scope="module")
def git_disagreements(tmp_path_factory):
    git, folder = need("git"), tmp_path_factory.mktemp("git")
    run(git, "init", folder, check=True)
    table = yaml.safe_load((ROOT / "rules/programs/git.yaml").read_text())
    # The help of these two is written by hand, in other forms.
    names = [w for w in git_subcommands(table, ("git",)) if w[1] not in ("rev-list", "submodule")]
    pages = [git_page(git, words, folder) for words in names]
    assert sum(len(page.flags) for page in pages) > 800
    return disagreements(pages, folder)


def test_git_reads_its_flags_as_the_table_says(git_disagreements):
    _, wrong = git_disagreements
    assert wrong == []


def test_the_table_has_every_flag_of_git(git_disagreements):
    need_version("git", "2.39")
    lacking, _ = git_disagreements
    assert lacking == []


def test_a_word_that_git_takes_for_a_flag_is_never_a_plain_operand_or_value(tmp_path):
    """Each subcommand is given flags where none should count, to see which it obeys."""
    git, repository = need("git"), tmp_path / "repository"
    env = {"HOME": tmp_path, "GIT_EDITOR": "true", "EMAIL": "a@example.org", "LC_ALL": "C"}
    setup = """git config --global user.name a; git init -b main origin; cd origin
        echo a >a; git add a; git commit -m a
        git clone . ../clone; cd ../clone; echo >>a; git stash"""
    run("sh", "-ec", setup, cwd=tmp_path, env=env, check=True)
    table = yaml.safe_load((ROOT / "rules/programs/git.yaml").read_text())
    written = "--output=written"
    tails = [["--", written], ["--", "a", written], ["HEAD", "--", "--contains", written]]
    tails += [["--contains", "--", written], ["--author", "-q", "--since", written]]
    obeyed = []
    for words in git_subcommands(table, ()):
        shutil.rmtree(repository, ignore_errors=True)
        shutil.copytree(tmp_path / "clone", repository, ignore=shutil.ignore_patterns("hooks"))
        for tail in tails:
            done = run(git, *words, *tail, cwd=repository, env=env, input="")
            if (repository / "written").exists() or "unknown option `output" in done.stderr:
                (repository / "written").unlink(missing_ok=True)
                obeyed.append(["git", *words, *tail])
    assert ["git", "blame", *tails[1]] in obeyed and ["git", "log", *tails[-1]] in obeyed
    for words, reason in zip(obeyed, readings("git", obeyed, tmp_path), strict=True):
        assert "opaque" in reason, words

    plain = ["git blame -- a", "git blame -L 1,2 -- ./-a", "git log --grep=-a -- -a"]
    plain += ["git commit -m -a", "git pull -- origin main"]
    assert not [reason for reason in readings("git", plain, tmp_path) if "opaque" in reason]


@pytest.fixture(scope="module")
def curl_disagreements(tmp_path_factory):
    folder = tmp_path_factory.mktemp("curl")
    page = curl_page(need("curl"), folder)
    assert len(page.flags) > 240
    return disagreements([page], folder)


def test_curl_reads_its_flags_as_the_table_says(curl_disagreements):
    _, wrong = curl_disagreements
    assert wrong == []


def test_the_table_has_every_flag_of_curl(curl_disagreements):
    need_version("curl", "7.88")
    lacking, _ = curl_disagreements
    assert lacking == []


@pytest.mark.parametrize(
    "program", ["grep", "rg", "sed", "sort", "uniq", "cut", "xargs", "timeout"]
)
def test_a_text_tool_reads_its_flags_as_the_table_says(program, tmp_path):
    """A flag that a table lacks is safe: the command is not understood."""
    page = gnu_page(need(program), program, tmp_path)
    table = program if (ROOT / f"rules/programs/{program}.yaml").exists() else "unix"
    lacking, wrong = disagreements([page], tmp_path, table)
    assert wrong == [] and len(page.flags) - len(lacking) >= 5
