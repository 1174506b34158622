"""Switches the claim off, which the product itself cannot do."""

import json
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.programs import free_port
from harness.work import Key


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        claim = self.rfile.read(int(self.headers["content-length"]))
        with (
            suppress(OSError, HTTPException),
            closing(HTTPConnection(self.server.warden, timeout=5)) as warden,
        ):
            warden.request("POST", self.path, claim, dict(self.headers))
            reply = warden.getresponse()
            if reply.status != 200:
                return self.send_error(reply.status)
            lease = json.dumps(json.load(reply) | {"run": True, "lease_ms": 6000}).encode()
            signature = self.server.key.sign("lease", self.headers["warden-executor"], lease)
            self.send_response(200)
            self.send_header("warden-signature", signature)
            self.send_header("content-length", str(len(lease)))
            self.end_headers()
            self.wfile.write(lease)

    def log_message(self, *_):
        pass


class EveryClaimWins(ThreadingHTTPServer):
    """Passes claims on to the warden, and turns each no into a yes under the warden's own key."""

    def __init__(self, stack, warden):
        super().__init__(("127.0.0.1", free_port()), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.warden, self.key = warden, Key(stack, "warden")
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
