"""Tunnels: the hosts of a network grant, through the proxy that the job's variables name."""

import json
import socket
import subprocess
import zipfile
from contextlib import ExitStack

import pytest

from harness.jobs import python, shell, stdout
from harness.programs import wait_for
from harness.sites import Site


@pytest.fixture(scope="module")
def executor(host, authority):
    return host.start({"SSL_CERT_FILE": authority[0]})


def by_name(site):
    return [f"localhost:{site.port}", site.at]


def through(target, rest):
    """A job that opens `tunnel`, and goes on with `rest`."""
    return python(f"""
        import socket, ssl
        tunnel = socket.create_connection(("127.0.0.1", 3128))
        tunnel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tunnel.sendall(b"CONNECT {target} HTTP/1.1\\r\\n\\r\\n")
        assert tunnel.recv(100).startswith(b"HTTP/1.1 200")
        {rest}
    """)


def test_curl_and_urllib(executor, site, plain_site):
    urls = [site.url, f"https://localhost:{site.port}", f"http://LOCALHOST:{plain_site.port}?a"]
    job = f"""
        for url in {" ".join(urls)}; do
            curl -sS "$url"
            python3 -c "import urllib.request as r; print(r.urlopen('$url').read().decode())"
        done
    """
    report = executor.run(shell(job), network=by_name(site) + by_name(plain_site))
    assert stdout(report) == "hellohello\n" * 3
    assert "refused" not in report["output"]
    assert report["output"]["connections"] == [
        {"host": "127.0.0.1", "port": site.port, "count": 2},
        {"host": "localhost", "port": site.port, "count": 2},
        {"host": "localhost", "port": plain_site.port, "count": 2},
    ]
    assert [request.path for request in plain_site.requests] == ["/?a"] * 2


def test_git(executor, site):
    script = """
        git init -q source && cd source && echo cloned >a && git add a
        git -c user.name=t -c user.email=t@example.org commit -qm a
        git clone -q --bare . ../files/r.git && git -C ../files/r.git update-server-info
    """
    subprocess.run(["sh", "-ec", script], cwd=site.folder, check=True)
    job = shell(f"git clone -q https://localhost:{site.port}/files/r.git && cat r/a")
    assert stdout(executor.run(job, network=by_name(site))) == "cloned\n"


def test_pip(executor, site):
    (project := site.folder / "files/tiny").mkdir(parents=True)
    with zipfile.ZipFile(project / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('installed')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    job = shell("python3 -m pip install -q --target . tiny && python3 -c 'import tiny'")
    env = {"PIP_INDEX_URL": f"https://localhost:{site.port}/files/"}
    assert stdout(executor.run(job, network=by_name(site), env=env)) == "installed\n"


def test_what_is_not_granted_is_refused_and_named(executor, site, authority):
    with Site(authority[1], "127.0.0.2") as other, Site() as plain:
        for url, cause in [
            (other.url, f"{other.at} is a loopback address, and is not in this tool's"),
            (plain.url, f"{plain.at} is a loopback address, and is not in this tool's"),
            (f"https://localhost:{site.port}", f"localhost:{site.port} is not in this tool's"),
        ]:
            job = python(f"import urllib.request; urllib.request.urlopen('{url}')")
            report = executor.run(job, network=[site.at])
            assert report["status"] == "failed"
            for text in report["reason"], report["output"]["stderr"], *report["output"]["refused"]:
                assert cause in text
        assert site.greetings == other.greetings == plain.greetings == []


def test_a_name_does_not_grant_a_private_address(executor, site):
    job = shell(f"curl -s https://localhost:{site.port}")
    report = executor.run(job, network=[f"localhost:{site.port}"])
    assert "resolves to a loopback address, which has to be granted" in report["reason"]
    assert site.greetings == []


def test_connections_are_capped_and_filtered(host):
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(34)]
        targets = [f"localhost:{port.getsockname()[1]}" for port in ports]
        secrets = json.dumps({"key": {"env": "KEY"}})
        executor = host.start({"KEY": "localhost", "WARDEN_EXECUTOR_SECRETS": secrets})
        job = f"""
            for target in {" ".join(targets)}; do
                exec 3<>/dev/tcp/127.0.0.1/3128
                printf 'CONNECT %s HTTP/1.1\\r\\n\\r\\n' $target >&3
                read -r <&3
            done
        """
        addresses = [target.replace("localhost", "127.0.0.1") for target in targets]
        output = executor.run(shell(job), network=targets + addresses)["output"]
    assert [made["host"] for made in output["connections"]] == ["[masked]"] * 32
    assert output["unlisted_connections"] == 2


def test_refusals_are_capped_and_filtered(host, site):
    secret = "canary-5e1f0b7c"
    secrets = json.dumps({"key": {"env": "KEY"}})
    executor = host.start({"KEY": secret, "WARDEN_EXECUTOR_SECRETS": secrets})
    job = f"""
        for n in $(seq 20); do
            exec 3<>/dev/tcp/127.0.0.1/3128
            printf 'CONNECT {secret}..%s:1 HTTP/1.1\\r\\n\\r\\n' $n >&3
            cat <&3 >/dev/null
        done
        false
    """
    report = executor.run(shell(job), network=[site.at])
    assert len(report["output"]["refused"]) == 16
    assert "Network: [masked]..1:1" in report["reason"]
    assert secret not in json.dumps(report)


@pytest.mark.parametrize(
    ("host_name", "tls_name", "cause"),
    [
        ("localhost", "LocalHost", None),
        ("localhost", "other.invalid", "the TLS name is other.invalid"),
        ("localhost", None, "has to start with TLS for that name"),
        ("127.0.0.1", None, None),
        ("127.0.0.1", "other.invalid", "the TLS name is other.invalid"),
    ],
)
def test_the_tls_name_has_to_match(executor, site, host_name, tls_name, cause):
    """The greeting goes out as records of three bytes, a byte at a time."""
    rest = f"""
        out = ssl.MemoryBIO()
        tls = ssl._create_unverified_context().wrap_bio(ssl.MemoryBIO(), out, False, {tls_name!r})
        try:
            tls.do_handshake()
        except ssl.SSLWantReadError:
            hello = out.read()[5:]
        for part in (hello[at : at + 3] for at in range(0, len(hello), 3)):
            for byte in bytes([22, 3, 1, 0, len(part)]) + part:
                tunnel.send(bytes([byte]))
        print(tunnel.recv(1))
    """
    report = executor.run(through(f"{host_name}:{site.port}", rest), network=by_name(site))
    assert stdout(report) == ("b''\n" if cause else "b'\\x16'\n")
    assert wait_for(lambda: site.greetings) == [b"" if cause else b"\x16"]
    assert [cause in text for text in report["output"].get("refused", [])] == [True] * bool(cause)


@pytest.mark.every_level
def test_only_an_address_takes_other_protocols(executor, plain_site):
    rest = r"tunnel.sendall(b'GET / HTTP/1.0\r\n\r\n'); tunnel.shutdown(socket.SHUT_WR); "
    rest += "print(tunnel.makefile().read()[-5:])"
    for target, answer in zip(by_name(plain_site), ["\n", "hello\n"], strict=True):
        assert stdout(executor.run(through(target, rest), network=by_name(plain_site))) == answer
    assert len(plain_site.requests) == 1


def test_there_is_no_way_around_the_proxy(executor, site):
    for network in [], [site.at]:
        report = executor.run(shell(f"curl --noproxy '*' {site.url}"), network=network)
        assert report["output"]["exit_code"] == 7
    assert site.greetings == []


def test_only_a_grant_brings_the_proxy_and_certificates(executor, authority):
    job = shell("env | grep -ci _proxy; cat /etc/ssl/certs/*.crt; : </dev/tcp/127.0.0.1/3128")
    assert executor.run(job)["output"]["stdout"] == "0\n"
    assert executor.run(job)["status"] == "failed"
    with Site(address="127.0.0.2") as site:
        assert stdout(executor.run(job, network=[site.at])) == "6\n" + authority[0].read_text()


def test_the_tools_variables_come_last(executor, site):
    env = {"HOME": "/tmp", "https_proxy": "", "TEXT": "a b\n$c"}
    job = shell('echo "$HOME,$https_proxy,$TEXT"')
    assert stdout(executor.run(job, network=[site.at], env=env)) == "/tmp,,a b\n$c\n"
    assert "sandbox.env" in executor.run(job, env={"A=B": "c"})["reason"]
