"""The check of `make lint` that includes point one way."""

import sys

from harness import ROOT, run

FINE = {
    "common/base.h": "#include <stdio.h>",
    "common/kafka.h": "#include <librdkafka/rdkafka.h>",
    "common/fetch.h": "#include <curl/curl.h>",
    "executor/runner.h": '#include "common/kafka.h"\n#define METHOD "DELETE"',
    "executor/serve/task.c": '#include "executor/runner.h"',
    "warden/policy/rule.h": '#include "common/base.h"\n/* no "SELECT 1" here */',
    "warden/store/sql.h": '#include <libpq-fe.h>\n#define ONE "SELECT 1"',
    "warden/store/store.h": '#include "warden/policy/rule.h"',
    "warden/web/page.c": '#include "warden/store/store.h"',
}
BAD = [
    ("common/a.c", '#include "warden/policy/rule.h"', "neither program"),
    ("common/b.h", '#include "../executor/runner.h"', "neither program"),
    ("common/c.c", '#include "tests/unit/help.h"', "nothing of the tests"),
    ("warden/a.c", "#  include <executor/runner.h>", "does not include executor/"),
    ("executor/cli/a.c", '#include "warden/policy/rule.h"', "does not include warden/"),
    ("warden/policy/a.c", '#include "warden/store/store.h"', "nothing else of warden/"),
    ("warden/policy/b.c", '#include "common/kafka.h"', "Kafka or HTTP"),
    ("warden/policy/c.c", '#include "common/fetch.h"', "common/fetch.h -> curl/curl.h"),
    ("warden/policy/d.c", "#include <libpq-fe.h>", "libpq is for"),
    ("warden/store/a.c", '#include "warden/web/page.h"', "only the folders before it"),
    ("executor/sandbox/a.c", '#include "executor/tools/tool.h"', "only the folders before it"),
    ("executor/mcp/a.c", '#include "executor/runner.h"', "only the folders before it"),
    ("executor/new/a.c", "", "no place in EXECUTOR_LAYERS"),
    ("warden/new/a.c", "", "no place in LAYERS"),
    ("warden/web/a.c", '#include "warden/store/sql.h"', "libpq is for"),
    ("warden/web/b.c", 'char q = \'"\', *s = "DELETE FROM requests";', ":1: SQL is for"),
]


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return run(sys.executable, ROOT / "deploy/check-includes.py", root)


def test_each_include_that_points_the_wrong_way_is_named(tmp_path):
    assert check(tmp_path, FINE).returncode == 0
    done = check(tmp_path, {name: text for name, text, _ in BAD})
    lines = done.stderr.splitlines()
    assert done.returncode == 1 and len(lines) == len(BAD), done.stderr
    for name, _, complaint in BAD:
        assert any(line.startswith(name) and complaint in line for line in lines), name
