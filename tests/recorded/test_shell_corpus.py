"""Commands that people wrote, split by the warden and by mvdan.cc/sh. None of them is ever run.

They are NL2Bash's (TellinaTool/nl2bash, MIT licence), and are kept outside this repository, in
the folder that WARDEN_TEST_DATA names.
"""

import gc
import json
import re
from collections import Counter

import pytest

from harness.data_folder import data_file, needs_data
from harness.programs import ROOT, json_lines, need, run

pytestmark = needs_data

CORPUS = data_file("data/shell-commands.txt")
SPLITTER = "build/unit/split_commands"

# shfmt prints operators as the numbers of its tokens, which differ between versions.
OPERATORS = {
    "a && b": "success",
    "a || b": "failure",
    "a | b": "pipe",
    "a <f": (0, "read"),
    "a >f": (1, "write"),
    "a >|f": (1, "write"),
    "a >>f": (1, "append"),
    "a <&1": (0, "copy"),
    "a >&1": (1, "copy"),
}


class NotPlain(Exception):
    pass


def shfmt(text):
    return run(
        need("shfmt"),
        "--language-dialect=bash",
        "--to-json",
        input=text,
        env={"GOMAXPROCS": 1, "GOGC": 400},
    )


def statements(text):
    done = shfmt(text)
    if done.returncode != 0:
        raise NotPlain(done.stderr)
    return json.loads(done.stdout).get("Stmts", [])


class Reference:
    """Turns the other parser's tree into steps, as docs/messages.md has them."""

    def __init__(self):
        found = statements("\n".join(OPERATORS))
        numbers = [(s["Redirs"][0] if s.get("Redirs") else s["Cmd"])["Op"] for s in found]
        self.operators = dict(zip(numbers, OPERATORS.values(), strict=True))

    def operator(self, node):
        if node["Op"] not in self.operators:
            raise NotPlain(f"operator {node['Op']}")
        return self.operators[node["Op"]]

    def word(self, node, escapable=".", patterns=True):
        """The tree keeps backslashes, and leaves globs and ~ to the expansion."""
        text = bare = ""
        for part in node.get("Parts", []):
            value = part.get("Value", "")
            if part.get("Dollar") or part["Type"] not in ("Lit", "SglQuoted", "DblQuoted"):
                raise NotPlain(part["Type"])
            if part["Type"] == "Lit":
                text += re.sub(rf"\\({escapable})", r"\1", value)
                bare += re.sub(r"\\.", "_", value)
            else:
                quoted = part["Type"] == "SglQuoted"
                text += value if quoted else self.word(part, r'[$`"\\]', patterns=False)
                bare += "_"
        if patterns and re.search(r"^~|[*?]|\[.+\]|\{.*(,|\.\.).*\}", bare):
            raise NotPlain(f"the pattern {bare}")
        return text

    def redirect(self, node):
        fd, mode = self.operator(node)
        target = self.word(node["Word"])
        fd = int(node["N"]["Value"]) if node.get("N") else fd
        return {"fd": fd, "mode": mode} | (
            {"from": int(target)} if mode == "copy" else {"path": target}
        )

    def command(self, statement):
        call = statement.get("Cmd") or {"Type": "CallExpr"}
        if call["Type"] != "CallExpr":
            raise NotPlain(call["Type"])
        words = [self.word(word) for word in call.get("Args", [])] or ["true"]
        env = [
            f"{item['Name']['Value']}={self.word(item.get('Value') or {}, patterns=False)}"
            for item in call.get("Assigns", [])
        ]
        found = {"words": words}
        if not env and len(words) == 3 and re.fullmatch(r"(ba)?sh -l?c", " ".join(words[:2])):
            found = {"steps": self.steps(statements(words[2]))}
        redirects = [self.redirect(item) for item in statement.get("Redirs", [])]
        return found | {
            key: value for key, value in (("env", env), ("redirects", redirects)) if value
        }

    def chain(self, statement, joint):
        """Each simple command, after what joins it to the one before."""
        node = statement.get("Cmd") or {}
        if statement.get("Negated") or statement.get("Background"):
            raise NotPlain("! or &")
        if node.get("Type") == "BinaryCmd":
            return self.chain(node["X"], joint) + self.chain(node["Y"], self.operator(node))
        if node.get("Type") == "TimeClause" and node.get("Stmt"):  # a program, to a POSIX shell
            (_, first), *rest = self.chain(node["Stmt"], joint)
            timer = ["time", "-p"] if node.get("PosixFormat") else ["time"]
            return [(joint, first | {"words": timer + first["words"]}), *rest]
        return [(joint, self.command(statement))]

    def steps(self, found):
        steps = []
        for joint, command in (link for item in found for link in self.chain(item, "always")):
            if joint != "pipe":
                steps.append({"when": joint, "pipeline": []})
            steps[-1]["pipeline"].append(command)
        return steps


def statements_of_each(lines):
    """Leaves out what the other parser refuses. One process reads the lines that cannot run on."""
    alone = {line for line in lines if line.endswith("\\") or re.search(r"(?<!<)<<(?!<)", line)}
    joined = [line for line in lines if line not in alone]
    batches = [joined[i : i + 200] for i in range(0, len(joined), 200)]
    for batch in batches + [[line] for line in sorted(alone)]:
        while batch and (done := shfmt("\n".join(batch))).returncode != 0:
            del batch[int(re.search(r"(\d+):\d+: ", done.stderr)[1]) - 1]
        found = {line: [] for line in batch}
        for statement in json.loads(done.stdout).get("Stmts", []) if batch else []:
            found[batch[statement["Pos"]["Line"] - 1]].append(statement)
        yield from found.items()


def programs_in(node):
    """The first word of each simple command, wherever it stands, if it is a bare name."""
    if isinstance(node, dict):
        parts = (
            node["Args"][0]["Parts"] if node.get("Type") == "CallExpr" and node.get("Args") else []
        )
        if len(parts) == 1 and parts[0]["Type"] == "Lit" and "\\" not in parts[0]["Value"]:
            yield parts[0]["Value"]
        node = [value for key, value in node.items() if not key.endswith(("Pos", "End"))]
    for child in node if isinstance(node, list) else []:
        yield from programs_in(child)


@pytest.fixture(scope="module")
def corpus():
    """Each line, and what the warden's parser makes of it under ASan and UBSan."""
    run("make", "-s", SPLITTER, cwd=ROOT, check=True, timeout=900)
    text = CORPUS.read_bytes()
    lines = text.decode().removesuffix("\n").split("\n")
    splits = json_lines(run(ROOT / SPLITTER, input=text, check=True).stdout.decode())
    gc.disable()  # it would walk the trees again and again, and they have no cycles
    yield list(zip(lines, splits, strict=True))
    gc.enable()


def test_every_plain_line_is_split_as_the_other_parser_splits_it(corpus):
    plain = {line: split["steps"] for line, split in corpus if "steps" in split}
    reference, theirs = Reference(), {}
    for line, found in statements_of_each(plain):
        try:
            theirs[line] = reference.steps(found)
        except NotPlain as error:
            theirs[line] = error
    different = [
        (line, ours, theirs.get(line)) for line, ours in plain.items() if ours != theirs.get(line)
    ]
    assert different == []


def test_no_program_hides_in_an_opaque_line(corpus):
    ours = {line: Counter(split["programs"]) for line, split in corpus if "opaque" in split}
    missed = {
        line: Counter(programs_in(tree)) - ours[line] for line, tree in statements_of_each(ours)
    }
    assert len(missed) > 0.98 * len(ours)  # the other parser refuses the rest
    assert [(line, names) for line, names in missed.items() if names] == []


def test_an_invalid_line_is_so_to_the_other_parser_unless_shells_differ(corpus):
    refused = [(line, split["invalid"]) for line, split in corpus if "invalid" in split]
    extended_glob = r"[!@?*+]\("  # a syntax error to bash too, without `shopt -s extglob`
    doubtful = [
        (line, why)
        for line, why in refused
        if "different ways" not in why and not re.search(extended_glob, line)
    ]
    assert [(line, why) for line, why in doubtful if shfmt(line).returncode == 0] == []


def test_the_shares_are_those_in_the_manual(corpus):
    kinds = Counter(next(iter(split)) for _, split in corpus)
    manual = (ROOT / "docs/commands.md").read_text()
    assert len(corpus) == 12607
    for kind, name in {"steps": "plain", "opaque": "opaque", "invalid": "invalid"}.items():
        assert f"| {name} | {kinds[kind]:,} | {kinds[kind] / len(corpus):.1%} |" in manual
