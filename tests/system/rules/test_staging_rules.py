"""The keys of staged folders in a rule file, and the verdicts that they give."""

import json
import re
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness import ROOT, json_lines, run

SCHEMA = json.loads((ROOT / "schema/rules.schema.json").read_text())
STAGED = {"mounts": [{"host": "repo", "at": "/work", "write": "staged"}]}
DIRECT = {"mounts": [{"host": "repo", "at": "/work", "write": True}]}
NETWORK = {"network": ["example.org:443"]}
SHELL = {
    "parameters": {"command": {"type": "command"}},
    "run": {"kind": "command", "command": "${command}"},
    "sandbox": STAGED,
}
APPLY = {"run": {"kind": "changes", "action": "apply"}, "sandbox": STAGED}
FILE_TOOLS = ["read_file", "write_file", "edit_file", "write_bytes"]
UNSPLIT = "echo $'it\\'s' &>log more"  # shells read it in different ways


def one_tool(tool, *rules):
    numbered = [{"id": f"r{i}", "tool": "t"} | rule for i, rule in enumerate(rules)]
    return {"tools": {"t": tool}, "rules": numbered}


def coding(tools=None, **keys):
    return {
        "include": [{"pack": "coding"} | keys],
        "tools": tools or {},
        "agents": {"a": {"auth": "topic", "tools": ["shell", *FILE_TOOLS, "apply_changes"]}},
    }


class Author:
    def __init__(self, warden, folder):
        self.warden, self.folder, self.path = warden, folder, folder / "rules.yaml"
        (folder / "repo").mkdir()

    def write(self, document):
        agents = {"a": {"auth": "topic", "tools": list(document.get("tools", []))}}
        self.document = {"version": 1, "agents": agents} | document
        self.path.write_text(json.dumps(self.document, indent=1))

    def ask(self, command, document, calls, *options):
        self.write(document)
        requests = [{"tool_name": t, "parameters": p, "session_id": "s"} for t, p in calls]
        done = self.warden(command, "--rules", self.path, "--agent", "a", *options, input=requests)
        assert done.returncode in (0, 1), done.stderr
        jsonschema.validate(self.document, SCHEMA)
        return json_lines(done.stdout)

    def check(self, document, *calls):
        return self.ask("check", document, calls, "--json", "--explain")

    def verdicts(self, document, *commands, tool="t"):
        calls = [(tool, {"command": command}) for command in commands]
        return [answer["verdict"] for answer in self.check(document, *calls)]

    def test(self, document, *cases):
        self.write(document)
        (self.folder / "rules.cases.yaml").write_text(json.dumps({"tool": "t", "cases": cases}))
        return self.warden("rules", "test", "--rules", self.path)

    def lint(self, document):
        self.write(document)
        return self.warden("rules", "lint", "--json", self.path)

    def warnings(self, document):
        done = self.lint(document)
        assert done.returncode in (0, 1), done.stderr
        return [warning["code"] for warning in json_lines(done.stdout)]


@pytest.fixture
def author(warden, tmp_path):
    return Author(warden, tmp_path)


@pytest.mark.parametrize(
    ("tool", "is_contained"),
    [
        (SHELL, True),
        (SHELL | {"sandbox": {"workspace": True}}, True),
        (SHELL | {"sandbox": {"mounts": [{"host": "repo", "at": "/data"}]}}, True),
        (SHELL | {"sandbox": DIRECT}, False),
        (SHELL | {"sandbox": STAGED | NETWORK}, False),
        (SHELL | {"sandbox": {"network": [{"door": 8080, "to": "https://example.org"}]}}, False),
        (SHELL | {"sandbox": {"secrets": {"KEY": "key"}}}, False),
        ({}, False),
        ({"run": {"kind": "inbox"}}, False),
        ({"run": {"kind": "http", "method": "GET", "url": "https://example.org/"}}, False),
        (APPLY, False),
        (APPLY | {"run": {"kind": "changes", "action": "discard"}}, True),
    ],
)
def test_containment_is_computed_from_the_tool(author, tool, is_contained):
    rules = [{"contained": True, "then": "allow"}, {"contained": False, "then": "ask"}]
    given = {"command": "ls"} if "parameters" in tool else {}
    [answer] = author.check(one_tool(tool, *rules), ("t", given))
    assert answer["verdict"] == ("allow" if is_contained else "ask")
    missed = answer["explain"]["rules"][is_contained]
    assert "contained, which fails contained" in missed["notes"][0]["text"]


def test_a_contained_allow_covers_any_command(author):
    commands = ["A=1 ./x $B >y", "cat <<E\n$(id)\nE", UNSPLIT, "if then (", "true;" * 2000]
    anything = {"contained": True, "then": "allow"}
    assert set(author.verdicts(one_tool(SHELL, anything), *commands)) == {"allow"}
    assert author.verdicts(one_tool(SHELL, anything), " ", "a\0b") == ["invalid"] * 2
    narrowed = [
        {"then": "allow"},
        anything | {"when": {"command": {"words": "**"}}},
        anything | {"unless": {"command": {"words": "rm **"}}},
    ]
    for rule in narrowed:
        assert author.verdicts(one_tool(SHELL, rule), "ls", *commands[:3]) == [
            *("allow", "deny", "deny", "invalid")
        ]


def test_text_that_cannot_be_split_gets_past_no_other_rule(author):
    anything = {"contained": True, "then": "allow"}
    no_rm = {"when": {"command": {"words": "rm **"}}, "then": "deny"}
    both = one_tool(SHELL, anything, no_rm)
    assert author.verdicts(both, f"rm x\n{UNSPLIT}", f"{UNSPLIT} form") == ["deny", "allow"]
    opaque = {"when": {"command": {"opaque": True}}, "then": "allow"}
    elsewhere = anything | {"when": {"n": {"is": 1}}}
    tool = SHELL | {"parameters": SHELL["parameters"] | {"n": {"type": "integer", "default": 0}}}
    assert author.verdicts(one_tool(tool, elsewhere, opaque), "$X", UNSPLIT) == ["allow", "deny"]


def test_conditions_on_changes(author):
    rules = one_tool(
        APPLY,
        {"changes": {"every": {"under": "/work/docs"}, "bytes": {"max": 100}}, "then": "allow"},
        {"changes": {"deleted": {"min": 2}}, "then": "ask"},
        {"changes": {"any": {"glob": "**/*.sh"}, "added": {"above": 0}}, "then": "deny"},
        {"changes": {"modified": {"is": 2}}, "then": "deny", "mode": "watch"},
    )
    a, b = "/work/docs/a", "/work/docs/b"
    done = author.test(
        rules,
        {"changes": {"modified": [a], "bytes": 100}, "expect": "allow", "watch": "allow"},
        {"changes": {"modified": [a, b]}, "expect": "allow", "watch": "deny"},
        {"changes": {"modified": [a], "bytes": 101}, "expect": "deny", "rule": None},
        {"changes": {"added": [a, "/work/c"]}, "expect": "deny", "rule": None},
        {"changes": {"deleted": [a]}, "expect": "allow"},
        {"changes": {"deleted": [a, b]}, "expect": "ask", "rule": "r1"},
        {"changes": {"added": [a, "/work/docs/x.sh"]}, "expect": "deny", "rule": "r2"},
        {"changes": {"modified": ["/work/docs/x.sh"]}, "expect": "allow"},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    wrong = author.test(rules, {"changes": {"added": ["/work/c"]}, "expect": "allow"})
    assert "the change set fails every" in wrong.stdout
    unknown = author.test(rules, {"expect": "deny"})
    assert unknown.returncode == 1 and "depends on the staged changes" in unknown.stdout


def test_a_condition_on_changes_that_cannot_be_evaluated_denies(author):
    runaway = {"changes": {"any": {"matches": "/(a+)+(b|c)"}}, "then": "ask"}
    done = author.test(
        one_tool(APPLY, {"then": "allow"}, runaway),
        {"changes": {"added": ["/x"]}, "expect": "allow"},
        {"changes": {"added": ["/" + "a" * 60]}, "expect": "deny", "reason": "not be evaluated"},
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_check_says_when_the_verdict_depends_on_the_changes(author):
    deletions = {"changes": {"deleted": {"min": 1}}, "then": "deny"}
    for rules, verdict, depends in [
        ([{"then": "allow"}], "allow", False),
        ([{"then": "allow"}, deletions], "depends", True),
        ([{"then": "ask"}, deletions], "ask", True),
        ([{"then": "deny"}, deletions], "deny", False),
    ]:
        [answer] = author.check(one_tool(APPLY, *rules), ("t", {}))
        assert (answer["verdict"], "depends on" in answer["reason"]) == (verdict, depends)


def test_an_apply_needs_a_staged_mount_and_a_path(author):
    [unstaged] = author.check(coding(), ("apply_changes", {}))
    assert unstaged["verdict"] == "invalid" and "write: staged" in unstaged["reason"]
    calls = [("apply_changes", {"paths": paths}) for paths in ([], ["../a"], ["a"])]
    answers = author.check(coding(sandbox=STAGED), *calls)
    assert [answer["verdict"] for answer in answers] == ["invalid", "invalid", "ask"]


def changes_tool(**run):
    return APPLY | {"run": {"kind": "changes"} | run, "parameters": {"s": {"type": "string"}}}


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (one_tool(SHELL | {"sandbox": {"mounts": [DIRECT["mounts"][0] | {"write": "stage"}]}}),
         "true, false or staged"),
        (one_tool(SHELL | {"hide": [".env"]}), "must start with / or **/"),
        (one_tool(SHELL | {"hide": ["!**/a"]}), "has to follow the glob"),
        (one_tool({"hide": ["**/.env"]}), "does nothing"),
        (one_tool(changes_tool(action="undo")), "unknown action"),
        (one_tool(changes_tool(action="show", paths="${s}")), "a path or a list of paths"),
        (one_tool(changes_tool(action="show", paths=["a"])), "absolute"),
        (one_tool(APPLY, {"then": "ask", "changes": {"removed": {"min": 1}}}), "unknown key"),
        (one_tool(APPLY, {"then": "ask", "changes": {"any": {"min": 1}}}), "path condition"),
        (one_tool({}, {"then": "ask", "changes": {"added": {"min": 1}}}), "sees no changes"),
        (one_tool(APPLY, {"then": "ask", "changes": {"added": {"min": 1}},
                          "examples": {"match": [{}]}}), "needs a change set"),
        (one_tool(APPLY, {"then": "ask", "changes": {"added": {"min": 1}},
                          "examples": {"match": [{"changes": {"deleted": ["/a"]}}]}}),
         "does not match"),
        ({"servers": {"s": {"command": ["x"], "sandbox": STAGED}}, "tools": {}}, "goes on running"),
        (coding() | {"include": [{"pack": "coding"}] * 2}, "given keys at"),
        (coding(mounts=[]), "unknown key"),
    ],
)  # fmt: skip
def test_a_mistake_is_named(author, document, cause):
    done = author.lint(document)
    assert done.returncode == 2 and re.search(r"rules.yaml:\d+:\d+: ", done.stderr)
    assert cause in done.stderr


def test_an_apply_cannot_reach_its_own_rules(author):
    here = {"sandbox": {"mounts": [{"host": ".", "at": "/work", "write": "staged"}]}}
    assert author.lint(one_tool(SHELL | here)).returncode in (0, 1)
    assert "set its own rules" in author.lint(one_tool(APPLY | here)).stderr
    hidden = one_tool(APPLY | here | {"hide": "/work/rules.yaml"}, {"then": "allow"})
    done = author.test(
        hidden,
        {"changes": {"modified": ["/work/a"]}, "expect": "allow"},
        # As when git tracks it, so that it is not hidden after all.
        {"changes": {"modified": ["/work/rules.yaml"]}, "expect": "deny", "reason": "the rules"},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    # A new file in a folder of rules would be read, and a link could be turned elsewhere.
    (author.folder / "link.yaml").symlink_to("rules.yaml")
    assert "set its own rules" in author.warden("rules", "lint", author.folder / "link.yaml").stderr
    assert "set its own rules" in author.warden("rules", "lint", author.folder).stderr


def test_lint(author):
    allow = {"then": "allow"}
    guard = {"changes": {"any": {"glob": "**/.git/hooks/**"}}, "then": "deny"}
    assert author.warnings(one_tool(APPLY, allow)) == ["git-hooks"]
    assert author.warnings(one_tool(APPLY, allow, guard)) == []

    anything = {"id": "r", "tool": ["t", "u"], "contained": True} | allow
    hiding = SHELL | {"hide": "**/.env"}
    for other, codes in [
        (hiding, []),
        (SHELL, ["hide"]),
        (SHELL | {"run": {"kind": "changes", "action": "show"}}, []),
        (hiding | {"sandbox": STAGED | NETWORK}, ["never-allowed", "not-contained"]),
    ]:
        found = author.warnings({"tools": {"t": hiding, "u": other}, "rules": [anything]})
        assert sorted(found) == codes


def test_the_manuals_examples_load(author):
    examples = re.findall(r"```yaml\n(version: 1\n[^`]*)", (ROOT / "docs/staging.md").read_text())
    assert examples
    for example in examples:
        assert author.warnings(yaml.safe_load(example)) == []


def test_the_coding_pack_keeps_its_verdicts_on_a_direct_mount(author):
    author.write(coding({tool: {"sandbox": DIRECT} for tool in ["shell", *FILE_TOOLS]}))
    cases = Path(__file__).with_name("coding_direct.cases.yaml")
    done = author.warden("rules", "test", "--rules", author.path, cases)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_coding_pack_asks_for_everything_with_a_network(author):
    commands = ["git status", "pip install x", "cat $X >y", "git push", "git push -f"]
    online = coding({"shell": {"sandbox": NETWORK}}, sandbox=STAGED)
    assert author.verdicts(online, *commands, tool="shell") == [*["ask"] * 4, "deny"]
    offline = coding(sandbox=STAGED)
    assert author.verdicts(offline, *commands, tool="shell") == [*["allow"] * 3, "ask", "deny"]


@pytest.mark.parametrize(
    "rules",
    [
        coding({"shell": {"sandbox": DIRECT}}, hide="**/own"),
        coding(sandbox=STAGED, hide="**/own"),
    ],
    ids=["direct", "staged"],
)
def test_the_coding_pack_hides_credentials(author, rules):
    for name in [".env", ".env.local", ".npmrc", ".git-credentials", "id_ed25519", "a.pem", "own"]:
        (author.folder / "repo" / name).write_text("sesame\n")
    (author.folder / "repo/plain").write_text("sesame\n")
    [found] = author.ask("exec", rules, [("shell", {"command": "grep -rls sesame ."})])
    assert found["output"]["stdout"] == "./plain\n"


def test_the_coding_pack_shows_a_virtualenv_and_its_public_certificates(author):
    shown = [".env/bin/activate", ".env/lib/certifi/cacert.pem", ".env/pyvenv.cfg"]
    for name in [*shown, ".env/production", ".env/lib/key.pem", "server.pem", "own/cacert.pem"]:
        path = author.folder / "repo" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("sesame\n")
    calls = [("shell", {"command": "grep -rls sesame | sort"})]
    [found] = author.ask("exec", coding(sandbox=STAGED, hide="**/own"), calls)
    assert found["output"]["stdout"].split() == shown


def test_a_commit_needs_no_settings_and_stays_staged(author):
    repo = author.folder / "repo"
    run("git", "init", repo, check=True)
    commit = "echo a >a && git add a && git commit -qm First && git log --format=%s"
    calls = [("shell", {"command": commit})]
    [committed] = author.ask("exec", coding(sandbox=STAGED), calls)
    assert committed["output"]["stdout"] == "First\n", committed
    assert [path.name for path in repo.iterdir()] == [".git"]


def test_the_coding_pack_applies_once_gits_settings_are_discarded(author):
    run("git", "init", author.folder / "repo", check=True)
    work = "echo a >a && git add a && git commit -qm First && git config core.fsmonitor ./a"
    rules = coding(sandbox=STAGED)
    rules["agents"]["a"]["tools"].append("discard_changes")
    calls = [
        ("shell", {"command": work}),
        ("apply_changes", {}),
        ("discard_changes", {"paths": [".git/config"]}),
        ("apply_changes", {}),
    ]
    _, refused, _, asked = author.ask("exec", rules, calls)
    assert refused["rule"] == "coding/apply-no-git-settings", refused
    assert asked["rule"] == "coding/apply", asked


def test_defaults_are_for_the_sandboxed_tools_of_their_file(author):
    shutil.copy(ROOT / "rules/packs/coding.yaml", author.folder / "copy.yaml")
    bare = {key: SHELL[key] for key in ("parameters", "run")}
    document = one_tool(bare, {"contained": True, "then": "allow"}) | {"include": "copy.yaml"}
    document["tools"]["fetch"] = {"run": {"kind": "http", "method": "GET", "url": "https://a.org/"}}
    assert author.verdicts(document, "ls") == ["allow"]
    assert author.verdicts(document | {"defaults": {"sandbox": DIRECT}}, "ls") == ["deny"]


def test_the_kubernetes_pack_filters_a_pipe_and_reads_no_file(author):
    filters = ["grep -iE 'a|b'", "grep -v -A 3 a", "grep -e a -e b", "grep -- -a", "head -5",
               "head -n 5", "tail -n +2", "wc -l"]  # fmt: skip
    reads = ["grep a f", "grep -e a f", "grep f -e a", "grep -r a", "grep -ire a", "grep -f f",
             "grep --fil=f", "grep -d recurse a", "grep -- a f", "grep a <f", "grep a *", "head f",
             "head -5 f", "head -- f", "tail -n1 f", "wc f", "wc --files0-from=f"]  # fmt: skip
    both = coding({"shell": {"sandbox": DIRECT}})
    both["include"].append("kubernetes")
    both["agents"]["a"]["tools"].append("kubectl")
    piped = [f"kubectl get pods | {command}" for command in filters + reads]
    verdicts = author.verdicts(both, *piped, tool="kubectl")
    assert verdicts == ["allow"] * len(filters) + ["deny"] * len(reads)
    assert author.verdicts(both, "grep -rn a src", tool="shell") == ["allow"]
