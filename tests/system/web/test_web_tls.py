"""The warden's own TLS, with a private CA."""

import json
import socket
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
import warden_client
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness.mcp_clients import text_of
from harness.programs import PATIENCE, free_port
from harness.web import ask, asking_rules, button, open_as


def make_certificate(folder, name):
    """One that signs itself, and so is its own CA."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject, now = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.now(UTC)
    day = timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, paths = serialization.Encoding.PEM, (folder / f"{name}.crt", folder / f"{name}.pem")
    paths[0].write_bytes(certificate.public_bytes(pem))
    paths[1].write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return paths


def handshake(s, version):
    context = ssl.create_default_context(cafile=s.settings["tls.ca"])
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = version
    host, port = s.listen.split(":")
    try:
        with (
            socket.create_connection((host, int(port)), PATIENCE) as plain,
            context.wrap_socket(plain, server_hostname=host),
        ):
            return True
    except OSError:
        return False


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(asking_rules(), wardens=0, executors=0)
    certificate, key = make_certificate(s.folder, "server")
    s.url = f"https://{s.listen}"
    s.settings |= {"url": s.url, "tls.certificate": certificate, "tls.key": key}
    s.settings["tls.ca"] = certificate
    s.start_warden(wait=False).wait_until(lambda: handshake(s, ssl.TLSVersion.TLSv1_3), "TLS")
    s.start_executor()
    s.token = s.add_user("approver1")
    return s


def test_a_browser_approves_and_an_executor_claims(s, new_page):
    asked = ask(s, "shell", {"script": "echo over TLS"})
    page = open_as(s, new_page(ignore_https_errors=True), "approver1")
    assert page.goto(s.url + asked.path).headers["strict-transport-security"] == "max-age=31536000"
    assert {(c["name"], c["secure"], c["httpOnly"]) for c in page.context.cookies()} == {
        ("__Host-warden_session", True, True),
        ("__Host-warden_visitor", True, True),
    }
    button(page, "Approve").click()
    assert asked.result()["output"]["stdout"] == "over TLS\n"


def test_our_commands_trust_only_the_ca_that_they_were_given(s):
    s.run("approvals", "list", settings={"token": s.token})
    for ca in (None, make_certificate(s.folder, "other")[0]):
        done = s.run("approvals", "list", settings={"token": s.token, "tls.ca": ca}, check=False)
        assert done.returncode != 0
        assert "set `tls.ca`" in done.stderr


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion:DeprecationWarning")
def test_old_versions_are_refused(s):
    versions = ["TLSv1", "TLSv1_1", "TLSv1_2", "TLSv1_3"]
    assert [handshake(s, ssl.TLSVersion[v]) for v in versions] == [False, False, True, True]


def test_wrong_settings_stop_the_start(s):
    own = {"signing_key": s.key("warden")[0], "listen": f"127.0.0.1:{free_port()}"}
    for settings, why in [
        ({"tls.key": None}, '"tls.key" is missing'),
        ({"tls.key": s.folder / "absent"}, "No such file"),
        ({"tls.key": make_certificate(s.folder, "unrelated")[1]}, "belong together"),
        ({"url": f"http://{s.listen}"}, "has to start with https://"),
    ]:
        done = s.run("serve", settings=own | settings, check=False)
        assert done.returncode != 0
        assert why in done.stderr


def test_the_agents_clients_trust_only_the_ca_that_they_are_given(s):
    url, ca, token = s.settings["url"], s.settings["tls.ca"], s.agent_token("worker")
    client = warden_client.Client(warden_client.Http(url, token, ca_file=ca))
    assert client.ask("hurried").status == "expired"
    with pytest.raises(warden_client.Unreachable, match="not trusted"):
        warden_client.Client(warden_client.Http(url, token)).tools()

    def relayed(ca):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "hurried"}}
        done = s.run("mcp", input=call, settings={"agent_token": token, "tls.ca": ca})
        return json.loads(done.stdout)

    assert text_of(relayed(ca)["result"]).startswith("expired")
    assert "not trusted" in relayed(None)["error"]["message"]
