"""Every command's --help, and what is made from it: man pages and completion."""

import re
import shlex

import pytest

from harness import BIN, ROOT, need, run


def walk(*words):
    text = run(BIN / words[0], *words[1:], "--help", check=True).stdout
    yield words, text
    listed = re.findall(r"^  (\S+) ", text, re.M) if is_group(text) else []
    for name in listed + re.findall(rf"^ +{' '.join(words)} (\w+) --help  ", text, re.M):
        yield from walk(*words, name)


def is_group(text):
    return text.splitlines()[0].endswith("COMMAND [--help]")


@pytest.fixture(scope="module")
def helps():
    found = dict([*walk("warden"), *walk("warden-executor")])
    assert {("warden", "mcp", "import"), ("warden", "user", "add")} <= set(found)
    return found


def test_each_help_has_an_example_and_agrees_with_the_table_of_flags(helps):
    faults = []
    for words, text in helps.items():
        name = " ".join(words)
        example = re.search(rf"^[Ee]xamples?[:,](?s:.*?)\b{name}\b([^|\n]*)", text, re.M)
        if not example or not text.startswith(f"usage: {name}"):
            faults.append(f"{name}: no usage line, or no example")
        elif not is_group(text):
            listed = run(BIN / words[0], *words[1:], "--list-flags", check=True).stdout
            flags = set(re.findall(r"--[\w-]+", listed))
            unsaid = flags - set(re.findall(r"--[\w-]+", text)) - {"--config"}
            own = re.sub(r"\$\(.*?\)| -- .*", "", example[1])
            unknown = set(re.findall(r"--[\w-]+", own)) - flags
            faults += [f"{name}: the help lacks {flag}" for flag in unsaid]
            faults += [f"{name}: the example's {flag} does not exist" for flag in unknown]
    assert faults == []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("aprovals", 'did you mean "warden approvals"?'),
        ("user lsit", 'did you mean "warden user list"?'),
        ("--verison", 'did you mean "warden --version"?'),
        ("check --agnet=a", "unknown option --agnet; did you mean --agent?"),
        ("check --hepl", "did you mean --help?"),
        ("check --json=yes", "takes no value: --json=yes"),
        ("check --zebra", "unknown option --zebra\nusage: warden check"),
        ("check -z", "unknown option -z\n"),
        ("zebra", 'unknown command "zebra"\nusage: warden COMMAND'),
    ],
)
def test_a_typo_is_named(warden, words, said):
    done = warden(*words.split())
    assert (done.returncode, done.stdout) == (2, "") and said in done.stderr


@pytest.mark.parametrize("program", ["warden", "warden-executor"])
def test_version(program):
    said = run(BIN / program, "--version", check=True).stdout
    assert re.fullmatch(rf"{program} \d+\.\d+\.\d+\n", said)


def test_each_command_has_a_man_page_with_every_word_of_its_help(helps, tmp_path):
    for program, section in ("warden", 1), ("warden-executor", 8):
        (tmp_path / f"man{section}").mkdir()
        run(ROOT / "deploy/package/manual.sh", BIN / program, tmp_path, check=True)
    sections = {words: 1 if words[0] == "warden" else 8 for words in helps}
    pages = [tmp_path / f"man{n}/{'-'.join(words)}.{n}" for words, n in sections.items()]
    assert set(pages) == set(tmp_path.glob("*/*"))

    done = run(need("groff"), "-man", "-ww", "-Tascii", "-P-cbou", *pages, check=True)
    assert done.stderr == ""
    shown = done.stdout.split("\nNAME\n")[1:]
    for (words, text), page in zip(helps.items(), shown, strict=True):
        said = re.sub(r"(?m)^(usage:|[Ee]xamples?[:,])", "", text)
        assert "EXAMPLE" in page and set(said.split()) <= set(page.split()), words


def completions(line):
    words = [str(BIN / "warden"), *line.split(" ")]
    script = f""". {shlex.quote(str(ROOT / "deploy/package/completion.bash"))}
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _warden "$1" "${{@: -1}}" "${{@: -2:1}}"
        echo "${{COMPREPLY[@]}}" """
    return run("bash", "-c", script, "bash", *words, check=True).stdout.split()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("exe", ["exec", "executor"]),
        ("grants ", ["list", "revoke"]),
        ("mcp i", ["import"]),
        ("--v", ["--version"]),
        ("user add ann --r", ["--role"]),
        ("dev -", ["--help", "--rules", "--dir"]),
        ("dev --rules ", []),  # which leaves it to the names of files
        ("check ", []),
        ("agent run a -- ls --", []),
    ],
)
def test_completion(line, offered):
    assert completions(line) == offered
