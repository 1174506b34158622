"""What real programs say of themselves with --help, and how the warden reads the same words.

The programs are only ever asked for their help, with settings that lead to no server.
"""

import re
from dataclasses import dataclass, field

from .programs import BIN, json_lines, run

RULES = """
version: 1
programs: [{program}]
agents:
  worker: {{auth: topic, tools: [shell]}}
tools:
  shell:
    parameters:
      command: {{type: command}}
rules: []
"""


@dataclass
class Flag:
    spellings: list  # the long one first
    takes_next_word: bool


@dataclass
class Page:
    words: tuple  # the program and its subcommands
    text: str
    flags: list = field(default_factory=list)
    children: list = field(default_factory=list)
    other_names: list = field(default_factory=list)  # each like `words`


def ask(program, *words, home):
    settings = {"HOME": home, "KUBECONFIG": "/dev/null", "DOCKER_HOST": f"unix://{home}/none"}
    settings |= dict.fromkeys(("DOCKER_CONTEXT", "DOCKER_CONFIG", "HELM_PLUGINS", "XDG_DATA_HOME"))
    settings |= {"LC_ALL": "C", "GOGC": "off", "GOMAXPROCS": 1}
    done = run(program, *words, env=settings, cwd=home)
    return done.stdout + done.stderr


def section(text, title):
    """The indented lines under each heading that matches."""
    return "".join(re.findall(rf"^(?:{title}):\n((?:[ \t].*\n|\n)*)", text, re.MULTILINE))


def kubectl_flags(text):
    # The help does not tell these from flags that need a value.
    optional = ("--cascade", "--dry-run", "--validate")
    found = re.findall(r"^    (?:(-\w), )?(--[\w-]+)=(.*):$", text, re.MULTILINE)
    return [
        Flag([long, short] if short else [long], long not in optional and default not in BOOLEANS)
        for short, long, default in found
    ]


BOOLEANS = ("true", "false")


def pflag_flags(text):
    found = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)( \S+)?(?:  |$)", text, re.MULTILINE)
    return [
        Flag([long, short] if short else [long], bool(kind) and "[=" not in kind)
        for short, long, kind in found
    ]


def cobra_pages(program, words, home):
    """The pages of kubectl, helm or docker, from `words` down."""
    page = Page(words, ask(program, *words[1:], "--help", home=home))
    titles = r"(?!Subcommands provided)[\w ]*Commands[\w ()]*"
    page.children = re.findall(r"^  ([\w-]+) ", section(page.text, titles), re.MULTILINE)
    page.flags = (kubectl_flags if words[0] == "kubectl" else pflag_flags)(page.text)
    for name in filter(None, section(page.text, "Aliases").strip().split(", ")):
        page.other_names.append(tuple(name.split()) if " " in name else (*words[:-1], name))
    yield page
    for child in page.children:
        yield from cobra_pages(program, (*words, child), home)


def curl_page(program, home):
    page = Page(("curl",), ask(program, "--disable", "--help", "all", home=home))
    for short, long, value in re.findall(r"^ (?:(-.), |    )(--\S+) +([<[])?", page.text, re.M):
        page.flags.append(
            Flag([long, short] if short else [long], bool(value) and long != "--help")
        )
    return page


def gnu_page(program, name, home):
    """Flags that have a long name. ripgrep's help has nearly the same form."""
    page = Page((name,), ask(program, "--help", home=home))
    line = r"^ {2,8}(?:(-[\w.])(?: \w+|\[\w+\])?, )?(--[\w-]+)(=(?!\w+,)| <|\[=|,|  |$)"
    for short, long, after in re.findall(line, page.text, re.MULTILINE):
        # An optional value is for the long spelling alone.
        spellings = [long, short] if short and after != "[=" else [long]
        page.flags.append(Flag(spellings, after in ("=", " <")))
    return page


def git_page(program, words, home):
    """`home` is a repository."""
    page = Page(words, ask(program, *words[1:], "-h", home=home))
    line = r"^    (?:(-\w)(?:, |(?=[ [\n])))?(--(?:\[no-\])?[\w-]+)?( [<(.]| [^ \n]+(?:  |$))?"
    for short, long, value in re.findall(line, page.text, re.MULTILINE):
        if spellings := [name for name in (long.replace("[no-]", ""), short) if name]:
            page.flags.append(Flag(spellings, bool(value)))
    return page


def readings(program, commands, folder):
    """With no rules, the reason for each denial tells how the command's first part was read."""
    rules = folder / "no-rules.yaml"
    rules.write_text(RULES.format(program=program))
    requests = [{"tool_name": "shell", "parameters": {"command": text}} for text in commands]
    options = ("--rules", rules, "--agent", "worker", "--json")
    done = run(BIN / "warden", "check", *options, input=requests)
    answers = json_lines(done.stdout)
    assert len(answers) == len(commands), done.stderr
    return [answer["reason"] for answer in answers]


def disagreements(pages, folder, table=None):
    """Where the table differs from the pages: (what the table lacks, what it has wrong)."""
    uses = [(page, flag) for page in pages for flag in page.flags]
    commands = [[*page.words, name, "next"] for page, flag in uses for name in flag.spellings]
    names = [names for page in pages for names in (page.words, *page.other_names)]
    reasons = iter(
        readings(table or pages[0].words[0], commands + [list(n) for n in names], folder)
    )

    lacking, wrong = [], []
    for page, flag in uses:
        own = [next(reasons) for _ in flag.spellings]
        where = " ".join((*page.words, *flag.spellings))
        if any("table lacks" in reason for reason in own):
            lacking.append(where)
        elif len(set(own)) > 1 or flag.takes_next_word == (" next`" in own[0]):
            wrong.append(f"{where}: {own}")
    for page in pages:
        own = [next(reasons) for _ in (page.words, *page.other_names)]
        if len(set(own)) > 1:
            wrong.append(f"the names of {page.words}: {own}")
    return lacking, wrong
