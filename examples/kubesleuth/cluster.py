"""A real kube-apiserver and etcd on loopback, and the files that rules.yaml needs to reach them."""

import json
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PATIENCE = 240  # seconds


class StartError(Exception):
    pass


@contextmanager
def server(
    argv: list[str], folder: Path, ready: Callable[[], bool], env: dict[str, str]
) -> Iterator[None]:
    """Runs it in the folder, until the block or this process ends."""
    log_path = folder / f"{Path(argv[0]).name}.log"
    with open(log_path, "wb") as log:
        process = subprocess.Popen(
            [shutil.which("setpriv") or "setpriv", "--pdeathsig", "TERM", *argv],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                said = log_path.read_text(errors="replace")[-3000:]
                raise StartError(f"{argv[0]} did not start. It said:\n\n{said}")
            time.sleep(0.3)
        yield
    finally:
        process.terminate()
        process.wait()


def free_ports(count: int) -> list[int]:
    """From below the range of outgoing connections, which could take one from us."""
    ports: set[int] = set()
    while len(ports) < count:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", 20000 + secrets.randbelow(10000)))
            except OSError:
                continue
            ports.add(probe.getsockname()[1])
    return list(ports)


@dataclass
class Cluster:
    """The cluster as its administrator sees it, past the warden."""

    programs: Path
    folder: Path

    def kubectl(self, *args: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            [self.programs / "kubectl", "--kubeconfig=admin.json", "--request-timeout=60s", *args],
            cwd=self.folder,
            env={"HOME": str(self.folder)},
            capture_output=True,
            text=True,
        )

    def webapp(self) -> dict[str, Any]:
        done = self.kubectl("get", "deployment", "webapp", "--output=json")
        done.check_returncode()
        return dict(json.loads(done.stdout))

    def is_ready(self) -> bool:
        checks = ("--raw=/readyz", "namespace/default")
        return all(self.kubectl("get", check).returncode == 0 for check in checks)


def write_credentials(folder: Path, url: str) -> None:
    make_certificate = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=kubesleuth"
        " -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out ca.pem"
    )
    subprocess.run(make_certificate.split(), cwd=folder, capture_output=True, check=True)
    admin, executor = secrets.token_hex(24), secrets.token_hex(24)
    (folder / "kube.token").write_text(executor)
    (folder / "tokens.csv").write_text(f"{admin},admin,1,system:masters\n{executor},warden,2\n")
    config = {
        "clusters": [{"name": "c", "cluster": {"server": url, "certificate-authority": "ca.pem"}}],
        "users": [{"name": "admin", "user": {"token": admin}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "admin"}}],
        "current-context": "c",
    }
    (folder / "admin.json").write_text(json.dumps(config))


def write_rules(programs: Path, folder: Path, url: str) -> None:
    rules = (HERE / "rules.yaml").read_text().replace("https://127.0.0.1:6443", url)
    (folder / "rules.yaml").write_text(rules)
    shutil.copy(HERE / "kubeconfig", folder)
    (folder / "bin").mkdir()
    shutil.copy(programs / "kubectl", folder / "bin")
    for mounted in ("kubeconfig", "bin"):  # a job is not root, even if we are
        (folder / mounted).chmod(0o755)


@contextmanager
def private_cluster(programs: Path, folder: Path) -> Iterator[Cluster]:
    """`programs` is the folder of etcd and the rest. `folder` is empty, and gets a rules.yaml."""
    client_port, peer_port, api_port = free_ports(3)
    client, peer = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    etcd = [
        str(programs / "etcd"),
        "--data-dir=etcd",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    apiserver = [
        str(programs / "kube-apiserver"),
        f"--etcd-servers={client}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={api_port}",
        "--tls-cert-file=ca.pem",
        "--tls-private-key-file=server.key",
        "--token-auth-file=tokens.csv",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubesleuth.example",
        "--service-account-key-file=ca.pem",
        "--service-account-signing-key-file=server.key",
        "--service-cluster-ip-range=10.96.0.0/24",
    ]

    def etcd_listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", client_port)) == 0

    write_credentials(folder, f"https://127.0.0.1:{api_port}")
    write_rules(programs, folder, f"https://127.0.0.1:{api_port}")
    cluster = Cluster(programs, folder)
    with ExitStack() as servers:
        servers.enter_context(server(etcd, folder, etcd_listens, {}))
        servers.enter_context(server(apiserver, folder, cluster.is_ready, {}))
        done = cluster.kubectl("create", "--validate=false", f"--filename={HERE / 'cluster.yaml'}")
        if done.returncode != 0:
            raise StartError(done.stderr)
        yield cluster
