"""The page one-machine.md, and what its reader does in a guest."""

import json
import re
import shlex

import yaml

from harness import ROOT, json_lines, run
from harness.manual import FENCE, blocks
from harness.programs import fetched

PAGE = ROOT / "docs/one-machine.md"
LOCAL = "http://127.0.0.1:8480"
PYTHON = {"tool_name": "python", "parameters": {"code": "print(1+1)"}}


def block(words):
    """The first of the page's fenced blocks that has these words."""
    return next(text for _, text in blocks(PAGE) if words in text)


def steps(heading):
    """Each numbered step of that section, as its prose and its fenced blocks."""
    section = PAGE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    found = re.split(r"^\d+\. ", section, flags=re.MULTILINE)[1:]
    return [(FENCE.sub("", step), [text for _, text in FENCE.findall(step)]) for step in found]


def bring(guest, package):
    """The guest cannot reach Maven's servers, so it gets the jars where Maven would put them."""
    guest.put(package)
    jars = fetched("local/kafka-fetch.sh")
    archive = run("tar", "--create", "--directory", jars.parent, jars.name, input=b"", check=True)
    cache = "/var/lib/warden-kafka/.cache/warden"
    guest.root(f"umask 022; mkdir -p {cache}; tar --extract -C {cache}", input=archive.stdout)


def write(guest, name, text):
    guest.root(f"cat >/etc/warden/{name}", input=text)


def change(guest, name, changes):
    """Sets top-level keys of a file in /etc/warden. None removes one."""
    merged = yaml.safe_load(guest.root(f"cat /etc/warden/{name}").stdout) | changes
    write(guest, name, yaml.safe_dump({k: v for k, v in merged.items() if v is not None}))


def add_database(guest):
    """In the server that Debian's package runs. Returns its owner's connection string."""
    psql = "cd /; runuser -u postgres -- psql --set ON_ERROR_STOP=1"
    role = "CREATE ROLE owner LOGIN CREATEROLE PASSWORD 'a'"
    database = "CREATE DATABASE own OWNER owner ENCODING utf8 TEMPLATE template0"
    guest.root(psql, input=f"{role};\n{database};\n")
    return "host=localhost dbname=own user=owner password=a"


def call(guest, token, path, body=None, url=LOCAL):
    words = ["curl", "--silent", "--show-error", "--header", f"Authorization: Bearer {token}"]
    words += ["--data", json.dumps(body)] if body else []
    return json.loads(guest.sh(shlex.join([*words, url + path])).stdout)


def submit(guest, request, wait=True):
    """Over Kafka, as the agent of the starter rules. Returns the last result."""
    command = "warden submit --agent assistant --key /etc/warden/assistant.key"
    done = guest.root(command + (" --wait" if wait else ""), input=[request], check=False)
    assert done.stdout, done.stderr
    return json_lines(done.stdout)[-1] if wait else None


def doctor(guest):
    """Its exit code, and each row's finding. Of rows with one name, the last counts."""
    done = guest.sh(block("warden doctor"), check=False)
    rows = re.findall(r"^ *([\w-]+) +(holds|weak|FAILED)\b", done.stdout, re.MULTILINE)
    return done.returncode, dict(rows)
