"""Web servers on the loopback, for jobs to reach through a network grant."""

import http.server
import json
import socket
import socketserver
import ssl
import subprocess
import threading

from harness.programs import PATIENCE


def certify(folder, name, names="DNS:localhost,IP:127.0.0.1,IP:127.0.0.2"):
    """Make a CA and a server's certificate. Returns the CA's file and the server's TLS context."""
    ca, ca_key, certificate, key = (
        folder / f"{name}-{part}.pem" for part in ("ca", "ca-key", "server", "key")
    )
    new = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec"]
    new += ["-pkeyopt", "ec_paramgen_curve:P-256"]
    for more in (
        ["-subj", f"/CN={name} CA", "-out", ca, "-keyout", ca_key]
        + ["-addext", "keyUsage=keyCertSign"],
        ["-subj", f"/CN={name}", "-out", certificate, "-keyout", key, "-CA", ca, "-CAkey", ca_key]
        + ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"],
    ):
        subprocess.run(new + more, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return ca, context


class Handler(http.server.SimpleHTTPRequestHandler):
    """Serves /files/ from the site's folder, then its `routes`, and else says "hello"."""

    protocol_version = "HTTP/1.1"
    timeout = PATIENCE

    def __getattribute__(self, name):
        return super().__getattribute__("serve" if name.startswith("do_") else name)

    def serve(self):
        self.server.requests.append(self)
        if self.path.startswith("/files/"):
            self.directory = self.server.folder
            return super().do_GET()
        if self.path in self.server.routes:
            return self.server.routes[self.path](self)
        self.body = b"".join(self.pieces())
        return self.answer(b"hello")

    def pieces(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            yield self.rfile.read(int(self.headers["Content-Length"] or 0))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size + 2)[:-2]
        self.rfile.readline()

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def start_chunks(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")

    def chunk(self, piece):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))

    def echo(self):
        self.answer(json.dumps(dict(self.headers)).encode(), Echo=self.headers["Authorization"])

    def log_message(self, *_):
        pass


class Site(http.server.ThreadingHTTPServer):
    """`requests` has the Handlers that ran. `greetings` has each connection's first byte."""

    request_queue_size = 128

    def __init__(self, context=None, address="127.0.0.1", folder=None):
        super().__init__((address, 0), Handler)
        self.context, self.folder, self.port = context, folder, self.server_address[1]
        self.requests, self.greetings, self.routes = [], [], {}
        self.at = f"{address}:{self.port}"
        self.url = f"{'https' if context else 'http'}://{self.at}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_bind(self):
        socketserver.TCPServer.server_bind(self)  # HTTPServer's own would ask DNS for our name

    def finish_request(self, request, client_address):
        self.greetings.append(request.recv(1, socket.MSG_PEEK))
        with self.context.wrap_socket(request, True) if self.context else request as connection:
            Handler(connection, client_address, self)

    def handle_error(self, *_):
        pass  # clients that were cut off are what many tests are about

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
