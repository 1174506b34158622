"""Check that includes point one way, and that SQL stays in its folders.

usage: check-includes.py [ROOT]

What a header includes counts for the file that includes it. docs/architecture.md gives the reasons.
"""

import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

# The folders of warden/. Each may include only those before it.
LAYERS = [
    "policy", "model", "store", "runtime", "present", "request", "intake", "dispatch", "audit",
    "notify", "mcp", "topics", "recovery", "oidc", "web", "authoring", "server", "hook", "cli",
]  # fmt: skip
# The same for executor/, whose few files at the top have a place too.
EXECUTOR_LAYERS = [
    "schema_check", "job_metrics", "system", "archive", "filter", "sandbox", "tools", "launcher",
    "guest", "host", "image", "egress", "report", "staging", "files", "file_tool", "job_start",
    "changes", "remote", "database", "mcp", "runner", "serve", "cli", "main",
]  # fmt: skip

# The first has the warden's own database, and the second those of tools.
SQL_FOLDERS = "warden/store/|executor/database/"
SQL_FOLDERS_NAMED = SQL_FOLDERS.replace("|", " and ")

# The files, the headers that they may not reach, and the rule. A pattern matches a path's start.
RULES = [
    (r"", r"tests/", "the programs include nothing of the tests"),
    (r"common/", r"warden/|executor/", "common/ includes neither program"),
    (r"warden/", r"executor/", "warden/ does not include executor/"),
    (r"executor/", r"warden/", "executor/ does not include warden/"),
    (r"warden/policy/", r"warden/(?!policy/)", "warden/policy/ includes nothing else of warden/"),
    *(
        (
            f"warden/{layer}/",
            f"warden/(?!({'|'.join(LAYERS[: place + 1])})/)",
            f"warden/{layer}/ includes only the folders before it",
        )
        for place, layer in enumerate(LAYERS)
        if place
    ),
    *(
        (
            f"executor/{layer}[/.]",
            f"executor/(?!({'|'.join(EXECUTOR_LAYERS[: place + 1])})[/.])",
            f"executor/{layer} includes only the folders before it",
        )
        for place, layer in enumerate(EXECUTOR_LAYERS)
    ),
    (
        r"warden/policy/",
        r"common/(kafka|http_client|curl_util|listener|health_server)"
        r"|librdkafka/|curl/|microhttpd|http_parser|libwebsockets",
        "warden/policy/ knows nothing of Kafka or HTTP",
    ),
    (f"(?!{SQL_FOLDERS})", r"(postgresql/)?libpq", f"libpq is for {SQL_FOLDERS_NAMED} alone"),
]
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.MULTILINE)
# Comments and characters are matched only so that a quote in them starts no string.
TOKEN = re.compile(r"""/\*.*?\*/|//[^\n]*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
SQL = re.compile(
    r"\b(SELECT |INSERT INTO|UPDATE \S+ SET|DELETE FROM|TRUNCATE |(CREATE|ALTER|DROP) [A-Z]{4})"
)


@cache
def text_of(path: str) -> str:
    return Path(path).read_text() if os.path.isfile(path) else ""


@cache
def includes(path: str) -> list[str]:
    """As paths from the root, however they were written. A system header keeps its name."""
    found = []
    for name in INCLUDE.findall(text_of(path)):
        beside = os.path.join(os.path.dirname(path), name)
        found.append(os.path.normpath(beside if os.path.isfile(beside) else name))
    return found


def chains(path: str) -> list[list[str]]:
    """The shortest chain of includes to each header that the file reaches, shortest first."""
    found, seen = [[path]], {path}
    for chain in found:
        for header in includes(chain[-1]):
            if header not in seen:
                seen.add(header)
                found.append([*chain, header])
    return found[1:]


def faults(path: str) -> Iterator[str]:
    reached = chains(path)
    for files, headers, rule in RULES:
        if re.match(files, path):
            chain = next((chain for chain in reached if re.match(headers, chain[-1])), None)
            if chain:
                yield f"{' -> '.join(chain)}: {rule}"
    if (folder := re.match(r"warden/(\w+)/", path)) and folder[1] not in LAYERS:
        yield f"{path}: its folder has no place in LAYERS"
    if (part := re.match(r"executor/(\w+)", path)) and part[1] not in EXECUTOR_LAYERS:
        yield f"{path}: it has no place in EXECUTOR_LAYERS"
    if not re.match(SQL_FOLDERS, path):
        for token in TOKEN.finditer(text_of(path)):
            if token[0].startswith('"') and SQL.search(token[0]):
                line = token.string.count("\n", 0, token.start()) + 1
                yield f"{path}:{line}: SQL is for {SQL_FOLDERS_NAMED} alone"


def main() -> int:
    os.chdir(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).resolve().parents[1])
    folders = "common", "warden", "executor"
    sources = sorted(str(path) for folder in folders for path in Path(folder).rglob("*.[ch]"))
    found = [fault for path in sources for fault in faults(path)]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found or not sources else 0


if __name__ == "__main__":
    sys.exit(main())
