"""Doors: plain HTTP from the job to one API, with TLS and the credential added outside."""

import base64
import hashlib
import json
import threading

import pytest

from harness.jobs import python, shell, stdout
from harness.programs import PATIENCE, free_port, wait_for
from harness.sites import Handler, Site, certify

KEY = "canary-7f3a9c1e5b2d8046"
SECRETS = {"key": {"env": "KEY"}, "bound": {"env": "KEY", "hosts": ["127.0.0.2"]}}
DOOR = "http://127.0.0.1:8001"


@pytest.fixture(scope="module")
def executor(host):
    return host.start({"KEY": KEY, "WARDEN_EXECUTOR_SECRETS": json.dumps(SECRETS)})


@pytest.fixture
def door(site, authority):
    return {"door": 8001, "to": site.url, "auth": {"secret": "key"}, "ca": str(authority[0])}


def raw(executor, door, *requests):
    """Send each on a connection of its own. Returns the answers and what was refused."""
    job = f"""
        import json, socket
        def ask(request):
            with socket.create_connection(("127.0.0.1", 8001)) as door:
                door.sendall(request.encode("latin-1"))
                return door.makefile("rb").read().decode("latin-1")
        print(json.dumps([ask(request) for request in {requests!r}]))
    """
    report = executor.run(python(job), network=[door])
    return json.loads(stdout(report)), report["output"].get("refused", [])


def get(path, method="GET", *lines):
    return "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""])


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        ({}, "Authorization", f"Bearer {KEY}"),
        ({"user": "u"}, "Authorization", "Basic " + base64.b64encode(f"u:{KEY}".encode()).decode()),
        ({"header": "X-Api-Key"}, "X-Api-Key", KEY),
    ],
)
def test_the_credential_and_host_replace_the_jobs_own(executor, site, door, auth, header, value):
    door["auth"] |= auth
    own = [f"{header}: a", f"{header.upper().replace('-', '_')}: b", "Host: other", "Kept: yes"]
    own += [f"Connection: Hop, {header}", "Hop: 1", "Upgrade: h2c", "X-HTTP-Method-Override: PUT"]
    (answer,), refused = raw(executor, door, get("/a?b=..", "GET", *own))
    assert answer.startswith("HTTP/1.1 200")
    assert answer.endswith("\r\n\r\nhello")
    assert refused == []
    (request,) = site.requests
    assert request.path == "/a?b=.."
    assert request.headers.items() == [
        ("Host", site.at),
        ("Kept", "yes"),
        (header, value),
        ("Accept-Encoding", "identity"),
        ("Connection", "close"),
    ]


@pytest.mark.parametrize("auth", [{}, {"header": "X-Api-Key"}, {"header": "X-Own"}, None])
def test_no_credential_of_the_jobs_goes_on(executor, site, door, auth):
    """Without `auth` its own are all that it has, and only a cell's placeholder is dropped."""
    door["auth"] |= auth or {}
    if auth is None:
        del door["auth"]
    names = ["Authorization", "x-api-key", "X_Goog_Api_Key", "api-key"]
    lines = [f"{name}: mine" for name in names] + ["Other: Key added-by-the-proxy", "Kept: yes"]
    query = "key=added%2Dby-the-proxy&a=%41&&api_key=mine&ACCESS%5Ftoken=mine&key=b"
    raw(executor, door, get(f"/?{query}", "GET", *lines), get("/?key=added-by-the-proxy"))
    first, second = site.requests
    own = "api_key=mine&ACCESS%5Ftoken=mine&" if auth is None else ""
    assert (first.path, second.path) == (f"/?a=%41&&{own}key=b", "/")
    mine = [name for name, value in first.headers.items() if value == "mine"]
    assert mine == (names if auth is None else [])
    assert "Other" not in first.headers and first.headers["Kept"] == "yes"
    assert sum(KEY in value for value in first.headers.values()) == (auth is not None)


def test_paths_stay_beneath_that_of_the_target(executor, site, door):
    door["to"] += "/v1/"
    bad = ["/..", "/../x", "/a/../../x", "/%2e%2E/x", "/..%2fx", "/%252e%252e/x", "/..;/x"]
    bad += ["/..\\x", "/%c0%ae%c0%ae/x", "/..%00/x", "/.. /x", "//other/x", "*", "/x#y"]
    bad += [site.url + "/x", "http://127.0.0.2/x", "/" + "x" * 8192]
    good = ["/", "/a..b/..c/...", "/a%2Fb%20c?d=../e"]
    answers, _ = raw(executor, door, *map(get, bad + good))
    assert [answer[9:12] for answer in answers] == ["403"] * len(bad) + ["200"] * len(good)
    assert [request.path for request in site.requests] == ["/v1" + path for path in good]


def test_methods(executor, site, door):
    answers, refused = raw(
        executor, door, get("/", "TRACE"), get(site.at, "CONNECT"), get("/", "DELETE")
    )
    assert [answer[9:12] for answer in answers] == ["403", "403", "200"]
    assert refused[0] == "door 8001: the method TRACE is not granted"
    answers, _ = raw(executor, door | {"methods": ["HEAD"]}, get("/", "DELETE"), get("/", "HEAD"))
    assert answers[0].endswith("warden: door 8001: the method DELETE is not granted\n")
    assert answers[1].endswith("Content-Length: 5\r\nConnection: close\r\n\r\n")
    assert [request.command for request in site.requests] == ["DELETE", "HEAD"]


def test_no_request_is_smuggled(executor, site, door):
    chunked, second = "Transfer-Encoding: chunked", get("/second", "DELETE")
    bad = [
        ["Content-Length: 5", chunked],
        [chunked, "Content-Length: 5"],
        ["Content-Length: 5", "Content-Length: 0"],
        ["Content-Length: +5"],
        [chunked, chunked],
        ["Transfer-Encoding: gzip, chunked"],
        ["Transfer-Encoding : chunked"],
        ["A: b\rC: d"],
        ["A: b\0"],
        ["A: " + "b" * 70_000],
        ["A: b"] * 129,
    ]
    requests = [get("/", "POST", *lines) + "0\r\n\r\n" + second for lines in bad]
    answers, _ = raw(executor, door, *requests)
    assert [answer[9:12] for answer in answers] == ["403"] * len(bad)
    assert site.greetings == []

    trailer = get("/first", "POST", chunked) + "2;x=y\r\nab\r\n0\r\nHost: other\r\n\r\n"
    unframed = get("/first", "POST", "Connection: Content-Length", "Content-Length: 2") + "ab"
    raw(executor, door, trailer + second, unframed + second)
    assert [(request.path, request.body) for request in site.requests] == [("/first", b"ab")] * 2


def test_a_redirect_is_left_to_the_job_and_the_target_is_no_tunnel(executor, site, door):
    site.routes["/moved"] = lambda request: request.answer(b"", 302, Location=site.url + "/there")
    report = executor.run(shell(f"curl -sSL --noproxy '' {DOOR}/moved"), network=[door])
    assert f"{site.at} is a loopback address, and is not in this tool's" in report["reason"]
    assert [request.path for request in site.requests] == ["/moved"]


def test_large_bodies_pass_both_ways(executor, site, door):
    site.routes["/back"] = lambda request: request.answer(b"".join(request.pieces()))
    job = f"""
        seq 900000 >f
        curl -sS --data-binary @f {DOOR}/back | sha256sum
        curl -sS -T - {DOOR}/back <f | sha256sum
    """
    body = "".join(f"{n}\n" for n in range(1, 900001)).encode()
    digest = hashlib.sha256(body).hexdigest()
    assert stdout(executor.run(shell(job), network=[door])) == f"{digest}  -\n" * 2


def test_both_ways_stream_at_once(executor, site, door):
    def converse(request):
        request.start_chunks()
        for piece in request.pieces():
            request.chunk(b"data: " + piece + b"\n\n")
        request.chunk(b"")

    site.routes["/"] = converse
    job = r"""
        import http.client
        door = http.client.HTTPConnection("127.0.0.1:8001")
        door.request("POST", "/", headers={"Transfer-Encoding": "chunked"})
        socket = door.sock.dup()
        answer = door.getresponse()
        for word in b"one", b"two":
            socket.sendall(b"3\r\n" + word + b"\r\n")
            print(answer.read(11))
        socket.sendall(b"0\r\n\r\n")
        print(answer.read())
    """
    lines = stdout(executor.run(python(job), network=[door])).splitlines()
    assert lines == [r"b'data: one\n\n'", r"b'data: two\n\n'", "b''"]


def test_answers_keep_their_ends(executor, site, door):
    def say(text):
        return lambda request: request.wfile.write(text)

    site.routes = {
        "/closed": say(b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.0 200 OK\r\n\r\nall"),
        "/empty": say(b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"),
        "/cut": say(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\na\n\r\n"),
        "/none": say(b""),
    }
    job = f"for p in closed empty cut none; do curl -s {DOOR}/$p; echo $?; done"
    report = executor.run(shell(job), network=[door])
    assert stdout(report) == "all0\n0\na\n18\nwarden: door 8001: the answer never came\n0\n"
    assert report["output"]["refused"][0] == "door 8001: the answer was cut short"


def test_a_watch_ends_with_its_job(executor, site, door):
    ended = threading.Event()

    def watch(request):
        request.start_chunks()
        request.chunk(b"event\n")
        try:
            request.rfile.read()
        finally:
            ended.set()

    site.routes["/"] = watch
    job = shell(f"read line < <(curl -sN {DOOR}); echo $line")
    assert stdout(executor.run(job, network=[door])) == "event\n"
    assert ended.wait(PATIENCE)


@pytest.mark.parametrize("auth", [{}, {"user": "u"}])
def test_an_echo_of_the_credential_is_blotted_out(executor, site, door, auth):
    def dribble(request):
        request.start_chunks()
        for byte in request.headers["Authorization"].encode():
            request.chunk(bytes([byte]))
        request.chunk(b"")

    site.routes = {"/echo": Handler.echo, "/dribble": dribble}
    door["auth"] |= auth
    # Backwards, or the output filter would hide what the job saw.
    job = shell(f"curl -si {DOOR}/echo {DOOR}/dribble | tr -d '\\r' | rev")
    seen = stdout(executor.run(job, network=[door]))[::-1]
    scheme, token = site.requests[0].headers["Authorization"].split()
    assert token not in seen
    assert seen.count(f"{scheme} {'*' * len(token)}") == 3


def test_the_credential_is_nowhere_in_the_job(executor, site, door):
    job = f"""
        curl -sS {DOOR}
        echo {KEY[:8]}'{KEY[8:]}' >/tmp/control
        cat /proc/[0-9]*/{{environ,cmdline}} >/tmp/processes 2>/dev/null
        grep -rlsF {KEY[:8]}'{KEY[8:]}' /etc /job /tmp /work /dev/shm
    """
    assert stdout(executor.run(shell(job), network=[door])) == "hello/tmp/control\n"
    assert KEY in site.requests[0].headers["Authorization"]
    assert KEY not in executor.log_path.read_text()


def test_the_server_is_verified(host, executor, site, door):
    _, stranger = certify(host.home, "stranger")
    other_ca, other_name = certify(host.home, "other", "IP:127.0.0.2")
    with Site(stranger) as unknown, Site(other_name) as misnamed:
        for changed in (
            door | {"to": unknown.url},
            door | {"to": misnamed.url, "ca": str(other_ca)},
            {key: door[key] for key in ("door", "to", "auth")},
        ):
            (answer,), (refusal,) = raw(executor, changed, get("/"))
            assert answer.startswith("HTTP/1.1 502")
            assert "certificate" in refusal
        assert site.requests == unknown.requests == misnamed.requests == []


def test_a_name_needs_its_private_address_granted(executor, site, door):
    door["to"] = f"https://localhost:{site.port}"
    _, (refusal,) = raw(executor, door, get("/"))
    assert "resolves to a loopback address" in refusal
    assert site.greetings == []
    raw(executor, door | {"addresses": ["127.0.0.1"]}, get("/"))
    assert site.requests[0].headers["Host"] == f"localhost:{site.port}"


def test_a_door_to_plain_http_beside_a_tunnel_to_the_loopback(executor, site, plain_site):
    network = [site.at, {"door": 8001, "to": plain_site.url}]
    job = shell(f"curl -sS -u own:words {DOOR}")
    assert stdout(executor.run(job, network=network)) == "hello"
    assert plain_site.requests[0].headers["Authorization"] == "Basic b3duOndvcmRz"


def test_a_server_that_is_down_is_named(executor, door):
    at = f"127.0.0.1:{free_port()}"
    report = executor.run(shell(f"curl -f {DOOR}"), network=[door | {"to": f"https://{at}"}])
    assert report["reason"].endswith(f"door 8001: cannot connect to {at}: Connection refused.")


def test_connections_beyond_the_cap_wait(executor, site, door):
    release = threading.Event()
    site.routes["/"] = lambda request: release.wait(PATIENCE) and request.answer(b"late")
    job = r"""
        import socket
        doors = [socket.create_connection(("127.0.0.1", 8001)) for _ in range(70)]
        for door in doors:
            door.sendall(b"GET / HTTP/1.1\r\n\r\n")
        print(sum(door.makefile().read().endswith("late") and not door.close() for door in doors))
    """
    executor.send(python(job), network=[door])
    wait_for(lambda: len(site.requests) == 64, "a full house")
    release.set()
    report = executor.report()
    assert stdout(report) == "70\n"
    assert report["output"]["refused"] == ["a connection had to wait, since 64 were open"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"auth": {"secret": "absent"}}, "absent"),
        ({"auth": {"secret": "bound"}}, "127.0.0.1"),
        ({"ca": "/nowhere.pem"}, "/nowhere.pem"),
        ({"door": 80}, "from 1024"),
        ({"to": "ftp://127.0.0.1"}, "https or http"),
        ({"methods": "GET"}, "methods"),
        ({"unheard_of": []}, "unheard_of"),
    ],
)
def test_a_door_that_cannot_be_opened_refuses_the_job(executor, door, change, cause):
    report = executor.run(shell("true"), network=[door | change])
    assert "output" not in report
    assert cause in report["reason"]
