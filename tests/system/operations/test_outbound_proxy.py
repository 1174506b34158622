"""The outbound proxy: what goes through it, what does not, and that permissions still hold."""

import json

import pytest

from harness import free_port, run
from harness.outbound import PASSWORD, SOURCE, OutboundProxy, with_names
from harness.programs import BIN, wait_for
from harness.remote import CANARY, MailServer, Tool
from harness.sites import Site, certify
from harness.slack import APP_TOKEN, Receiver, Slack, SocketServer, link_member, wait_until_sent
from harness.stack import variables
from harness.web import Client, ask, asking_rules

AT = "127.0.0.2"
HOSTS = [("site.test", AT)]
NAMES = f"DNS:site.test,DNS:far.test,DNS:localhost,IP:127.0.0.1,IP:{AT}"
KINDS = ["http", "tunnel", "door"]


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return certify(tmp_path_factory.mktemp("ca"), "outbound", NAMES)


@pytest.fixture(scope="module")
def shared_proxy(tmp_path_factory):
    """Only the proxy knows far.test."""
    with OutboundProxy(tmp_path_factory.mktemp("proxy"), [*HOSTS, ("far.test", AT)]) as proxy:
        yield proxy


@pytest.fixture
def proxy(shared_proxy):
    shared_proxy.asked()
    return shared_proxy


@pytest.fixture
def site(authority):
    with Site(authority[1], AT) as site:
        yield site


@pytest.fixture
def execute(tmp_path, proxy, authority):
    def call(run_, sandbox, settings=None, env=None):
        tool = Tool(tmp_path, run_, sandbox=sandbox)
        env = variables({"proxy.url": proxy.url} | (settings or {})) | {"KEY": CANARY} | (env or {})
        prefix = with_names(tmp_path, HOSTS, authority[0])
        done = run(*prefix, *tool.argv(), input={"tool_name": "t", "parameters": {}}, env=env)
        assert done.stdout and PASSWORD not in done.stdout + done.stderr, done.stderr
        return json.loads(done.stdout)

    return call


def shell(source):
    return {"kind": "code", "language": "shell", "source": source}


@pytest.fixture
def fetch(execute, site):
    """Gets the site's page as a tool of that kind would. `also` are addresses to permit."""

    def call(kind, host="site.test", also=(AT,), port=None, **options):
        port = port or site.port
        url, network = f"https://{host}:{port}", [f"{at}:{port}" for at in {host, *also}]
        if kind == "http":
            run_ = {"kind": "http", "method": "GET", "url": url}
        elif kind == "tunnel":
            run_ = shell(f"curl -sSf {url}")
        else:
            run_ = shell("curl -sSf http://127.0.0.1:8001")
            network = [{"door": 8001, "to": url} | ({"addresses": list(also)} if also else {})]
        return execute(run_, {"network": network}, **options)

    return call


def sources(site):
    return [request.client_address[0] for request in site.requests]


@pytest.mark.parametrize("kind", KINDS)
def test_the_proxy_is_given_the_checked_address_and_the_server_never_its_login(
    fetch, site, proxy, kind
):
    output = fetch(kind)["output"]
    assert output["stdout"] == "hello"
    assert output["connections"] == [{"host": "site.test", "port": site.port, "count": 1}]
    assert (proxy.asked(), sources(site)) == ([site.at], [SOURCE])
    assert "Proxy-Authorization" not in site.requests[0].headers


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("resolves", [False, True])
def test_a_name_for_a_private_address_is_still_refused(fetch, proxy, kind, resolves):
    result = fetch(kind, also=[], settings={"proxy.resolves_names": resolves})
    assert "has to be granted as an address" in result["reason"]
    assert proxy.asked() == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_name_that_only_the_proxy_knows_needs_resolves_names(fetch, site, proxy, kind):
    assert "set proxy.resolves_names" in fetch(kind, "far.test", [])["reason"]
    assert proxy.asked() == []
    result = fetch(kind, "far.test", [], settings={"proxy.resolves_names": True})
    assert (result["output"]["stdout"], proxy.asked()) == ("hello", [f"far.test:{site.port}"])


def test_a_job_reaches_neither_another_host_nor_the_proxy_and_sees_no_login(execute, site, proxy):
    script = f"""env
        curl -sSf https://far.test:{site.port}
        curl -sSf --noproxy '' --proxytunnel http://127.0.0.1:{proxy.port}"""
    result = execute(shell(script), {"network": [site.at]}, {"proxy.resolves_names": True})
    assert len(result["output"]["refused"]) == 2
    assert "warden:" not in result["output"]["stdout"]
    assert proxy.asked() == []


@pytest.mark.parametrize(
    ("exception", "direct"),
    [("site.test", True), ("*.test", True), ("127.0.0.0/30", True), ("*.site.test", False)],
)
def test_exceptions(fetch, site, exception, direct):
    unread = {"no_proxy": "*", "https_proxy": f"http://127.0.0.1:{free_port()}"}
    result = fetch("http", settings={"proxy.except": [exception]}, env=unread)
    assert result["output"]["stdout"] == "hello"
    assert (sources(site) != [SOURCE]) == direct


def test_this_machine_is_reached_directly(fetch, proxy, authority):
    with Site(authority[1]) as local:
        result = fetch("http", "localhost", ["127.0.0.1"], local.port)
    assert (result["output"]["stdout"], proxy.asked()) == ("hello", [])


@pytest.mark.parametrize("kind", ["http", "tunnel"])
def test_a_failure_names_the_proxy_and_nothing_goes_around_it(fetch, site, proxy, kind):
    for options, why in [
        (
            {"settings": {"proxy.url": proxy.url.replace("warden:", "other:")}},
            "wants another login",
        ),
        ({"settings": {"proxy.url": f"http://127.0.0.1:{free_port()}"}}, "did not answer"),
        ({"host": "127.0.0.4", "also": []}, "refused the connection"),
        ({"port": free_port()}, "could not connect"),
    ]:
        assert f"the outbound proxy {why}" in fetch(kind, **options)["reason"]
    assert site.greetings == []


def test_the_email_tool(execute, proxy, authority):
    with MailServer(authority[1], address=AT) as server:
        mail = {"kind": "email", "server": server.url, "auth": {"secret": "key", "user": "bot"}}
        mail |= {"from": "a@example.org", "to": "b@example.org", "subject": "s", "body": "b"}
        assert execute(mail, {})["status"] == "succeeded"
    assert (proxy.asked(), len(server.envelopes)) == ([server.url.removeprefix("smtp://")], 1)


@pytest.mark.parametrize("setting", ["proxy.url", "kafka_token.client_secret"])
def test_a_job_cannot_mount_the_file_with_a_login(execute, proxy, tmp_path, setting):
    for name in ("private", "public"):
        (tmp_path / name).mkdir()
    (tmp_path / "private/proxy").write_text(proxy.url + "\r\n")
    settings = {setting: f"file:{tmp_path}/private/proxy"}
    results = [
        execute(shell("ls /data"), {"mounts": [{"host": name, "at": "/data"}]}, settings)
        for name in ("private", "public")
    ]
    assert setting in results[0]["reason"]
    assert results[1]["status"] == "succeeded"


def test_slack_its_socket_and_the_alert_webhook(stack, proxy, authority, tmp_path):
    context = authority[1]
    with Slack(context, AT) as slack, Receiver(context, AT) as alerts:
        with SocketServer(context, AT) as line:
            slack.socket_url = f"wss://far.test:{line.port}/link"
            settings = slack.bot_settings(signing_secret=None, app_token=APP_TOKEN)
            settings |= {"proxy.url": proxy.url, "alerts.webhook_secret": "whsec_" + "A" * 32}
            settings |= {"alerts.webhook_url": alerts.url.replace(AT, "far.test")}
            s = stack(asking_rules(), settings, wardens=0, executors=0)
            s.start_warden(prefix=with_names(tmp_path, [], authority[0]))
            link_member(s, "approver1", "U0ONE")
            message = slack.message(ask(s, "anyone").path)
            assert line.connection(1).remote_address[0] == SOURCE
            line.deliver(slack.payload(message.buttons()["Approve"], "U0ONE"))
            message.wait_for_title("Approved")
        s.run("agent", "freeze", "worker")
        wait_for(lambda: alerts.calls, "the alert")
    assert {call.source for call in slack.calls + alerts.calls} == {SOURCE}


def test_sign_on_the_webhook_and_e_mail(stack, proxy, site, authority, tmp_path):
    issuer = f"https://far.test:{site.port}"
    found = dict.fromkeys(["authorization_endpoint", "token_endpoint", "jwks_uri"], f"{issuer}/x")
    found = json.dumps(found | {"issuer": issuer}).encode()
    site.routes["/.well-known/openid-configuration"] = lambda handler: handler.answer(found)
    with MailServer(authority[1], address=AT) as mail:
        settings = {"proxy.url": proxy.url, "oidc.issuer": issuer, "oidc.client_id": "warden"}
        settings |= {"oidc.admins": ["admins"], "webhook.format": "ntfy", "webhook.url": issuer}
        settings |= {"email.server": mail.url.replace(AT, "far.test")}
        settings |= {"email.from": "a@example.org", "email.to": "b@example.org"}
        s = stack(asking_rules(), settings, wardens=0, executors=0)
        s.start_warden(prefix=with_names(tmp_path, [], authority[0]))
        assert Client(s).get("/signin/oidc").headers["Location"].startswith(f"{issuer}/x?")
        s.add_user("approver1")
        ask(s, "anyone")
        wait_until_sent(s)
    assert (sources(site), len(mail.envelopes)) == ([SOURCE] * 2, 1)
    assert settings["email.server"].removeprefix("smtp://") in proxy.asked()


def test_the_provider_of_a_token_for_kafka(proxy, site, authority):
    site.routes["/token"] = lambda handler: handler.answer(b'{"error": "no_such_client"}', 401)
    own = {"url": f"{site.url}/token", "client_id": "a", "client_secret": "b", "ca": authority[0]}
    settings = {f"kafka_token.{name}": value for name, value in own.items()}
    said = doctor(settings | {"proxy.url": proxy.url, "kafka": f"127.0.0.1:{free_port()}"})[1]
    assert "HTTP 401 (no_such_client)" in said
    assert sources(site) == [SOURCE]


def doctor(settings):
    done = run(BIN / "warden", "doctor", "--servers", env=variables(settings))
    assert PASSWORD not in done.stdout + done.stderr
    return done.returncode, " ".join(done.stdout.split())


def test_doctor(proxy):
    for settings, code, says in [
        ({}, 0, "proxy holds"),
        ({"proxy.resolves_names": True}, 0, "names weak"),
        ({"proxy.url": f"http://127.0.0.1:{proxy.port}"}, 1, "wants another login"),
        ({"proxy.url": proxy.url.replace("warden:", "other:")}, 1, "wants another login"),
        ({"proxy.url": f"http://127.0.0.1:{free_port()}"}, 1, "did not answer"),
        ({"proxy.except": ["a b"]}, 1, "proxy.except"),
    ]:
        found = doctor({"proxy.url": proxy.url} | settings)
        assert (found[0], says in found[1]) == (code, True), found


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"proxy.url": "127.0.0.1:3128"}, "has to start with http://"),
        ({"proxy.url": f"socks5://u:{PASSWORD}@127.0.0.1:1080"}, "SOCKS"),
        ({"proxy.url": f"http://u:{PASSWORD}@127.0.0.1"}, "port"),
        ({"proxy.url": f"http://{PASSWORD}@127.0.0.1:3128"}, "USER:PASSWORD"),
        ({"proxy.url": "file:proxy"}, "absolute"),
        ({"proxy.except": ["example.org"]}, "needs proxy.url"),
        ({"proxy.url": "http://127.0.0.1:3128", "proxy.except": [".example.org"]}, "*.example.org"),
        ({"proxy.url": "http://127.0.0.1:3128", "proxy.except": ["10.1.2.3/8"]}, "first address"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_the_start(settings, why):
    for program, command in [("warden", "serve"), ("warden-executor", "doctor")]:
        done = run(BIN / program, command, env=variables(settings))
        assert (done.returncode != 0, why in done.stderr) == (True, True), done.stderr
        assert PASSWORD not in done.stderr
