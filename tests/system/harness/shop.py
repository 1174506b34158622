"""A database for SQL tools: the shop of examples/cleanup, and `warden exec` on it."""

import json
import re
import secrets
import subprocess
from pathlib import Path

import psycopg
import yaml

from harness.programs import BIN, ROOT, environment, run

TABLES = (ROOT / "examples/cleanup/shop.sql").read_text()
PACK = (ROOT / "rules/packs/postgres.yaml").read_text()
ALL_ROWS = [{"id": "any", "tool": "sql", "then": "allow"}]
"""Rules that leave everything to the executor."""
TRIED = [ALL_ROWS[0] | {"changes": {"rows": {"min": 0}}}]
"""The same, but each write is tried first, and held to its trial."""


def postgres_program(name):
    """The program itself, and not Debian's wrapper in Perl."""
    folder = run("pg_config", "--bindir", check=True).stdout.strip()
    return Path(folder, name)


def rules_with(rules, **tool):
    """The pack's tool, with more keys, under other rules."""
    tools = {"sql": yaml.safe_load(PACK)["tools"]["sql"] | tool}
    return {"version": 1, "tools": tools, "rules": rules}


def table_of(result):
    assert result["status"] == "succeeded", result
    return json.loads(result["output"]["stdout"], parse_float=str)


class Shop:
    """`address` is a superuser's. `clerk` is that of a role which can only read and change rows."""

    def __init__(self, postgres, folder):
        self.name, self.folder, self.sessions = "shop" + secrets.token_hex(6), folder, []
        self.address = postgres.create_database(self.name)
        self.clerk = postgres.address(self.name, user=self.name)
        self.connection = psycopg.connect(self.address, autocommit=True)
        self.sql(
            f"CREATE ROLE {self.name} LOGIN PASSWORD '{postgres.password}';"
            "ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE"
            f" ON TABLES TO {self.name};"
            f"ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO {self.name};" + TABLES
        )

    def reset(self):
        self.sql(
            "DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
            "GRANT USAGE ON SCHEMA public TO public;" + TABLES
        )
        return self

    def sql(self, statements):
        cursor = self.connection.execute(statements, prepare=False)
        return cursor.fetchall() if cursor.description else []

    def one(self, query):
        return self.sql(query)[0][0]

    def dump(self):
        text = run(postgres_program("pg_dump"), "--blobs", self.address, check=True).stdout
        return re.sub(r"(?m)^\\(un)?restrict .*", "", text)  # a random key

    def executor_settings(self):
        """They give an executor the clerk's login."""
        (self.folder / "address").write_text(self.clerk)
        return {"executor.secrets": {"database": {"file": str(self.folder / "address")}}}

    def write_rules(self, rules):
        path = self.folder / f"{secrets.token_hex(4)}.yaml"
        agents = {"worker": {"auth": "topic", "tools": list(rules.get("tools", ["sql"]))}}
        common = {"version": 1, "agents": agents, "secrets": {"database": {"env": "SHOP"}}}
        path.write_text(yaml.safe_dump(common | rules))
        return path

    def exec(self, rules, address=None):
        """Gives a function that sends a statement to one `warden exec`, and returns its result."""
        process = subprocess.Popen(
            [BIN / "warden", "exec", "--rules", self.write_rules(rules), "--agent", "worker"],
            env=environment({"SHOP": address or self.address}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.sessions.append(process)

        def send(query=None, tool="sql", **parameters):
            parameters |= {"query": query} if query else {}
            print(json.dumps({"tool_name": tool, "parameters": parameters}), file=process.stdin)
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        return send

    def close(self):
        for process in self.sessions:
            process.communicate()
        self.sql(f"DROP OWNED BY {self.name}; DROP ROLE {self.name}")
        self.connection.close()
