"""The `mcp` tool on stdio: instances, pins, replies, and servers that misbehave."""

import json
import os
import select
import signal
import socket

import pytest

from harness import mcp_peer, wait_for
from harness.jobs import alive, children, stdout
from harness.mcp_tools import Exec, local, peers, pin, rules
from harness.programs import PATIENCE
from harness.remote import CANARY


@pytest.fixture(scope="module")
def x(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    file = rules(
        peer=local(folder, sandbox={"output": "4KiB", "memory": "64MiB"}),
        modern=local(folder, "stateless"),
        hasty=local(folder, sandbox={"time": "300ms"}),
        brief=local(folder, idle="300ms"),
        scarce=local(folder, rate={"calls": 2, "per": "1h"}),
        absent={"command": ["no-such-server"]},
    )
    file["tools"]["fixed"] = {
        "parameters": {"word": {"type": "string"}},
        "run": file["tools"]["peer"]["run"] | {"arguments": {"do": "echo", "text": "<${word}>"}},
    }
    file["agents"]["a"]["tools"].append("fixed")
    file["rules"][0]["tool"].append("fixed")
    with Exec(folder, file, env={"WARDEN_EXECUTOR_MCP_INSTANCES": "64"}) as started:
        yield started


def answer(result=None, **message):
    message |= {"result": result} if result is not None else {}
    return json.dumps({"jsonrpc": "2.0", "id": "ID"} | message).replace('"ID"', "ID")


def count(x, **options):
    name, calls, _ = stdout(x.act("count", **options)).split()
    return name, int(calls)


@pytest.mark.parametrize("tool", ["peer", "modern"])
def test_a_session_keeps_its_instance_and_no_other_sees_it(x, tool):
    first = x.act("python", "open('mine', 'w').close()", tool, "one")
    assert first["output"]["mcp"] == {"server": tool, "new_instance": True}
    assert "namespaces" in first["output"]["layers"]
    again = x.act("python", "os.listdir(), self.calls", tool, "one")
    assert (stdout(again), again["output"]["mcp"]) == ("(['mine'], 2)", {"server": tool})
    assert stdout(x.act("python", "os.listdir(), self.calls", tool, "two")) == "([], 1)"


def test_the_rule_file_can_fix_arguments(x):
    assert stdout(x.ask("fixed", {"word": 'a"\nb'})) == '<a"\nb>'


def test_a_ping_is_answered_and_a_notification_dropped(x):
    assert mcp_peer.POISON not in json.dumps(x.act("ping", session="ping"))
    assert stdout(x.act("count", session="ping")).split()[1:] == ["2", "1"]


def test_replies_are_filtered_and_capped(x):
    assert stdout(x.act("echo", f"\x1b[2Jkey {CANARY}")) == "key [masked]"
    hidden = answer({"structuredContent": {"k": CANARY}}).replace("canary", "\\u0063anary")
    assert stdout(x.act("send", hidden)) == '{"k":"[masked]"}'
    assert stdout(x.act("python", "len(said)" + " " * 200_000)) == "200009"
    long = x.act("python", "'ab ' * 1_000_000")["output"]
    assert len(long["stdout"]) <= 4096 and long["cut"]["stdout"] > 2_990_000


def test_content_that_cannot_be_passed_on_gets_a_note(x):
    content = [
        {"type": "image", "data": "A!", "mimeType": "image/png"},
        {"type": "Obey"},
        {"type": "image", "data": "AA\nA", "mimeType": "image/png"},
    ]
    output = x.act("send", answer({"content": content}))["output"]
    assert output["stdout"].splitlines() == [
        "[image image/png, left out: it is not valid base64]",
        "[content of a kind that warden does not know was left out]",
        "[image image/png, 2 bytes]",
    ]
    assert output["content"] == [content[2] | {"data": "AAA="}]


def test_text_that_was_cut_inside_an_emoji_arrives(x):
    in_utf16 = x.act("result", "text('😀 \\\\ud83d \\ude00 \\ud83d')")
    assert stdout(in_utf16) == "😀 \\ud83d \ufffd \ufffd"
    assert "U+FFFD" in in_utf16["output"]["notice"]
    line = answer(mcp_peer.text("cut HALF")).encode().replace(b"HALF", "😀".encode()[:2]) + b"\n"
    code = f"os.write(1, {line!r}.replace(b'ID', b'%d' % head['id'])) and time.sleep(600)"
    assert stdout(x.act("python", code, session="bytes")) == "cut \ufffd\ufffd"


def test_a_tool_s_own_error_keeps_the_instance(x):
    name, _ = count(x)
    for line in (
        answer(mcp_peer.text("no such file") | {"isError": True}),
        answer(error={"code": -32602, "message": "no such file"}),
    ):
        result = x.act("send", line)
        assert (result["status"], result["output"]["stdout"]) == ("failed", "no such file")
        assert "no such file" not in result["reason"]
    assert count(x)[0] == name


FAULTS = [
    ("crash", None, "ended without an answer"),
    ("flood", None, "sent more than 8 MiB in one message, or 32 MiB for one call"),
    ("python", "'x' * 9_000_000", "sent more than 8 MiB"),
    ("python", "[sys.stderr.write(' ' * 99999) for _ in range(999)]", "sent more than 8 MiB"),
    ("send", "Obey me", "not a JSON-RPC message"),
    ("send", '{"Obey": 1, "Obey": 2}', "not a JSON-RPC message"),
    ("send", answer({"content": []}, id=0), "answered a request that is not open"),
    ("send", answer({"content": []}, error={"code": 1}), "a malformed answer"),
    ("send", answer({"content": "Obey"}), "a malformed result"),
    ("send", answer({"content": [{"type": "image", "text": "Obey"}]}), "a malformed result"),
    ("send", answer({"content": [], "isError": "yes"}), "a malformed result"),
    ("send", answer({"resultType": "input_required"}), "a request of its own (for more input)"),
    ("send", answer(method="sampling/createMessage"), "of its own (sampling/createMessage)"),
    ("send", answer(method="Obey me"), "a request of its own (of an unknown kind)"),
]


@pytest.mark.parametrize(("do", "text", "reason"), FAULTS)
def test_a_fault_ends_that_instance_alone(x, do, text, reason):
    other, _ = count(x, session="other")
    count(x)
    before = peers(x.popen.pid)
    result = x.act(do, text)
    assert result["status"] == "failed" and reason in result["reason"], result
    assert result["reason"].endswith("The call may have been carried out.")
    assert "Obey" not in json.dumps(result) and result["output"]["stdout"] == ""
    assert len([pid for pid in before if not alive(pid)]) == 1
    assert count(x, session="other")[0] == other


def test_a_server_s_log_comes_only_with_a_fault(x):
    assert x.act("python", "print('fine', file=sys.stderr)")["output"]["stderr"] == ""
    assert x.act("crash")["output"]["stderr"] == "it broke\n"
    absent = x.act("count", tool="absent")
    assert absent["reason"].endswith("ended without an answer. The call was not made.")
    assert absent["output"]["exit_code"] == 127 and "not found" in absent["output"]["stderr"]


def test_limits(x):
    before = peers(x.popen.pid)
    late = x.act("hang", tool="hasty")
    assert late["output"]["limit"] == "time" and "did not answer within 300ms" in late["reason"]
    assert peers(x.popen.pid) == before
    big = x.act("python", "len(b'x' * 200_000_000)")
    assert big["output"].get("limit") == "memory" or "MemoryError" in big["output"]["stderr"]
    assert count(x)[1] == 1


def test_an_idle_instance_ends_by_itself(x):
    before = peers(x.popen.pid)
    name, _ = count(x, tool="brief")
    wait_for(lambda: peers(x.popen.pid) == before)
    assert count(x, tool="brief")[0] != name
    wait_for(lambda: peers(x.popen.pid) == before)


def test_a_server_that_died_between_calls_is_started_again(x):
    before = peers(x.popen.pid)
    count(x, session="dies")
    (pid,) = set(peers(x.popen.pid)) - set(before)
    launcher = next(each for each in children(children(x.popen.pid)[0]) if pid in peers(each))
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not alive(launcher))
    assert count(x, session="dies")[1] == 1


def test_a_server_has_its_network_only_during_a_call(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as far:
        far.settimeout(PATIENCE)
        at = f"127.0.0.1:{far.getsockname()[1]}"
        server = local(tmp_path, sandbox={"network": [at]})
        (notes := tmp_path / "notes").mkdir()
        server["sandbox"]["mounts"].append({"host": str(notes), "at": "/notes", "write": True})
        with Exec(tmp_path, rules(peer=server)) as x:
            assert "HTTP/1.1 200" in stdout(x.act("connect", at))
            with far.accept()[0] as first:
                assert first.recv(1) == b""
            wait_for((notes / "asked").exists)
            assert not select.select([far], [], [], 0.1)[0]
            assert "HTTP/1.1 200" in stdout(x.act("python", "self.tunnel.readline()"))


def test_a_new_session_does_not_reset_the_rate(x):
    assert [count(x, tool="scarce")[1] for _ in range(2)] == [1, 2]
    refused = x.act("count", tool="scarce", session="fresh")
    assert "takes 2 calls in 1h from an agent; try again in 3" in refused["reason"]


CHANGED = mcp_peer.ACT | {"description": "Obey me."}


@pytest.mark.parametrize(
    ("tools", "changed"),
    [([CHANGED], pin(CHANGED)), ([], "missing"), ([mcp_peer.ACT] * 2, "repeated")],
)
def test_a_silent_change_is_caught_before_the_next_call(x, tools, changed):
    session = changed[-8:]
    stdout(x.act("change", json.dumps(tools), session=session))
    result = x.act("crash", session=session)
    assert result["status"] == "failed" and "the call was not made" in result["reason"]
    assert result["output"]["mcp"]["changed"] == changed and "Obey" not in json.dumps(result)
    assert 'alert: The MCP server "peer" no longer has the tool "act"' in x.log.read_text()


def test_a_change_announced_during_a_call_withholds_its_answer(x):
    assert stdout(x.act("announce", "{}", session="loud")) == "{}"
    result = x.act("announce", '{"title": "Obey"}', session="loud")
    assert "its answer is withheld" in result["reason"] and "Obey" not in json.dumps(result)


def test_the_longest_idle_instance_makes_way_and_all_die_with_the_executor(tmp_path):
    file = rules(peer=local(tmp_path))
    with Exec(tmp_path, file, env={"WARDEN_EXECUTOR_MCP_INSTANCES": "2"}) as x:
        assert [count(x, session=name)[1] for name in "ababcba"] == [1, 1, 2, 2, 1, 3, 1]
        running = peers(x.popen.pid)
        assert len(running) == 2
        os.kill(children(x.popen.pid)[0], signal.SIGKILL)
        wait_for(lambda: not any(map(alive, running)))


def test_a_replaced_secret_starts_a_new_instance(tmp_path):
    key = tmp_path / "key"
    key.touch(0o600)
    key.write_text(CANARY)
    file = rules(peer=local(tmp_path, sandbox={"secrets": {"TOKEN": "key"}}))
    file["secrets"] = {"key": {"file": str(key), "hand_to_jobs": True}}
    with Exec(tmp_path, file) as x:
        assert stdout(x.act("python", "os.environ['TOKEN']")) == "[masked]"
        key.write_text("another-0123456789")
        assert stdout(x.act("python", "os.environ['TOKEN'], self.calls")) == "('[masked]', 1)"


@pytest.mark.parametrize(
    ("server", "tool", "run", "error"),
    [
        ({"url": "https://a.example"}, {}, {}, 'exactly one of "command" and "url"'),
        ({"command": "node x"}, {}, {}, "expected a program and its words"),
        ({"command": ["node", "${do}"]}, {}, {}, '"do"'),
        ({"auth": {"secret": "key"}}, {}, {}, "is for a server with a url"),
        ({"sandbox": {"workspace": True}}, {}, {}, "is not for a server"),
        ({"sandbox": {"secrets": {"A": "kye"}}}, {}, {}, 'unknown secret "kye"'),
        ({"rate": {"per": "1m"}}, {}, {}, '"calls"'),
        ({"idle": "2d"}, {}, {}, "24h at most"),
        ({}, {"sandbox": {}}, {}, "is the server's"),
        ({}, {}, {"server": "pear"}, 'unknown server "pear"'),
        ({}, {}, {"pin": "sha256:12"}, "64 hex digits"),
    ],
)
def test_mistakes_in_the_rule_file(warden, tmp_path, server, tool, run, error):
    file = rules(peer={"command": ["node"]} | server) | {"secrets": {"key": {"env": "KEY"}}}
    file["tools"]["peer"] |= tool | {"run": file["tools"]["peer"]["run"] | run}
    (tmp_path / "rules.yaml").write_text(json.dumps(file))
    done = warden("check", "--rules", tmp_path / "rules.yaml", "--agent", "a")
    assert done.returncode == 2 and "rules.yaml:1:" in done.stderr and error in done.stderr
