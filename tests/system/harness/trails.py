"""A trail with some of everything, and ways to change a copy of it."""

import copy
import json
import re
import secrets

import psycopg

from harness import blocks, work
from harness.programs import wait_for

RULES = copy.deepcopy(work.RULES)
RULES["tools"]["note"]["parameters"]["pin"] = {
    "type": "string",
    "sensitive": True,
    "optional": True,
}
PIN = "pin-4711-secret"
QUICK = {"checkpoint_interval": "50ms"}


def notes(s, count):
    requests = [{"tool_name": "note", "parameters": {"text": "x"}}] * count
    s.run("submit", "--agent", "worker", "--wait", input=requests)


def waiting(s):
    """A request that waits for a person, and the id of its row."""
    job = work.Work(s, "gated")
    s.result("worker", job.name, final=False)
    return job, s.sql("SELECT id FROM requests WHERE request_id = %s", job.name)[0]["id"]


def covered(s):
    """Waits until a running warden has signed or witnessed every event."""
    strict = "audit", "verify", "--strict"
    wait_for(lambda: s.run(*strict, settings={"kafka": None}, check=False).returncode == 0)


def checkpoints(s):
    return s.settings["checkpoint_file"].read_text().splitlines()


def count(report, label):
    found = re.search(rf"{label}: (\d+) (earlier )?event", report)
    return int(found[1]) if found else 0


def copy_of(s, *changes):
    """Settings for a copy of the database that its owner has changed. No warden may be running."""
    name = "copy" + secrets.token_hex(6)
    s.disconnect()
    with psycopg.connect(s.postgres.address(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {s.prefix}")
    with psycopg.connect(s.postgres.address(name), row_factory=psycopg.rows.dict_row) as connection:
        connection.execute("DROP FUNCTION refuse_change CASCADE")
        blocks.open_up(connection)
        for change in changes:
            change(connection) if callable(change) else connection.execute(change)
        blocks.close(connection)
    owner = s.postgres.address(name)
    return {"postgres": s.postgres.address(name, s.prefix), "postgres_owner": owner, "kafka": None}


def verify_copy(s, *changes):
    return s.run("audit", "verify", settings=copy_of(s, *changes), check=False)


def signed_line(s, name, record):
    """As a warden with this key would sign the record."""
    text = json.dumps(record, separators=(",", ":"))
    key = work.Key(s, name)
    signature = key.sign("record", key.public, text.encode())
    return f'{{"key":"{key.public}","signature":"{signature}","record":{text}}}'
