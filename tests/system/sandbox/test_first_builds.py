"""Compilers, with empty caches, fit the limits of the `coding` pack and of a cell as they come."""

import json
import os

from harness.cells import Person
from harness.jobs import USERS, only_as
from harness.programs import need

RULES = """
version: 1
include: [coding]
agents:
  coder: {auth: token, tools: [shell, apply_changes]}
"""
BUILDS = """
    set -e
    cd "$(mktemp -d)"
    echo 'package main; func main() { println("Go") }' >a.go
    go build a.go; ./a 2>&1
    cargo init -q --name a; cargo run -q --offline
    echo 'class A { public static void main(String[] a) { System.out.println("Java"); } }' >A.java
    javac A.java; java A
"""
PRINTED = "Go\nHello, world!\nJava\n"
PACK_SECONDS = 300


def run(host, command, *args, **options):
    need("go"), need("cargo"), need("javac")
    rustup = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    person = Person(host, env={"PATH": os.environ["PATH"], "RUSTUP_HOME": rustup})
    rules = person.save("rules.yaml", RULES)
    done = person.run(*command, "--rules", rules, *args, timeout=PACK_SECONDS, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@only_as(USERS[0])
def test_in_the_pack_s_shell(host):
    request = {"tool_name": "shell", "session_id": "s", "parameters": {"command": BUILDS}}
    result = json.loads(run(host, ["exec"], "--agent", "coder", input=request))
    assert result["output"]["stdout"] == PRINTED, result


@only_as(USERS[0])
def test_in_a_cell(host):
    assert run(host, ["agent", "run", "coder"], "--", "sh", "-c", BUILDS) == PRINTED
