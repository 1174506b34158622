"""Output that a result has no room for is kept, for its agent to read in pieces."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from warden_client import Client, Http, WardenError

from harness import wait_for
from harness.agents import Agent
from harness.mcp_clients import OverHttp, text_of

RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [python, browse, send]}
  other: {auth: topic, tools: [python, browse, send]}
tools:
  python:
    parameters: {code: {type: string}}
    run: {kind: code, language: python, source: '${code}'}
    sandbox: {output: 4KiB, time: 5m, outputs: [big.bin]}
    mask: ['hush-[0-9]+']
  browse:
    parameters: {code: {type: string}}
    run: {kind: code, language: python, source: '${code}'}
    sandbox: {output: 4KiB}
    marks: [untrusted]
  send: {parameters: {text: {type: string, default: ''}}}
rules:
  - {id: free, tool: [python, browse, send], then: allow}
  - {id: tainted, tool: send, marked: untrusted, then: deny}
"""
LINES = "print(*(f'{n} é😀' for n in range(%d)), sep='\\n')"


def lines(count):
    return "".join(f"{n} é😀\n" for n in range(count))


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, {"mcp_wait": "5m", "keep_output": "2h"})
    s.token = s.agent_token("worker")
    s.client, s.agent = Client(Http(s.url, s.token)), Agent(s, s.token)
    return s


def printed(s, count=1000, tool="python", **fields):
    asked = s.ask("worker", tool, {"code": LINES % count}, **fields)
    s.result("worker", asked)
    return asked


def get(agent, request_id, query=""):
    return agent.get(f"/v1/requests/{request_id}/output?{query}")


def rows(s, request_id):
    query = "SELECT start FROM kept_output JOIN requests USING (id) WHERE request_id = %s"
    return len(s.sql(query, request_id))


def test_a_cut_stream_is_read_in_full_and_filtered(s):
    code = LINES % 120_000 + "; import sys; print('hush-42 hu\\x1b[0msh-7 ' * 500, file=sys.stderr)"
    result = s.client.call("python", {"code": code})
    whole, kept = lines(120_000).encode(), result.output["kept"]["stdout"]
    assert result.kept == ["stdout", "stderr"] and kept["size"] == len(whole) > 1 << 20
    assert s.client.read(result.request_id) == whole
    assert s.client.read(result.request_id, "stderr") == b"[masked] " * 1000 + b"\n"
    assert kept["offset"] > 2000 and result.stdout.encode().startswith(whole[: kept["offset"]])
    left = datetime.fromisoformat(kept["until"]) - datetime.now(UTC)
    assert timedelta(hours=1) < left <= timedelta(hours=2)


def test_output_that_fits_is_not_kept(s):
    asked = printed(s, 10)
    assert "kept" not in s.result("worker", asked)["output"] and rows(s, asked) == 0
    assert get(s.agent, asked).status == 404


def test_bytes_and_files_are_kept_exactly(s):
    code = (
        "import sys; data = bytes(range(256)) * 2000\n"
        "sys.stdout.buffer.write(data); open('big.bin', 'wb').write(data)"
    )
    result = s.client.call("python", {"code": code})
    for part in ("stdout_bytes", "file:big.bin"):
        assert s.client.read(result.request_id, part) == bytes(range(256)) * 2000
    secret = s.client.call("python", {"code": code.replace("2000", "2000 + b' hush-42 '")})
    assert secret.output["files"]["big.bin"]["problem"] == "withheld"
    assert "file:big.bin" not in secret.kept
    assert s.client.read(secret.request_id, "stdout_bytes").endswith(b" [masked] ")


def test_only_the_first_16_mib_are_kept(s):
    result = s.client.ask("python", {"code": "print(('a ' * 511 + 'b\\n') * 17000)"})
    kept = result.output["kept"]["stdout"]
    assert (kept["size"], kept["partial"]) == (16 << 20, True)
    last = get(s.agent, result.request_id, f"offset={(16 << 20) - 4}").json
    assert last["text"] == "a b\n" and "next_offset" not in last


def test_pieces_hold_whole_characters_wherever_they_are_asked_for(s):
    asked = printed(s)
    for query, offset, text in [
        ("length=5", 0, "0 é"),
        ("offset=3&length=5", 4, "😀\n"),
        ("offset=4&length=1", 4, "😀"),
    ]:
        piece = get(s.agent, asked, query).json
        assert (piece["offset"], piece["text"]) == (offset, text)
        assert piece["next_offset"] == offset + len(text.encode())
    for query, status, words in [
        ("offset=99999", 400, "past the end"),
        ("offset=-1", 400, "offset"),
        ("length=0", 400, "length"),
        ("part=stdin", 404, 'only "stdout"'),
        ("part=%00%ff", 404, 'only "stdout"'),
    ]:
        reply = get(s.agent, asked, query)
        assert reply.status == status and words in reply.json["error"], query


def test_a_model_reads_on_as_each_answer_tells_it(s):
    client = OverHttp(s.url, s.token)
    said = text_of(client.call("python", {"code": LINES % 10_000}))
    read, pieces = said[: said.index("\n[... ")], 0
    while told := re.search(r"call warden_result with (\{.*\})\.$", said):
        arguments = json.loads(told[1])
        said = text_of(client.call("warden_result", arguments))
        read = read.encode()[: arguments["offset"]].decode() + said.rpartition("\n[bytes ")[0]
        pieces += 1
    assert (read, pieces) == (lines(10_000), 4) and said.endswith("That is the end.")
    wrong = client.call("warden_result", arguments | {"part": "nothing"})
    assert wrong["isError"] and '"stdout"' in text_of(wrong)


def test_only_the_agent_that_asked_can_read_it(s):
    asked = printed(s, session_id="one")
    tied = {
        n: s.run("agent", "token", "worker", "--session", n).stdout.strip() for n in ("one", "two")
    }
    readers = [
        (s.token, 200),
        (tied["one"], 200),
        (tied["two"], 404),
        (s.agent_token("other"), 404),
        (s.add_user("admin1", "admin"), 401),
    ]
    for token, status in readers:
        assert get(Agent(s, token), asked).status == status
    for token, status in readers[:4]:
        said = OverHttp(s.url, token).call("warden_result", {"request_id": asked, "part": "stdout"})
        assert ("999 é" in text_of(said)) == (status == 200)


def test_reading_an_untrusted_piece_labels_it_and_marks_the_reader(s):
    def sends(session):
        return s.client.ask("send", session_id=session).status

    asked = printed(s, tool="browse", session_id="first")
    assert get(s.agent, asked).json["marks"] == ["untrusted"]
    s.run("agent", "unmark", "worker")
    assert sends("second") == "allowed"
    client = OverHttp(s.url, s.token, path="/mcp?session=second")
    said = text_of(client.call("warden_result", {"request_id": asked, "part": "stdout"}))
    assert f'">\n{lines(1000)}</untrusted-data id="' in said
    assert sends("second") == "denied"


def test_erasure_takes_it_along(s):
    erased, spared = printed(s), printed(s)
    s.run("audit", "erase", erased, settings={"signing_key": s.key("warden")[0]})
    assert (rows(s, erased), rows(s, spared)) == (0, 1)
    assert (get(s.agent, erased).status, get(s.agent, spared).status) == (410, 200)


def test_when_its_time_is_up_it_cannot_be_read_and_is_deleted(s):
    old, young = printed(s), printed(s)
    s.sql(
        "UPDATE kept_output SET until = now()"
        " WHERE id = (SELECT id FROM requests WHERE request_id = %s)",
        old,
    )
    with pytest.raises(WardenError, match="kept only until"):
        s.client.read(old)
    second = s.start_warden()  # which cleans up as it starts
    wait_for(lambda: rows(s, old) == 0)
    second.stop()
    assert s.client.read(young) == lines(1000).encode()


def test_it_takes_half_of_the_quota_at_most_and_ends_with_the_retention(stack):
    s = stack(RULES, {"agent_quota": "1MiB", "retention": "30m"})

    def kept(agent):
        result = s.result(agent, s.ask(agent, "python", {"code": "print('a ' * 200_000)"}))
        assert result["status"] == "succeeded"
        return result["output"]["kept"]["stdout"]

    until = datetime.fromisoformat(kept("worker")["until"])
    assert until <= datetime.now(UTC) + timedelta(minutes=30)
    assert "agent_quota" in kept("worker")["problem"] and "size" in kept("other")
    assert s.sql("SELECT sum(length(bytes)) FROM kept_output") == [{"sum": 2 * 400_001}]
    large = s.ask("worker", "send", {"text": "a" * 200_000})
    assert s.result("worker", large)["status"] == "allowed"
