"""MCP's conformance suite against /mcp: `make conformance`. docs/mcp.md explains the failures."""

import socket
import socketserver
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from harness import free_port, run
from harness.node import node, node_modules

HERE = Path(__file__).parent


def pump(source, sink, token=None):
    with suppress(OSError):
        while piece := source.recv(65536):
            if token:
                header = f" HTTP/1.1\r\nAuthorization: Bearer {token}\r\n"
                piece = piece.replace(b" HTTP/1.1\r\n", header.encode())
            sink.sendall(piece)
        sink.shutdown(socket.SHUT_WR)


@pytest.fixture(scope="module")
def url(module_stack):
    """The suite cannot send a token, so a relay adds that header and changes nothing else."""
    port = free_port()
    s = module_stack(HERE / "rules.yaml", {"url": f"http://127.0.0.1:{port}"}, executors=0)
    s.start_executor({"url": s.url})
    token = s.agent_token("suite")

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(tuple(s.listen.split(":"))) as warden:
                threading.Thread(
                    target=pump, args=(self.request, warden, token), daemon=True
                ).start()
                pump(warden, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", port), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{port}/mcp"
        server.shutdown()


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_only_what_does_not_apply_fails(url, revision, tmp_path):
    suite = node_modules("conformance") / ".bin/conformance"
    expected = HERE / f"not-applicable-{revision}.yaml"
    flags = ["--requirements", revision, "--expected-failures", expected, "-o", tmp_path]
    done = run(node(22), suite, "server", "--url", url, *flags, timeout=550)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
