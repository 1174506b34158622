"""The `http` tool: the request that arrives, where it may go, and what the agent is told."""

import base64
import json
import os
import signal
from functools import partial
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from harness import wait_for
from harness.jobs import children
from harness.programs import PATIENCE
from harness.remote import CANARY, Tool
from harness.sites import Site, certify

TEXT = {"type": "string"}
MAYBE = {"type": "string", "optional": True}
AWKWARD = "a b&c=d?e#f%2F..;+\"'é😀${x}"


@pytest.fixture
def site(authority):
    with Site(authority[1]) as site:
        yield site


@pytest.fixture
def other(authority):
    with Site(authority[1], "127.0.0.2") as site:
        yield site


@pytest.fixture
def tool(tmp_path, site, authority):
    def make(path="/", parameters=None, sandbox=None, secret=None, **run):
        run = {"kind": "http", "method": "POST", "url": site.url + path} | run
        run = {"auth": {"secret": "key"}, "ca": str(authority[0])} | run
        return Tool(tmp_path, {k: v for k, v in run.items() if v}, parameters, sandbox, secret)

    return make


def answer(handler, body=b"", status=200, **headers):
    handler.body = b"".join(handler.pieces())
    handler.answer(body, status, **headers)


def redirect(to, status=307):
    return partial(answer, body=b"moved", status=status, Location=to)


def hang(handler):
    handler.rfile.read()


def test_a_form_has_each_value_in_its_own_field(tool, site):
    parameters = {"s": TEXT, "tags": {"type": "list", "items": TEXT}, "maybe": MAYBE}
    form = {
        "a key": "${s}",
        "scope": "${tags}",
        "expand[]": "${tags}",
        "items": [{"price": "<${s}>", "n": 2, "codes": "${tags}"}],
        "metadata": {"absent": "${maybe}"},
        "capture": False,
        "cleared": None,
    }
    sent = tool("/", parameters, form=form)({"s": AWKWARD + "\r\n", "tags": ["x&y=1", "z"]})
    assert sent["status"] == "succeeded"
    [request] = site.requests
    assert request.headers.get_all("Content-Type") == ["application/x-www-form-urlencoded"]
    assert parse_qsl(request.body.decode("ascii"), keep_blank_values=True) == [
        ("a key", AWKWARD + "\r\n"),
        *[("scope", "x&y=1"), ("scope", "z"), ("expand[]", "x&y=1"), ("expand[]", "z")],
        *[("items[0][price]", f"<{AWKWARD}\r\n>"), ("items[0][n]", "2")],
        *[("items[0][codes][0]", "x&y=1"), ("items[0][codes][1]", "z")],
        *[("capture", "false"), ("cleared", "")],
    ]


def test_a_form_that_cannot_be_sent_names_the_cause(tool, site):
    assert "remove either" in tool(form={"a": 1}, body={"a": 1}).load_error()
    assert "a map of fields" in tool(form=[1]).load_error()
    assert "cannot have a body" in tool(form={"a": 1}, method="GET").load_error()
    assert "must be an object" in tool("/", {"s": TEXT}, form="${s}")({"s": "a=1"})["reason"]
    assert "[ or ]" in tool(form={"a": {"b][c": 1}})()["reason"]
    assert site.requests == []
    assert tool("/", {"maybe": MAYBE}, form={"a": "${maybe}"})()["status"] == "succeeded"
    assert [request.body for request in site.requests] == [b""]


def test_an_agent_s_key_cannot_name_another_field_of_a_form(tool, site):
    parameters = {"m": {"type": "object", "others": TEXT}}
    for form, sent in [("${m}", [("a&b", "=")]), ({"meta": "${m}"}, [("meta[a&b]", "=")])]:
        send = tool("/", parameters, form=form)
        for key in ("to[account]", "a]", ""):
            assert "[ or ]" in send({"m": {key: "x"}})["reason"]
        assert send({"m": {"a&b": "="}})["status"] == "succeeded"
        assert parse_qsl(site.requests.pop().body.decode()) == sent and not site.requests


def test_each_parameter_is_encoded_for_its_place(tool, site):
    parameters = {
        "s": TEXT,
        "n": {"type": "number"},
        "yes": {"type": "boolean"},
        "tags": {"type": "list", "items": TEXT},
        "maybe": MAYBE,
    }
    members = {name: f"${{{name}}}" for name in parameters}
    result = tool(
        "/items/${s}/x?first=${s}",
        parameters,
        query=members | {"a key": "<${n}>"},
        headers={"X-Note": "${s}", "X-Maybe": "${maybe}", "X-Empty": ""},
        body=members | {"fixed": [1, "1", True, None, "${maybe}", {"text": "${n} of ${s}"}]},
    )({"s": AWKWARD, "n": 2.5, "yes": True, "tags": ["x&y", "z"]})
    assert (result["status"], result["output"]["http_status"]) == ("succeeded", 200)
    assert result["output"]["stdout"] == "hello"

    [request] = site.requests
    url = urlsplit(request.path)
    assert [unquote(segment) for segment in url.path.split("/")] == ["", "items", AWKWARD, "x"]
    assert parse_qsl(url.query) == [
        *[("first", AWKWARD), ("s", AWKWARD), ("n", "2.5"), ("yes", "true")],
        *[("tags", "x&y"), ("tags", "z"), ("a key", "<2.5>")],
    ]
    assert request.headers["X-Note"].encode("latin-1").decode() == AWKWARD
    assert "X-Maybe" not in request.headers and request.headers["X-Empty"] == ""
    assert request.headers["Content-Type"] == "application/json"
    fixed = [1, "1", True, None, {"text": f"2.5 of {AWKWARD}"}]
    expected = {"s": AWKWARD, "n": 2.5, "yes": True, "tags": ["x&y", "z"], "fixed": fixed}
    assert json.dumps(json.loads(request.body)) == json.dumps(expected)


def test_a_value_that_cannot_stay_in_its_place_is_invalid(tool, site):
    parameters = {name: TEXT | {"default": "GET"} for name in ("id", "note", "method")}
    t = tool("/items/${id}", parameters, headers={"X-Note": "${note}"}, method="${method}")
    bad = [{"id": value} for value in ("", ".", "..", "..;x", "a/b", "../admin", "a\\b", "a\nb")]
    bad += [{"note": value} for value in ("a\r\nHost: b", "a\nb", "a\0b")]
    bad += [{"method": value} for value in ("CONNECT", "GET /admin", "GET HEAD", "")]
    assert [t(values)["status"] for values in bad] == ["invalid"] * len(bad)
    assert not site.greetings
    methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
    assert {t({"method": method})["status"] for method in methods} == {"succeeded"}
    assert [request.command for request in site.requests] == methods


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"url": "https://${s}.example.org/"}, "could choose the server"),
        ({"url": "https://example.org${s}"}, "could choose the server"),
        ({"url": "https://${session}/"}, "could choose the server"),
        ({"url": "${s}"}, "one parameter of type url"),
        ({"url": "${u}/x"}, "one parameter of type url"),
        ({"url": "${u}"}, "the server is not fixed"),
        ({"url": "https://${region}.example.org/"}, "the server is not fixed"),
        ({"url": "file:///etc/passwd"}, "https://"),
        ({"url": "https://user:password@example.org/"}, "user info"),
        ({"url": "https://example.org/#${s}"}, "fragment"),
        ({"url": "https://example.org/%${s}"}, "finish an escape"),
        ({"url": "https://example.org/${maybe}"}, "may be absent"),
        ({"method": "post"}, "one of GET"),
        ({"method": "GET", "body": {"a": 1}}, "cannot have a body"),
        ({"body": '{"a": "${s}"}'}, "expected a map"),
        ({"body": {"${s}": 1}}, "a key is fixed"),
        ({"headers": {"host": "${s}"}}, "not a tool's to set"),
        ({"headers": {"Authorization": "Bearer x"}}, "belongs in auth"),
        ({"sandbox": {"memory": "1GiB"}}, "starts no program"),
    ],
)
def test_a_dangerous_tool_does_not_load(tool, change, cause):
    region = TEXT | {"one_of": ["eu", "us"]}
    parameters = {"s": TEXT, "u": {"type": "url"}, "maybe": MAYBE, "region": region}
    assert cause in tool(parameters=parameters, **change).load_error()


def test_a_body_may_have_keys_that_the_rule_file_has_too(tool, site):
    body = {"auth": {"secret": "x"}, "secrets": {"a": "b"}}
    assert tool(body=body, query={"auth": "x"}, headers={"auth": "x"})()["status"] == "succeeded"
    assert json.loads(site.requests[0].body) == body
    assert '"kye"' in tool(auth={"secret": "kye"}).load_error()


def test_the_idempotency_key_is_the_request_id_of_one_agent(tool, site):
    for agent in "aab":
        tool()(agent=agent, request_id="r-17")
    assert [r.headers["Idempotency-Key"] for r in site.requests] == ["a:r-17", "a:r-17", "b:r-17"]


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        ({}, "Authorization", f"Bearer {CANARY}"),
        ({"header": "X-Api-Key"}, "X-Api-Key", CANARY),
        (
            {"user": "u"},
            "Authorization",
            "Basic " + base64.b64encode(f"u:{CANARY}".encode()).decode(),
        ),
    ],
)
def test_the_credential_is_sent_and_never_comes_back(tool, site, auth, header, value):
    site.routes["/"] = lambda h: answer(h, h.headers[header].encode(), 302, Location=f"/{CANARY}")
    result = tool(auth={"secret": "key"} | auth)()
    assert site.requests[0].headers[header] == value
    assert "[masked]" in result["output"]["stdout"] and "/[masked]" in result["reason"]
    assert value[-20:] not in json.dumps(result)


def test_nothing_is_sent_to_a_server_that_is_not_verified_or_not_the_secret_s(tool, site, tmp_path):
    stranger, _ = certify(tmp_path, "stranger")
    for options, cause in [
        ({"ca": None}, "certificate"),
        ({"ca": str(stranger)}, "certificate"),
        ({"secret": {"hosts": ["api.example.org"]}}, "may not be sent"),
    ]:
        result = tool(**options)()
        assert result["reason"].startswith("The request was not sent") and cause in result["reason"]
    assert not site.requests


def test_a_name_is_dialled_only_at_granted_addresses_and_through_no_proxy(tool, site, other):
    url = f"https://localhost:{site.port}/"
    assert "has to be granted as an address" in tool(url=url)()["reason"]
    assert not site.greetings
    proxies = dict.fromkeys(["https_proxy", "ALL_PROXY"], f"http://{other.at}") | {"no_proxy": ""}
    assert tool(url=url, sandbox={"network": [site.at]})(env=proxies)["status"] == "succeeded"
    assert site.requests[0].headers["Host"] == f"localhost:{site.port}" and not other.greetings


def test_a_url_that_the_agent_gives_has_to_be_granted(tool, site, other):
    t = tool(url="${u}", parameters={"u": {"type": "url"}}, sandbox={"network": [site.at]})
    assert t({"u": f"{site.url}/a/../b?q=é#part"})["status"] == "succeeded"
    assert site.requests[0].path == "/b?q=%C3%A9"
    assert "not in this tool's network grant" in t({"u": other.url})["reason"]
    assert t({"u": f"http://{site.at}/"})["status"] == "invalid"
    assert t({"u": f"ftp://{site.at}/"})["status"] == "invalid"
    assert len(site.greetings) == 1 and not other.greetings


def test_a_host_may_be_one_of_the_operator_s(tool, site):
    parameters = {"at": TEXT | {"one_of": [site.at]}}
    t = tool(url="https://${at}/x", parameters=parameters, sandbox={"network": [site.at]})
    assert t({"at": site.at})["status"] == "succeeded"


def test_a_redirect_is_not_followed_unless_granted(tool, site):
    site.routes["/"] = redirect("/next")
    result = tool()()
    assert (result["status"], result["output"]["http_status"]) == ("failed", 307)
    assert f"{site.url}/next" in result["reason"] and len(site.requests) == 1


@pytest.mark.parametrize(
    ("status", "method", "body"), [(302, "GET", b""), (303, "GET", b""), (308, "POST", b"[1]")]
)
def test_a_redirect_within_the_origin_keeps_the_credential(tool, site, status, method, body):
    site.routes["/"] = redirect("next", status)
    assert tool(follow_redirects=True, body=[1])()["output"]["stdout"] == "hello"
    last = site.requests[1]
    assert (last.command, last.path, last.body) == (method, "/next", body)
    assert CANARY in last.headers["Authorization"]


def test_each_hop_is_checked_and_the_credential_stays_behind(tool, site, other):
    site.routes["/"], other.routes["/"] = redirect(other.url), redirect(site.url + "/back")
    options = {"follow_redirects": True, "headers": {"X-Tenant": "7"}}
    reason = tool(**options)()["reason"]
    assert "was received" in reason and f"{other.at} is" in reason and not other.greetings

    assert tool(**options, sandbox={"network": [other.at]})()["status"] == "succeeded"
    assert site.requests[-1].path == "/back"
    for request in other.requests[0], site.requests[-1]:
        assert "Authorization" not in request.headers and "X-Tenant" not in request.headers


@pytest.mark.parametrize(
    ("to", "cause", "count"),
    [
        ("/", "more than 5 times", 6),
        ("http://AT/", "scheme", 1),
        ("ftp://AT/", "scheme", 1),
        ("https://user:password@AT/", "user info", 1),
    ],
)
def test_some_redirects_are_never_followed(tool, site, to, cause, count):
    site.routes["/"] = redirect(to.replace("AT", site.at))
    assert cause in tool(follow_redirects=True)()["reason"] and len(site.greetings) == count


def test_an_error_is_returned_and_not_retried(tool, site):
    site.routes["/"] = partial(answer, body=b"later", status=503, **{"Retry-After": 0})
    result = tool()()
    assert result["reason"] == "The server answered with status 503." and len(site.requests) == 1
    streams = {"stdout": "later", "stderr": "", "layers": []}
    streams["connections"] = [{"host": "127.0.0.1", "port": site.port, "count": 1}]
    assert result["output"] == {"exit_code": 1, "http_status": 503} | streams


def test_the_agent_learns_how_far_a_request_got(tool, site):
    site.routes["/drop"] = lambda h: setattr(h, "close_connection", True)
    site.routes["/hang"] = hang
    site.routes["/half"] = lambda h: (h.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nhalf"), hang(h))
    assert "may have been received" in tool("/drop")()["reason"] and len(site.requests) == 1
    result = tool("/hang", sandbox={"time": "2s"})()
    assert "may have been received" in result["reason"] and result["output"]["limit"] == "time"
    result = tool("/half", sandbox={"time": "2s"})()
    assert "status 200, but the answer is not whole" in result["reason"]
    assert (result["status"], result["output"]["stdout"]) == ("failed", "half")


def test_a_stop_order_ends_the_wait(tool, site):
    site.routes["/"] = hang
    with tool(sandbox={"time": "1h"}).start() as warden:
        wait_for(lambda: site.requests)
        os.kill(children(warden.pid)[0], signal.SIGTERM)
        reason = json.loads(warden.communicate(timeout=PATIENCE)[0])["reason"]
    assert "may have been received" in reason and "stopped" in reason


def test_a_long_answer_is_cut_and_an_endless_one_ended(tool, site):
    def endless(handler):
        handler.start_chunks()
        while True:
            handler.chunk(b"more " * 10000)

    site.routes["/long"] = partial(answer, body=b"head\x1b[2J" + b"x" * 9000 + b"\xfftail")
    site.routes["/endless"] = endless
    result = tool("/long", sandbox={"output": "1KiB"})()
    text = result["output"]["stdout"]
    assert result["status"] == "succeeded" and result["output"]["cut"]["stdout"] > 7000
    assert text.startswith("head") and text.endswith("tail") and "\x1b" not in text
    assert tool("/endless")()["output"]["limit"] == "output"
