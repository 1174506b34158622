"""A request's traceparent is kept in the trail and the logs, and passed on by `http` tools."""

import json
import secrets

import pytest
from warden_client import Client, Http
from warden_client.kafka import Kafka

from harness import json_lines, wait_for
from harness.agents import Agent, request
from harness.mcp_clients import OverHttp, OverStdio
from harness.programs import PATIENCE
from harness.sites import Site


@pytest.fixture(scope="module")
def s(module_stack):
    with Site() as site, Site(address="127.0.0.2") as other:
        site.routes["/away"] = lambda handler: handler.answer(b"", 302, Location=other.url)
        get = {"kind": "http", "method": "GET", "url": site.url}
        tools = {
            "get": {"run": get},
            "own": {"run": get | {"headers": {"Traceparent": "fixed"}}},
            "away": {
                "run": get | {"url": site.url + "/away", "follow_redirects": True},
                "sandbox": {"network": [other.at]},
            },
            "pay": {"run": get | {"method": "POST", "form": {"note": {"a": "é\nb: 1"}, "n": 2}}},
            "never": {},
            "find": {"parameters": {"page": {"type": "integer", "optional": True}}, "run": {**get}},
        }
        rules = [
            {"id": "free", "tool": ["get", "own", "away"], "then": "allow"},
            {"id": "people", "tool": ["pay", "find"], "then": "ask"},
        ]
        agents = {"worker": {"auth": "topic", "tools": list(tools)}}
        s = module_stack(
            {"version": 1, "agents": agents, "tools": tools, "rules": rules},
            {"log_format": "json", "log_level": "info", "mcp_wait": "5m"},
        )
        s.site, s.other, s.token = site, other, s.agent_token("worker")
        yield s


def new_trace(flags="01"):
    return f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-{flags}"


def over_http(s, trace, tool="get"):
    body, path = json.dumps(request(tool)), f"/v1/requests?wait={int(PATIENCE)}"
    return Agent(s, s.token).send("POST", path, body, {"traceparent": trace}).json


def over_kafka(s, trace, tool="get", final=True):
    asked = request(tool)
    s.publish("requests.worker", asked, headers={"traceparent": trace})
    return s.result("worker", asked["request_id"], final)


def in_mcp_meta(s, trace):
    with OverStdio(s.url, s.token) as client:
        client.ask(client.calling("get", {}, {"traceparent": trace}))


def in_mcp_header(s, trace):
    client = OverHttp(s.url, s.token)
    client.read(client.send(client.calling("get", {}), {"traceparent": trace}))


def from_python(s, trace):
    Client(Http(s.url, s.token)).call("get", traceparent=trace)


def from_python_on_kafka(s, trace):
    with Client(Kafka("worker", s.kafka.address, topic_prefix=s.prefix)) as client:
        client.call("get", traceparent=trace)


def logged(process, trace):
    return [line for line in json_lines(process.log()) if line.get("traceparent") == trace]


def passed_on(site):
    return site.requests[-1].headers.get_all("traceparent")


@pytest.mark.parametrize(
    "ask", [over_kafka, over_http, in_mcp_meta, in_mcp_header, from_python, from_python_on_kafka]
)
def test_it_is_in_the_trail_the_logs_and_the_tool_s_request(s, ask):
    ask(s, trace := new_trace())
    assert passed_on(s.site) == [trace]
    [event] = json_lines(s.run("audit", "list", "--json", "--text", trace[3:35]).stdout)
    assert (event["kind"], event["payload"]["traceparent"]) == ("request.received", trace)
    for process in (s.wardens[0], s.executors[0]):
        line, *_ = wait_for(lambda p=process: logged(p, trace))
        assert (line["id"], line["trace_id"]) == (event["id"], trace[3:35])


def test_it_outlasts_a_wait_for_people_and_goes_with_an_erasure(s):
    approver = {"token": s.add_user("approver1")}
    asked = over_kafka(s, trace := new_trace(), "pay", final=False)["request_id"]
    [row] = s.sql("SELECT id FROM requests WHERE traceparent = %s", trace)
    shown = s.run("approvals", "show", row["id"], settings=approver).stdout
    assert '"note[a]":"é\\nb: 1"\n' in shown and '"n":"2"' in shown
    s.run("approvals", "approve", row["id"], settings=approver)
    assert s.result("worker", asked)["status"] == "succeeded" and passed_on(s.site) == [trace]
    s.run("audit", "erase", asked, settings={"signing_key": s.key("warden")[0]})
    assert s.sql("SELECT id FROM requests WHERE traceparent = %s", trace) == []


def test_a_changed_request_keeps_it(s):
    approver = {"token": s.add_user("approver2")}
    asked = over_kafka(s, trace := new_trace(), "find", final=False)["request_id"]
    [row] = s.sql("SELECT id FROM requests WHERE traceparent = %s", trace)
    s.run("approvals", "approve", row["id"], "--set", "page=2", settings=approver)
    changed = s.result("worker", asked)["changed_to"]["request_id"]
    assert s.result("worker", changed)["status"] == "succeeded" and passed_on(s.site) == [trace]
    assert len(json_lines(s.run("audit", "list", "--json", "--text", trace).stdout)) == 2


def test_a_denial_is_logged_if_its_trace_is_sampled(s):
    quiet, sampled = new_trace("00"), new_trace()
    assert [over_http(s, each, "never")["status"] for each in (quiet, sampled)] == ["denied"] * 2
    [line] = wait_for(lambda: logged(s.wardens[0], sampled))
    assert "denied" in line["message"] and not logged(s.wardens[0], quiet)


def test_one_that_is_not_valid_is_ignored(s):
    good = new_trace()
    for bad in [
        good.upper(),
        good[:-1],
        good + "-more",
        good + "\r\nX-Evil: 1",
        "ff" + good[2:],
        good[:3] + "0" * 32 + good[35:],
        good[:36] + "0" * 16 + good[52:],
    ]:
        assert over_kafka(s, bad)["status"] == "succeeded" and passed_on(s.site) is None, bad
    over_kafka(s, "cc" + good[2:-2] + "09-later")
    assert passed_on(s.site) == [good]


def test_it_replaces_no_header_of_the_tool_and_follows_no_redirect_to_another_site(s):
    over_http(s, trace := new_trace(), "own")
    assert passed_on(s.site) == ["fixed"]
    over_http(s, trace, "away")
    assert (passed_on(s.site), passed_on(s.other)) == ([trace], None)
