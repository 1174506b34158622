"""Parameters of type `command`, through `warden check`."""

import pytest

from harness.programs import json_lines

RULES = """
version: 1
programs: {programs}
agents:
  worker: {{auth: topic, tools: [shell]}}
tools:
  shell:
    parameters:
      command: {{type: command}}
    run: {{kind: command, command: '${{command}}'}}
rules:
{rules}
"""

CLUSTER = """
  - id: read
    tool: shell
    when:
      command:
        words: ['kubectl get {pod,service} **', '{grep,ls} **']
        flags: {namespace: [default, shop]}
    then: allow
  - id: delete-pod
    tool: shell
    when: {command: {words: 'kubectl delete pod *'}}
    then: ask
  - id: scripts
    tool: shell
    when: {command: {opaque: true}}
    then: ask
  - id: no-secrets
    tool: shell
    when: {command: {words: 'kubectl * secret **'}}
    then: deny
  - id: no-force
    tool: shell
    when: {command: {words: 'git push **', has_flag: force}}
    unless: {command: {has_flag: dry-run}}
    then: deny
"""


def write_rules(folder, rules, programs="[kubectl, git]"):
    path = folder / "rules.yaml"
    path.write_text(RULES.format(programs=programs, rules=rules))
    return path


def check(warden, path, *commands):
    requests = [{"tool_name": "shell", "parameters": {"command": text}} for text in commands]
    return warden("check", "--rules", path, "--agent", "worker", "--json", input=requests)


def answers(warden, path, *commands):
    done = check(warden, path, *commands)
    assert done.returncode in (0, 1), done.stderr
    return json_lines(done.stdout)


@pytest.mark.parametrize(
    ("command", "verdict", "rule"),
    [
        ("kubectl -nshop get po,svc --no-headers | grep web", "allow", "read"),
        (["bash", "-lc", "ls 2>/dev/null"], "allow", "read"),
        ("kubectl get pods -n shop -n kube-system", "deny", None),
        ("kubectl get pods && kubectl delete po/a", "ask", "delete-pod"),
        ("kubectl delete pod/a svc/b", "deny", None),
        ("ls; reboot", "deny", None),
        ("/bin/sh -c ls", "deny", None),
        ("ls *", "ask", "scripts"),
        ('ls "$(kubectl get pods,Secrets.v1.)"', "deny", "no-secrets"),
        ("A=1 /bin/bash -ec 'kubectl --new x get secrets'", "deny", "no-secrets"),
        ("git push -f $remote", "deny", "no-force"),
        ("git push -fn $remote", "deny", "no-force"),
        ("git push -fn -- $remote", "ask", "scripts"),
        ("ls |", "invalid", None),
        ([], "invalid", None),
    ],
)
def test_the_strictest_part_decides(warden, tmp_path, command, verdict, rule):
    [answer] = answers(warden, write_rules(tmp_path, CLUSTER), command)
    assert (answer["verdict"], answer["rule"]) == (verdict, rule)


def test_a_denial_says_what_no_rule_covers(warden, tmp_path):
    [answer] = answers(warden, write_rules(tmp_path, CLUSTER), "ls; A=1 kubectl get po -A >out")
    for piece in ("`kubectl get pod`", "--all-namespaces", "the variable A", "a redirect to out"):
        assert piece in answer["reason"]


def test_a_file_adds_a_program_or_adds_to_one(warden, tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/helm.yaml").write_text(
        "program: helm\nvalues: [namespace -n]\nsubcommands: {list: {aliases: [ls]}}\n"
    )
    (tmp_path / "more.yaml").write_text(
        "program: kubectl\n"
        "subcommands: {get: {switches: [new], harmless: [new]}}\n"
        "resources: {widget: {api: example.org/v1, aliases: [widgets]}}\n"
    )
    rules = """
  - id: read
    tool: shell
    when: {command: {words: [helm list, kubectl get widget], flags: {namespace: shop}}}
    then: allow
"""
    commands = "helm -n shop ls", "kubectl get widgets.example.org --new -nshop", "helm ls -nx"
    for programs, verdicts in [
        ("[more.yaml, kubectl, tables/helm.yaml]", ["allow", "allow", "deny"]),
        ("[kubectl]", ["deny", "deny", "deny"]),
    ]:
        got = answers(warden, write_rules(tmp_path, rules, programs), *commands)
        assert [answer["verdict"] for answer in got] == verdicts


@pytest.mark.parametrize(
    ("programs", "table", "error"),
    [
        ("[kubctl]", "", "kubectl"),
        ("[missing.yaml]", "", "missing.yaml"),
        ("[own.yaml]", "program: a\nswitchs: [b]", "own.yaml:2:1: "),
        ("[own.yaml]", "program: a\nswitches: [--all]", "without dashes"),
        ("[own.yaml]", "program: a\nharmless: [all]", 'unknown flag "all"'),
        ("[own.yaml]", "program: a\ndefaults: {all: b}", "a default needs"),
        ("[own.yaml]", "program: a\nuse: [b]", 'unknown set "b"'),
        ("[kubectl, own.yaml]", "program: kubectl\nswitches: [new -n]", "another meaning"),
        ("[own.yaml]", "program: a\nsubcommands: {b: {same_as: c}}", 'unknown subcommand "c"'),
        ("[own.yaml]", "program: a\nsubcommands: {b: {same_as: b}}", 'unknown subcommand "b"'),
        ("[docker, own.yaml]", "program: docker\nsubcommands: {ps: {}}", "add to container ls"),
        ("[git, own.yaml]", "program: git\nsubcommands: {rm: {same_as: add}}", "another meaning"),
    ],
)
def test_a_bad_table_refuses_the_rules(warden, tmp_path, programs, table, error):
    (tmp_path / "own.yaml").write_text(table)
    rules = "  - {id: all, tool: shell, then: allow}"
    done = check(warden, write_rules(tmp_path, rules, programs), "ls")
    assert done.returncode not in (0, 1)
    assert error in done.stderr


def test_a_pattern_goes_by_the_full_name_and_may_have_flags_where_they_are_words(warden, tmp_path):
    def rules(words):
        rule = f"  - {{id: a, tool: shell, when: {{command: {{words: '{words}'}}}}, then: allow}}"
        return write_rules(tmp_path, rule, "[docker]")

    assert 'write "docker container ls"' in check(warden, rules("docker ps"), "ls").stderr
    assert "taken out" in check(warden, rules("docker container exec -i web"), "ls").stderr
    assert "taken out" in check(warden, rules("docker container rm web -f"), "ls").stderr
    commands = "docker exec web ls -l", "docker exec web ls -l --help", "docker exec -i web ls -l"
    got = answers(warden, rules("docker container exec web ls -l"), *commands)
    assert [answer["verdict"] for answer in got] == ["allow", "deny", "deny"]
