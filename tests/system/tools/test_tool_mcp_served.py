"""The `mcp` tool behind a warden: several executors, approvers, stop orders and alerts."""

import json

import pytest
from playwright.sync_api import expect

from harness import wait_for
from harness.jobs import stdout
from harness.mcp_clients import OverHttp
from harness.mcp_tools import Exec, local, peers, pin, rules
from harness.web import PASSWORD, button, open_as


@pytest.fixture(scope="module")
def s(module_stack, tmp_path_factory):
    file = rules(peer=local(tmp_path_factory.mktemp("mcp"), sandbox={"time": "5m"}))
    file["rules"].append(
        {"id": "gate", "tool": "peer", "when": {"do": {"is": "echo"}}, "then": "ask"}
    )
    return module_stack(json.dumps(file), {"lease": "3s"}, executors=2)


def act(s, do, session, agent="a", **more):
    return s.ask(agent, "peer", {"do": do} | more, session_id=session)


def row(s, request_id):
    return wait_for(lambda: s.sql("SELECT * FROM requests WHERE request_id = %s", request_id))[0]


def counts(s, sessions, agent="a"):
    asked = [act(s, "count", session, agent) for session in sessions]
    return [stdout(s.result(agent, each)).split()[:2] for each in asked]


def test_a_session_s_calls_find_its_instance_among_two_executors(s):
    def both_work():
        counts(s, [f"warm{n}" for n in range(8)])
        return all(peers(executor.pid) for executor in s.executors)

    wait_for(both_work)
    for session in ("one", "two", "three"):
        seen = counts(s, [session] * 6)
        assert len({name for name, _ in seen}) == 1
        assert sorted(int(calls) for _, calls in seen) == [1, 2, 3, 4, 5, 6]
    assert counts(s, ["one"], "b")[0][1] == "1"


def test_the_approver_sees_the_server_the_tool_and_the_arguments(s, page):
    s.add_user("approver1", password=PASSWORD)
    asked = act(s, "echo", "one", text="hello")
    s.result("a", asked, final=False)
    open_as(s, page, "approver1", f"/requests/{row(s, asked)['id']}")
    for words in ("MCP server", "mcp_peer.py", '"text": "hello"', "sha256:", "600 calls in 1m"):
        expect(page.locator("#action")).to_contain_text(words)
    expect(page.locator("#sandbox")).to_contain_text("/peer, read-only")
    button(page, "Approve").click()
    assert stdout(s.result("a", asked)) == "hello"


def test_an_mcp_client_reaches_the_server_and_reads_none_of_its_descriptions(s):
    client = OverHttp(s.url, s.agent_token("a"))
    listed = json.dumps(client.ask(client.message("tools/list")))
    called = json.dumps(client.call("peer", {"do": "python", "text": "6 * 7000"}))
    assert '"peer"' in listed and "42000" in called
    assert "as it is told" not in listed + called and "IMPORTANT" not in listed + called


def test_one_warden_is_another_s_remote_server(s, tmp_path):
    token = s.agent_token("a")
    client = OverHttp(s.url, token)
    listed = client.ask(client.message("tools/list"))["result"]["tools"][0]
    file = rules(peer={"url": s.url + "/mcp", "auth": {"secret": "key"}})
    file["tools"]["peer"]["run"] |= {"tool": "peer", "pin": pin(listed)}
    with Exec(tmp_path, file, env={"KEY": token}) as x:
        assert stdout(x.act("python", "6 * 7")) == "42"
        broken = x.act("crash")
        assert broken["status"] == "failed" and "it broke" in broken["output"]["stdout"]


def test_a_changed_definition_raises_an_alert(s):
    stdout(s.result("a", act(s, "change", "rug", text="[]")))
    assert s.read("alerts") == []
    asked = act(s, "count", "rug")
    assert s.result("a", asked)["status"] == "failed"
    (alert,) = wait_for(lambda: s.read("alerts"))
    assert (alert["kind"], alert["agent"], alert["id"]) == ("pin", "a", row(s, asked)["id"])
    assert '"peer" no longer has the tool "act"' in alert["reason"]


def test_a_server_that_hangs_holds_up_nobody_and_ends_at_a_stop_order(s):
    def running():
        return {pid for executor in s.executors for pid in peers(executor.pid)}

    before = running()
    asked = act(s, "hang", "stuck", "b")
    (pid,) = wait_for(lambda: running() - before)
    backlog = [act(s, "count", "stuck", "b") for _ in range(9)]  # more than there are slots

    def waiting():
        return [each for each in backlog if row(s, each)["status"] != "failed"]

    (patient,) = wait_for(lambda: len(left := waiting()) <= 1 and left)
    for each in set(backlog) - {patient}:
        assert "not started: the MCP server is still busy" in s.result("b", each)["reason"]
    assert len(counts(s, ["one", "two", "three"])) == 3
    assert len(counts(s, ["stuck"])) == 1
    s.run("agent", "freeze", "b")
    result = s.result("b", asked)
    assert result["status"] == "failed" and "was stopped" in result["reason"]
    assert pid not in running()
