"""The limits of docs/settings.md that no other test reaches: each is met, then passed by one."""

import json
import re
import socket
from contextlib import ExitStack

import pytest

from harness import ROOT, json_lines, wait_for
from harness.monitor import Monitor
from harness.programs import PATIENCE
from harness.rule_files import check, rule_file
from harness.web import Client, ask, asking_rules

KIB = 1024
ALLOW = "id: r, then: allow"
TEXT = "s: {type: string}"


def test_every_limit_in_the_manual_names_a_test_that_exists():
    limits = (ROOT / "docs/settings.md").read_text().partition("## Size and rate limits")[2]
    page = limits.partition("### Not tested")[0]
    rows = re.findall(r"^\| (?!What \|).*", page, re.M)
    assert len(rows) > 50
    for row in rows:
        file, name = re.search(r"`([\w/.]+)::(\w+)` \|$", row).groups()
        source = (ROOT / ("tests" if file.endswith(".c") else "tests/system") / file).read_text()
        assert re.search(rf"^(def {name}\(|TEST\({name}\))", source, re.M), row


def several(form, count):
    return ", ".join(form.replace("#", str(n)) for n in range(2000, 2000 + count))


def sandbox(text):
    run = "run: {kind: code, language: shell, source: 'true'}"
    return rule_file(tool=f"{run}, sandbox: {{{text}}}")


def ruled(text):
    return rule_file(TEXT, [text])


def padded(size):
    return rule_file().ljust(size, "#")


def mcp_server(calls):
    return rule_file() + f"servers: {{m: {{command: [cat], rate: {{calls: {calls}, per: 1m}}}}}}\n"


DOOR = "{door: #, to: 'https://a.test'}"
RULE_FILES = {
    "size": (padded, 16 * KIB * KIB, "rules.yaml"),
    "name": (lambda n: rule_file().replace("  b:", f"  {'b' * n}:"), 64, "64"),
    "id": (lambda n: ruled(f"id: {'r' * n}, then: deny"), 128, "128"),
    "approvers": (lambda n: ruled(f"id: r, then: ask, approval: {{count: {n}}}"), 100, "100"),
    "exceptions": (
        lambda n: ruled(f"id: r, then: deny, unless: [{several('{s: {is: x#}}', n)}]"),
        64,
        "64",
    ),
    "memory": (lambda n: sandbox(f"memory: {n}GiB"), 64, "64GiB at most"),
    "disk": (lambda n: sandbox(f"disk: {n}GiB"), 64, "64GiB at most"),
    "cpu": (lambda n: sandbox(f"cpu: {n}h"), 24, "24h at most"),
    "processes": (lambda n: sandbox(f"processes: {n}"), 4096, "4096"),
    "variable": (lambda n: sandbox(f"env: {{A: {'x' * n}}}"), 32 * KIB, "32KiB at most"),
    "doors": (lambda n: sandbox(f"network: [{several(DOOR, n)}]"), 16, "at most 16 doors"),
    "mounts": (
        lambda n: sandbox(f"mounts: [{several('{host: /srv/a#, at: /m#}', n)}]"),
        64,
        "at most 64 mounts",
    ),
    "pins": (lambda n: sandbox(f"pins: {{{several('/usr/p#: ' + 'a' * 64, n)}}}"), 32, "32 files"),
    "mcp rate": (mcp_server, 10_000, "10000"),
}


@pytest.mark.parametrize("name", RULE_FILES)
def test_a_rule_file_past_a_limit_does_not_load(tmp_path, name):
    make, limit, cause = RULE_FILES[name]
    at, past = (check(tmp_path, make(n)) for n in (limit, limit + 1))
    assert (at.returncode, past.returncode, cause in past.stderr) == (0, 2, True), (at, past)


def test_endless_nesting_in_yaml_is_refused(tmp_path):
    for depth, refused in [(60, False), (66, True), (100_000, True)]:
        done = check(tmp_path, "[" * depth + "]" * depth)
        assert (done.returncode, "nested too deeply" in done.stderr) == (2, refused)


def given(**parameters):
    return {"tool_name": "t", "parameters": parameters}


PLAIN = rule_file("", [ALLOW])
COMMAND = rule_file("c: {type: command}", [ALLOW + ", when: {c: {words: 'echo **'}}"])
FETCH = rule_file(TEXT, [ALLOW], "run: {kind: http, method: GET, url: 'https://a.test/${s}'}")
TELL = rule_file(TEXT, [ALLOW], "run: {kind: message, to: a, text: '${s}'}")
TELL = TELL.replace("[t]", "[t, i]").replace("tools:\n", "tools:\n  i: {run: {kind: inbox}}\n")
COUNTED = rule_file(
    "v: {type: list, items: {type: string}}",
    [ALLOW, "id: limit, then: deny, over: {calls: 9, within: 1h, per: v}"],
)
REQUESTS = {
    "request_id": (PLAIN, lambda n: given() | {"request_id": "r" * n}, 128, "128"),
    "session_id": (PLAIN, lambda n: given() | {"session_id": "s" * n}, 64, "64"),
    "words": (COMMAND, lambda n: given(c="echo" + " a" * (n - 1)), 10_000, "too many words"),
    "parts": (COMMAND, lambda n: given(c="echo;" * n), 1000, "too many commands"),
    "url": (FETCH, lambda n: given(s="x" * (n - len("https://a.test/"))), 64 * KIB, "over 64 KiB"),
    "message": (TELL, lambda n: given(s="x" * n), 64 * KIB, "at most 64 KiB"),
    "values": (COUNTED, lambda n: given(v=list(map(str, range(n)))), 100, "over 100 values"),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_past_a_limit_is_told_so(tmp_path, name):
    rules, make, limit, cause = REQUESTS[name]
    done = check(tmp_path, rules, [make(limit), make(limit + 1)])
    at, past = json_lines(done.stdout) or pytest.fail(done.stderr)
    assert (at["verdict"], past["verdict"] in ("invalid", "deny")) == ("allow", True), (at, past)
    assert cause in past["reason"]


@pytest.fixture(scope="module")
def s(module_stack):
    monitor = Monitor()
    s = module_stack(asking_rules(), {"monitor_listen": monitor.listen}, executors=0)
    s.monitor, s.token = monitor, s.add_user("approver1")
    return s


def test_a_note_a_page_and_a_password_have_their_limits(s):
    api, path = Client(s, s.token), f"/v1/approvals/{ask(s, 'anyone').id}/approve"
    refused, taken = (api.send("POST", path, json.dumps({"note": "x" * n})) for n in (2001, 2000))
    assert (taken.status, refused.status, "2000 bytes" in refused.text) == (200, 403, True)
    assert [api.get(f"/v1/approvals?limit={n}").status for n in (100, 101)] == [200, 400]
    words = "user", "password", "approver1", "--password-stdin"
    taken, refused = (s.run(*words, input="x" * n, check=False) for n in (1024, 1025))
    assert (taken.returncode, refused.returncode != 0, "1024" in refused.stderr) == (0, True, True)


def test_an_audit_query_has_its_limits(s):
    api = Client(s, s.add_user("auditor1", "auditor"))
    queries = "limit=1000", "limit=1001", f"text={'x' * KIB}", f"text={'x' * (KIB + 1)}"
    assert [api.get(f"/v1/audit/events?{query}").status for query in queries] == [200, 400] * 2


def test_a_connection_too_many_is_closed(s):
    (host, port), limit = s.monitor.listen.split(":"), 32

    def is_served():
        with socket.create_connection((host, int(port)), PATIENCE) as connection:
            try:
                connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
                return b" 200 " in connection.recv(99)
            except ConnectionError:
                return False

    with ExitStack() as held:
        for _ in range(limit):
            last = held.enter_context(socket.create_connection((host, int(port)), PATIENCE))
        assert not is_served()
        last.close()
        wait_for(is_served, "room for one more")


def test_an_executor_has_a_limit_on_slots_and_pools(s):
    for setting, cause in [
        ({"executor.jobs": 1025}, "from 1 to 1024"),
        ({"executor.pools": [f"p{n}" for n in range(65)]}, "1 to 64 pools"),
    ]:
        executor = s.start_executor(setting, enrol=False)
        assert (executor.wait(), cause in executor.log()) == (2, True)
