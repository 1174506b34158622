"""`warden serve --check` refuses what a start would, and needs no server and no port."""

import socket

import pytest

from harness.sites import certify
from harness.stack import variables

TLS = {"url": "https://localhost", "tls.certificate": "one-server.pem", "tls.key": "one-key.pem"}


@pytest.fixture(scope="module")
def check(warden, tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    warden("init", cwd=folder, check=True)
    certify(folder, "one")
    certify(folder, "other")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        places = dict.fromkeys(("listen", "monitor_listen", "kafka"), address)
        places |= {"config": "warden.yaml", "postgres": f"postgresql://{address}"}
        yield lambda more: warden("serve", "--check", env=variables(places | more), cwd=folder)


@pytest.mark.parametrize("settings", [{}, TLS])
def test_good_settings_pass_while_their_ports_are_taken(check, settings):
    done = check(settings)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (TLS | {"tls.key": "other-key.pem"}, "belong together"),
        (TLS | {"tls.key": "missing.pem"}, "missing.pem"),
        ({"rules": "warden.yaml"}, "warden.yaml"),
        ({"slack.webhook_url": "file:/no/such/secret"}, "/no/such/secret"),
        ({"sso_header": "X-User"}, "trusted_proxies"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(check, settings, cause):
    done = check(settings)
    assert done.returncode == 2 and cause in done.stderr, done.stderr
