"""Loopback proxies whose connections a test can cut."""

import socket
import struct
import threading
from contextlib import suppress

from harness.programs import free_port


class Link:
    """One connection. What a stalled one is sent vanishes, and neither end is told."""

    def __init__(self, proxy, client, server):
        self.proxy, self.client, self.server = proxy, client, server
        self.stalled = False

    def to_server(self, data):
        self.server.sendall(data)

    def to_client(self, data):
        self.client.sendall(data)

    def cut(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _pump(self, source, forward):
        with suppress(OSError):
            while data := source.recv(1 << 18):
                if not self.stalled:
                    forward(data)
        if source is self.client or not self.stalled:
            self.cut()

    def serve(self):
        back = threading.Thread(target=self._pump, args=(self.server, self.to_client), daemon=True)
        back.start()
        self._pump(self.client, self.to_server)
        back.join()


class Proxy:
    """Gives each connection to the next of `ports` that takes it. While `refusing`, to none."""

    link_type = Link

    def __init__(self, *ports):
        self.ports, self.port = list(ports), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.links, self.refusing = set(), False
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.ports = self.ports[1:] + self.ports[:1]
                threading.Thread(target=self._serve, args=(client, self.ports), daemon=True).start()

    def _serve(self, client, ports):
        with client:
            for port in [] if self.refusing else ports:
                with socket.socket() as server:
                    if server.connect_ex(("127.0.0.1", port)):
                        continue
                    for end in (client, server):
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    link = self.link_type(self, client, server)
                    self.links.add(link)
                    link.serve()
                    self.links.remove(link)
                    return

    def cut(self):
        for link in self.links.copy():
            link.cut()

    def stall(self):
        for link in self.links.copy():
            link.stalled = True

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()


class PostgresLink(Link):
    """Follows the client's side of the protocol far enough to know a COMMIT when it comes."""

    def __init__(self, *args):
        super().__init__(*args)
        self.unsent, self.greeted, self.prepared = b"", False, {}
        self.audited = False  # the open transaction has written to the audit trail
        self.withheld = None  # after a COMMIT whose answer the client is not to see

    def _statement(self, kind, body):
        """The text of the statement that this message runs, if it runs one."""
        if kind == b"P":
            name, text, _ = body.split(b"\0", 2)
            self.prepared[name] = text
        if kind == b"B":
            return self.prepared[body.split(b"\0", 2)[1]]
        return body.rstrip(b"\0") if kind == b"Q" else b""

    def _trap_for(self, statement):
        if statement.startswith(b"BEGIN"):
            self.audited = False
        self.audited |= statement.startswith((b"INSERT INTO audit_blocks", b"COPY audit_blocks"))
        if statement == b"COMMIT" and self.audited:
            with suppress(IndexError):
                return self.proxy.traps.pop()

    def to_server(self, data):
        data, at = self.unsent + data, 0
        while len(data) - at >= 5:
            head = at + self.greeted  # the first message has no byte for its kind
            end = head + struct.unpack_from("!I", data, head)[0]
            if end > len(data):
                break
            trap = self._trap_for(self._statement(data[at:head], data[head + 4 : end]))
            if trap == "before":
                self.server.sendall(data[:at])
                return self._spring(trap)
            if trap == "after":
                self.withheld = b""
            at, self.greeted = end, True
        self.unsent = data[at:]
        self.server.sendall(data[:at])

    def to_client(self, data):
        if self.withheld is None:
            return self.client.sendall(data)
        self.withheld += data
        if b"C\0\0\0\x0bCOMMIT\0" in self.withheld:
            self._spring("after")
        elif self.withheld[-6:-1] == b"Z\0\0\0\5":  # it failed by itself, so wait for another
            self.proxy.traps.append("after")
            data, self.withheld = self.withheld, None
            self.client.sendall(data)

    def _spring(self, trap):
        self.cut()
        self.proxy.sprung.append(trap)


class PostgresProxy(Proxy):
    """Each "before" or "after" in `traps` cuts a connection on that side of a COMMIT that records
    something, and then shows in `sprung`."""

    link_type = PostgresLink

    def __init__(self, port):
        self.traps, self.sprung = [], []
        super().__init__(port)

    def reroute(self, database):
        """The connection string that leads through here."""
        return f"{database} port={self.port} sslmode=disable gssencmode=disable"
