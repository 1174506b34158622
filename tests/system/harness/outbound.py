"""A real outbound proxy, Tinyproxy, and host names that no DNS server is asked about."""

import os
import re
import secrets
import socket

from harness.programs import Process, free_port, need

PASSWORD = "proxy-password"
SOURCE = "127.0.0.9"  # of the connections that the proxy makes


def with_names(folder, hosts, ca=None):
    """The words before a command that is to know only these names, and to trust only this CA."""
    files = {
        "/etc/hosts": "".join(
            f"{at} {name}\n" for name, at in [("localhost", "127.0.0.1"), *hosts]
        ),
        "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    }
    if ca:
        files["/etc/ssl/certs/ca-certificates.crt"] = ca.read_text()
    script = ""
    for place, text in files.items():
        (own := folder / secrets.token_hex(8)).write_text(text)
        script += f"mount --bind {own} {place} && "
    if os.geteuid() == 0:
        return ["unshare", "--mount", "sh", "-c", script + 'exec "$@"', "sh"]
    back = f"unshare --map-user={os.geteuid()} --map-group={os.getegid()}"
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{script}exec {back} "$@"', "sh"]


class OutboundProxy:
    """It wants a login, knows the names in `hosts`, and refuses the host 127.0.0.4."""

    def __init__(self, folder, hosts):
        self.port = free_port()
        self.url = f"http://warden:{PASSWORD.replace('-', '%2D')}@127.0.0.1:{self.port}"
        (folder / "refused").write_text("^127\\.0\\.0\\.4$\n")
        lines = [f"Port {self.port}", "Listen 127.0.0.1", f"Bind {SOURCE}", "LogLevel Connect"]
        lines += [f"BasicAuth warden {PASSWORD}", f'Filter "{folder}/refused"', "Timeout 90"]
        self.log_path = folder / "requests.log"
        lines += [f'LogFile "{self.log_path}"', ""]
        (folder / "tinyproxy.conf").write_text("\n".join(lines))
        argv = [
            *with_names(folder, hosts),
            need("tinyproxy"),
            "-d",
            "-c",
            folder / "tinyproxy.conf",
        ]
        self.process = Process(argv, folder / "tinyproxy.log")
        self.process.wait_until(self._listens, "it listens")
        self._seen = 0

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def asked(self):
        """The targets of the CONNECTs since the last call."""
        targets = re.findall(r"\): CONNECT (\S+) HTTP", self.log_path.read_text())
        new, self._seen = targets[self._seen :], len(targets)
        return new

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
