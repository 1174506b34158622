"""The limits and headers of the HTTP server."""

import select
import socket

import pytest

from harness import wait_for
from harness.programs import PATIENCE
from harness.web import Client, asking_rules, link

POST = b"POST /v1/executors/offer HTTP/1.1\r\nHost: warden\r\n"


@pytest.fixture(scope="module")
def s(module_stack):
    settings = {"http_timeout": "2s", "url": "https://warden.example"}
    return module_stack(asking_rules(), settings, executors=0)


def connect(s):
    host, port = s.listen.split(":")
    return socket.create_connection((host, int(port)), PATIENCE)


def answer_to(s, request):
    """The status, or None if the server hung up."""
    with connect(s) as connection:
        try:
            connection.sendall(request)
            line = connection.makefile("rb").readline()
        except ConnectionError:
            return None
    return int(line.split()[1]) if line else None


@pytest.mark.parametrize("path", ["/healthz", "/signin", "/", "/assets/warden.css", "/v1/x", "/x"])
def test_every_reply_has_the_security_headers(s, path):
    headers = Client(s).get(path).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert (headers["X-Content-Type-Options"], headers["Cache-Control"]) == ("nosniff", "no-store")


def test_cookies_are_secure_when_the_url_is_https(s):
    s.add_user("approver1")
    client = Client(s)
    cookie = client.follow_link(link(s, "approver1")).headers["Set-Cookie"]
    assert cookie.startswith("__Host-")
    assert cookie.endswith("; Secure")
    assert client.signed_in()


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (POST + b"Content-Length: 2\r\n\r\n{}", 403),
        (POST + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n", 403),
        (POST + b"Content-Length: 16385\r\n\r\n", 413),
        (
            POST + b"Transfer-Encoding: chunked\r\n\r\n4001\r\n" + b"x" * 0x4001 + b"\r\n0\r\n\r\n",
            None,
        ),
        (POST + b"Content-Length: 2\r\nContent-Length: 2\r\n\r\n", 400),
        (POST + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
        (POST + b"Transfer-Encoding: gzip\r\n\r\n", 400),
        (b"GET /healthz%00x HTTP/1.1\r\n\r\n", 404),
        (b"GET /assets/..%2fpages%2flayout.html HTTP/1.1\r\n\r\n", 404),
        (b"HEAD /healthz HTTP/1.0\r\n\r\n", 200),
    ],
    ids=range(10),
)
def test_odd_and_oversized_requests_are_refused(s, request_, status):
    assert answer_to(s, request_) == status
    assert Client(s).get("/healthz").status == 200


def test_oversized_headers_are_refused(s):
    request = b"GET /healthz HTTP/1.1\r\nX: %s\r\n\r\n"
    assert answer_to(s, request % (b"x" * 8_000)) == 200
    assert answer_to(s, request % (b"x" * 40_000)) in (431, None)


def test_slow_requests_are_cut_off_while_others_are_served(s):
    starts = [b"GET /", b"GET /healthz HTTP/1.1\r\nX: ", POST + b"Content-Length: 16000\r\n\r\n"]
    silent, dripping = connect(s), [connect(s) for _ in starts]
    for connection, start in zip(dripping, starts, strict=True):
        connection.sendall(start)
    assert Client(s).get("/healthz").status == 200

    def all_cut():
        for connection in list(dripping):
            if select.select([connection], [], [], 0)[0]:
                dripping.remove(connection)
                connection.close()
            else:
                connection.send(b"x")
        return not dripping

    wait_for(all_cut, "the server to hang up")
    with silent:
        assert silent.recv(1) == b""


def test_a_client_that_takes_no_reply_is_cut_off(s):
    """It asks on and on, so the server stalls in a reply, and never waits for a request."""
    request = b"GET /assets/warden.css HTTP/1.1\r\nHost: warden\r\n\r\n"
    with connect(s) as connection:
        connection.sendall(request * 2)
        assert connection.recv(12) == b"HTTP/1.1 200"
        with pytest.raises(ConnectionError):
            while True:
                connection.sendall(request * 1000)
    assert Client(s).get("/healthz").status == 200


@pytest.mark.parametrize(("listen", "why"), [(None, "already in use"), ("8480", "host:port")])
def test_a_bad_listen_address_is_named(s, listen, why):
    settings = {"listen": listen or s.listen, "signing_key": s.key("warden")[0]}
    done = s.run("serve", settings=settings, check=False)
    assert done.returncode != 0
    assert why in done.stderr
