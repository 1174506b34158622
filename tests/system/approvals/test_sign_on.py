"""Single sign-on against a real OpenID provider, which a test can also make misbehave."""

import base64
import json
import re
import secrets
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from harness import axe, wait_for
from harness.oidc import CLIENT_SECRET, Provider, sign_in, sign_in_client, visit_provider
from harness.programs import free_port
from harness.sites import Site, certify
from harness.slack import TEAM, wait_until_sent
from harness.web import PASSWORD, Client, ask, button, signed_in

RULES = """
version: 1
agents:
  worker: {auth: topic, team: developers, tools: [commit, two, deploy]}
  helpdesk: {auth: topic, team: support, tools: [commit]}
tools:
  commit: {parameters: {text: {type: string}}}
  two: {parameters: {text: {type: string}}}
  deploy: {parameters: {text: {type: string}}}
rules:
  - {id: deploys, tool: deploy, then: ask, approval: {signed_in_within: 10m}}
  - {id: commits, tool: commit, then: ask}
  - {id: pairs, tool: two, then: ask, approval: {count: 2}}
"""
NOW = int(time.time())
DAY = 86400


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Provider(tmp_path_factory.mktemp("provider")) as provider:
        yield provider


@pytest.fixture(autouse=True)
def honest(provider):
    provider.control(tamper=None)


@pytest.fixture(scope="module")
def s(module_stack, provider, slack):
    settings = provider.settings(admins=["warden-admins"], auditors=["audit"])
    s = module_stack(RULES, settings | slack.bot_settings(messages_per_minute=100), executors=0)
    provider.add_warden(s.url)
    return s


@pytest.fixture
def other(s, provider):
    """other(settings) starts a further warden on that database, as a client of its own."""
    started = []

    def start(settings, **metadata):
        listen, client_id = f"127.0.0.1:{free_port()}", secrets.token_hex(4)
        own = {"listen": listen, "url": f"http://{listen}", "oidc.client_id": client_id}
        started.append(s.start_warden(own | settings))
        started[-1].listen = listen
        provider.add_warden(own["url"], client_id, **metadata)
        return started[-1]

    yield start
    for warden in started:
        warden.stop()


def person(provider, groups=("developers",), **claims):
    login = "p" + secrets.token_hex(4)
    provider.add_person(login, groups, **claims)
    return login


def attempt(at, login):
    client = Client(at)
    return client, client.get(visit_provider(client, login))


def refusal(at, login):
    client, reply = attempt(at, login)
    assert reply.status == 403 and not client.signed_in(), reply.text
    return re.search(r'role="alert">(.*?)</p>', reply.text)[1]


def rights(s, login):
    rows = s.sql("SELECT role, groups FROM accounts WHERE subject = %s", login)
    return (rows[0]["role"], rows[0]["groups"]) if rows else None


def changed(path, **fields):
    query = dict(parse_qsl(urlsplit(path).query)) | fields
    return f"{urlsplit(path).path}?{urlencode({k: v for k, v in query.items() if v is not None})}"


def test_two_teams_sign_in_in_a_browser_and_see_their_own(s, provider, browser):
    with browser.new_context() as first, browser.new_context() as second:
        helper = sign_in(first.new_page(), f"{s.url}/agents", person(provider, ["support"]))
        assert helper.url == f"{s.url}/agents"
        assert "helpdesk" in helper.content() and "worker" not in helper.content()

        sign_in_client(s, login := person(provider))
        asked = ask(s, "commit")
        assert helper.goto(s.url + asked.path).status == 404
        page = second.new_page()
        page.goto(s.url)
        assert axe.violations(page) == {}
        button(sign_in(page, s.url + asked.path, login), "Approve").click()
        assert asked.result()["status"] == "allowed"
    [event, _] = s.sql("SELECT payload FROM audit_log WHERE kind ~ 'signin' AND actor = %s", login)
    assert event["payload"]["by"] == "oidc"


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (["support", "developers", "support"], ("approver", ["developers", "support"])),
        (["developers", "*", "a,support", "two words", ""], ("approver", ["developers"])),
        (["audit", "developers"], ("auditor", ["audit", "developers"])),
        (["audit", "warden-admins"], ("admin", ["audit", "warden-admins"])),
        (["*"], None),
        (["Developers", "sales", "warden-admins\0"], None),
        ([], None),
    ],
)
def test_the_role_and_groups_come_from_claims(s, provider, groups, expected):
    client, _ = attempt(s, login := person(provider, groups))
    assert (rights(s, login), client.signed_in()) == (expected, expected is not None)


def test_an_account_follows_its_subject_and_its_claims(s, provider):
    sign_in_client(s, person(provider))
    earlier = sign_in_client(s, login := person(provider))
    token = s.run("user", "token", login).stdout.strip()
    asked = ask(s, "two")
    assert asked.decide("approve", token).returncode == 0

    provider.add_person(login, ["support"], preferred_username="renamed")
    sign_in_client(s, login)
    assert s.sql("SELECT name FROM accounts WHERE subject = %s", login) == [{"name": login}]
    assert earlier.get(asked.path).status == 404
    assert [a["name"] for a in Client(s, token).get("/v1/agents").json["agents"]] == ["helpdesk"]

    provider.add_person(login, [])
    assert "no group that has a role" in refusal(s, login)
    assert not earlier.signed_in()
    assert re.search(f"{login} +none +sign-on", s.run("user", "list").stdout)
    provider.add_person(login, ["developers"])
    assert sign_in_client(s, login).signed_in()
    assert Client(s, token).get("/v1/agents").status == 401
    sign_in_client(s, login)
    events = s.sql(
        "SELECT payload ->> 'role' AS role, payload -> 'groups' AS groups FROM audit_log"
        " WHERE actor = 'oidc:provider' AND payload ->> 'name' = %s ORDER BY number",
        login,
    )
    developer = ("approver", ["developers"])
    expected = [developer, ("approver", ["support"]), ("none", []), developer]
    assert [(event["role"], event["groups"]) for event in events] == expected

    s.run("user", "disable", login)
    assert "disabled" in refusal(s, login)


def test_no_way_in_outlasts_the_providers_word(s, provider, slack):
    session = sign_in_client(s, login := person(provider))
    api = Client(s, s.run("user", "token", login).stdout.strip())
    s.run("user", "set", login, "--slack", f"{TEAM}:U0LEAVER")
    asked = ask(s, "commit")
    wait_until_sent(s)
    approve = slack.about(asked.id)[0].buttons()["Approve"]
    [row] = s.sql("SELECT confirmed_until FROM accounts WHERE name = %s", login)
    assert 6 * DAY < row["confirmed_until"] / 1000 - time.time() <= 7 * DAY

    s.sql("UPDATE accounts SET confirmed_until = 1 WHERE name = %s", login)
    assert (session.signed_in(), api.get("/v1/agents").status) == (False, 401)
    assert "through the provider first" in s.run("user", "link", login, check=False).stderr
    assert "Sign in on the web page" in slack.click(s, approve, "U0LEAVER").text
    sign_in_client(s, login)
    assert api.get("/v1/agents").status == 200
    slack.click(s, approve, "U0LEAVER")
    assert asked.result()["status"] == "allowed"


def test_a_name_takes_no_account_over_unless_an_operator_ties_it(s, provider):
    old = Client(s, s.add_user("veteran", role="admin", password=PASSWORD))
    login = person(provider, preferred_username="Veteran")
    said = refusal(s, login)
    assert "already an account" in said and f"your subject is {login}" in said
    assert Client(s).sign_in("veteran").status == 303

    s.run("user", "set", "veteran", "--subject", login)
    assert (Client(s).sign_in("veteran").status, old.get("/v1/agents").status) == (403, 401)
    assert "veteran" in sign_in_client(s, login).get("/").text
    assert rights(s, login) == ("approver", ["developers"])
    for words in (
        ["set", "veteran", "--role", "admin"],
        ["password", "veteran", "--password-stdin"],
    ):
        assert "through the provider" in s.run("user", *words, input=PASSWORD, check=False).stderr
    s.add_user("second")
    taken = s.run("user", "set", "second", "--subject", login, check=False)
    assert "belongs to veteran" in taken.stderr
    s.run("user", "set", "veteran", "--subject", "", "--role", "auditor")
    assert "already an account" in refusal(s, login)


@pytest.mark.parametrize(
    ("tamper", "cause"),
    [
        ({"claims": {"exp": NOW - 120}}, "expired"),
        ({"claims": {"exp": None}}, "missing or malformed"),
        ({"claims": {"exp": str(NOW + DAY)}}, "missing or malformed"),
        ({"claims": {"iat": NOW + DAY}}, "from the future"),
        ({"claims": {"nbf": NOW + DAY}}, "from the future"),
        ({"claims": {"auth_time": NOW + DAY}}, "from the future"),
        ({"claims": {"iss": "http://127.0.0.1"}}, "another issuer"),
        ({"claims": {"aud": "another"}}, "another client"),
        ({"claims": {"aud": ["warden", "another"]}}, "another client"),
        ({"claims": {"azp": "another"}}, "another client"),
        ({"claims": {"nonce": None}}, "another sign-in"),
        ({"claims": {"sub": ""}}, "subject is missing"),
        ({"claims": {"sub": "somebody-else"}}, "about somebody else"),
        ({"claims": {"groups": [["developers"]]}}, "not a list of names"),
        ({"claims": {"preferred_username": "<b>"}}, "cannot name an account"),
        ({"header": {"alg": "none"}}, "algorithm"),
        ({"header": {"alg": "HS256"}}, "algorithm"),
        ({"header": {"alg": "ES256"}, "key": "foreign"}, "not signed by a key"),
        ({"header": {"kid": "unknown"}}, "not signed by a key"),
        ({"header": {"crit": ["new"], "new": 1}}, "extension"),
        ({"whole": "a.b.c.d.e"}, "malformed"),
        ({"claims": {}}, None),
        ({"claims": {"exp": NOW + DAY + 0.5, "aud": ["warden"]}}, None),
        ({"claims": {"aud": ["another", "warden"], "azp": "warden"}}, None),
        ({"claims": {"groups": "developers"}}, None),
    ],
)
def test_an_id_token_is_checked(s, provider, tamper, cause):
    provider.control(tamper=tamper)
    login = person(provider)
    if cause:
        assert cause in refusal(s, login) and rights(s, login) is None
    else:
        assert sign_in_client(s, login).signed_in()


def test_a_token_cannot_be_replayed_or_altered(s, provider):
    sign_in_client(s, login := person(provider))
    token = provider.control()["lastToken"]
    sign_in_client(s, login)
    head, _, signature = token.split(".")
    altered = f"{head}.{provider.control()['lastToken'].split('.')[1]}.{signature}"
    for whole, cause in [(token, "another sign-in"), (altered, "not signed by a key")]:
        provider.control(tamper={"whole": whole})
        assert cause in refusal(s, login)


def test_the_way_back_works_once_and_in_its_own_browser(s, provider):
    client, stranger, login = Client(s), Client(s), person(provider)
    back = visit_provider(client, login, "/signin/oidc?next=/agents")
    strangers = visit_provider(stranger, login)
    fields = dict(parse_qsl(urlsplit(back).query))
    for who, path, cause in [
        (stranger, back, "not begun in this browser"),
        (Client(s), back, "not begun in this browser"),
        (client, changed(back, state=None), "not begun in this browser"),
        (client, changed(back, state=fields["state"] + "2f"), "not begun in this browser"),
        (client, changed(back, iss="http://127.0.0.1"), "another provider"),
        (client, changed(back, code="made-up"), "of another sign-in"),
        (client, changed(back, code=dict(parse_qsl(urlsplit(strangers).query))["code"]), "code"),
        (client, visit_provider(client, ""), "access_denied"),
    ]:
        reply = who.get(path)
        assert (reply.status, cause in reply.text, who.signed_in()) == (403, True, False), path
    copy = Client(s)
    copy.cookies = dict(client.cookies)
    for _ in ("the first time", "a reload"):
        assert client.get(back).headers["Location"] == "/agents" and client.signed_in()
    assert "used up" in copy.get(back).text and not copy.signed_in()

    back = visit_provider(client, login, "/signin/oidc?next=//127.0.0.1:9/")
    assert client.get(back).headers["Location"] == "/"


def test_keys_rotate_and_a_withdrawn_one_stops_at_once(s, provider):
    login = person(provider)
    for algorithm in ("ES256", "PS256", "ES512", "RS256"):
        sign_in_client(s, login)
        old = provider.control()["lastToken"]
        provider.rotate(algorithm)
        provider.control(tamper={"whole": old})
        assert "not signed by a key" in refusal(s, login)
        provider.control(tamper=None)
    assert sign_in_client(s, login).signed_in()


def test_other_claims_names_and_a_public_client_without_passwords(s, provider, other):
    settings = {
        "passwords": False,
        "oidc.client_secret": None,
        "oidc.name_claim": "email",
        "oidc.roles_claim": "access.roles",
        "oidc.approvers": ["may approve"],
        "oidc.groups": {"developers": ["/eng/web", "/eng/api"], "*": "Every Team"},
    }
    warden = other(settings, token_endpoint_auth_method="none")
    claims = {"access": {"roles": ["may approve"]}, "email_verified": True}
    login = person(provider, ["/eng/api", "support"], email="dev@example.org", **claims)
    assert "dev@example.org" in sign_in_client(warden, login).get("/").text
    assert rights(s, login) == ("approver", ["developers"])
    sign_in_client(warden, login := person(provider, ["Every Team"], email="a@b", **claims))
    assert rights(s, login) == ("approver", ["*"])
    assert "access.roles" in refusal(warden, person(provider, ["/eng/api"], email="c@d"))
    assert "oidc.name_claim" in refusal(warden, person(provider, **claims))
    unverified = claims | {"email": "e@f", "email_verified": False}
    assert "not verified" in refusal(warden, person(provider, **unverified))

    s.add_user("local", password=PASSWORD)
    client = Client(s)
    form = {"csrf": client.get("/signin").field("csrf"), "name": "local", "password": PASSWORD}
    client.listen = warden.listen
    assert 'type="password"' not in client.get("/signin").text
    assert "switched off" in client.post("/signin", **form).text and not client.signed_in()
    client.listen = s.listen
    assert client.post("/signin", **form).status == 303
    by_link = signed_in(s, "local")
    by_link.listen = warden.listen
    assert by_link.signed_in()


def test_the_secret_in_a_form_and_claims_in_the_token(s, provider, other):
    provider.control(claims_in_token=True, auth_methods=["client_secret_post"])
    try:
        warden = other({}, token_endpoint_auth_method="client_secret_post")
        before = provider.calls("/me")
        assert sign_in_client(warden, person(provider)).signed_in()
        assert provider.calls("/me") == before > 0
    finally:
        provider.clients.popitem()
        provider.control(claims_in_token=False, auth_methods=None)
        provider.add_warden(s.url)


def age_sessions(s, name):
    s.sql("UPDATE tokens SET proved_at = proved_at - 601000 WHERE subject = %s", name)


def test_a_rule_demands_a_recent_sign_in(s, provider, browser):
    with browser.new_context() as context:
        page = sign_in(context.new_page(), s.url, login := person(provider))
        fresh, late = ask(s, "deploy"), ask(s, "deploy")
        page.goto(s.url + fresh.path)
        assert "within 10m of signing in" in page.content()
        assert "Sign in again" not in page.content()
        button(page, "Approve").click()
        assert fresh.result()["status"] == "allowed"

        age_sessions(s, login)
        token = s.run("user", "token", login).stdout.strip()
        assert "only on the web page" in late.decide("approve", token).stderr
        page.goto(s.url + late.path)
        page.locator("#note").fill("typed first")
        button(page, "Sign in again").click()
        page.wait_for_url(f"{s.url}/signin?again=1&next={late.path}")
        page.goto(s.url + late.path)
        assert page.locator("#note").input_value() == "typed first"
        page.locator("#note").fill("typed before")
        button(page, "Approve").click()
        page.wait_for_url(f"{s.url}/signin?again=1&next={late.path}")
        assert late.status() == "pending" and axe.violations(page) == {}
        sign_in(page, page.url, login)  # the provider knows the browser, and has to ask anyway
        assert page.url == s.url + late.path
        assert page.locator("#note").input_value() == "typed before"
        button(page, "Approve").click()
        assert late.result()["status"] == "allowed"


@pytest.mark.parametrize("auth_time", [NOW - 3600, None], ids=["old", "missing"])
def test_the_providers_time_of_the_sign_in_counts(s, provider, auth_time):
    provider.control(tamper={"claims": {"auth_time": auth_time}})
    client = sign_in_client(s, login := person(provider))
    asked = ask(s, "deploy")
    assert "again=1" in asked.decide_on_page("approve", client).headers["Location"]
    reply = client.get(visit_provider(client, login, "/signin/oidc?again=1"))
    assert (reply.status, "asked you afresh" in reply.text) == (403, True)
    asked.decide_on_page("deny", client)
    assert asked.result()["status"] == "rejected"


def test_a_tightened_rule_does_not_count_an_approval_of_an_old_session(s):
    for name in ("old", "new"):
        s.add_user(name, groups=["developers"], password=PASSWORD)
    old, new = signed_in(s, "old"), signed_in(s, "new")
    age_sessions(s, "old")
    asked = ask(s, "two")
    assert asked.decide_on_page("approve", old).status == 303
    s.reload_rules(RULES.replace("count: 2", "count: 2, signed_in_within: 10m"))
    try:
        asked.decide_on_page("approve", new)
        asked.decide_on_page("approve", old)
        assert asked.status() == "pending"
        csrf = old.get("/signin?again=1").text.rpartition('name="csrf" value="')[2][:64]
        assert old.post("/signin", csrf=csrf, name="old", password=PASSWORD).status == 303
        asked.decide_on_page("approve", old)
        assert asked.result()["status"] == "allowed"
    finally:
        s.reload_rules(RULES)
    s.run("audit", "verify")  # which holds each stored age against an event


def test_a_proxys_sign_in_is_never_recent(s, other):
    s.add_user("proxied", groups=["developers"])
    warden = other({"trusted_proxies": ["127.0.0.1"], "sso_header": "X-User"})
    asked, client = ask(s, "deploy"), signed_in(s, "proxied")
    client.listen, client.headers = warden.listen, {"X-User": "proxied"}
    reply = asked.decide_on_page("approve", client)
    assert (reply.status, "recent sign-in" in reply.text) == (403, True)
    client.headers = {}
    asked.decide_on_page("approve", client)
    assert asked.result()["status"] == "allowed"


def test_terms_that_contradict_a_recent_sign_in_are_refused(warden, tmp_path):
    def check(more):
        (tmp_path / "r.yaml").write_text(RULES.replace("10m", f"10m, {more}"))
        request = '{"tool_name": "deploy", "parameters": {"text": "x"}}'
        return warden("check", "--rules", tmp_path / "r.yaml", "--agent", "worker", input=request)

    assert "a grant approves while" in check("grant: {for: 1h}").stderr
    assert "only on the web page" in check("web_only: false").stderr
    assert "at most 10m after signing in" in check("count: 1").stdout


def test_a_provider_that_is_down_stops_nothing_else(s, provider, other):
    warden = other({"oidc.issuer": f"http://127.0.0.1:{free_port()}"})
    reply = Client(warden).get("/signin/oidc")
    assert (reply.status, "log says why" in reply.text) == (503, True)
    wait_for(lambda: "openid-configuration: no answer" in warden.log(), "the cause in the log")
    assert Client(warden).get("/healthz").status == 200


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"oidc.issuer": None}, '"oidc.issuer" is missing'),
        ({"oidc.client_id": None}, '"oidc.client_id" is missing'),
        ({"url": None}, '"url" is missing'),
        ({"url": "http://warden.invalid"}, "url has to use https"),
        ({"oidc.issuer": "http://id.invalid"}, "oidc.issuer has to use https"),
        ({"oidc.issuer": "id.invalid"}, "starts with https://"),
        ({"oidc.issuer": "https://me:pw@id.invalid"}, "no login"),
        ({"oidc.issuer": "https://id.invalid/.well-known/openid-configuration"}, "ends before"),
        ({"oidc.client_secret": "file:/nonexistent"}, "oidc.client_secret"),
        ({"oidc.ca": __file__ + ".none"}, "oidc.ca"),
        ({"oidc.scopes": "profile email"}, "a list of words"),
        ({"oidc.groups": {"Customer Support": "support"}}, "warden's name for the group"),
        ({"oidc.trust_claims_for": "5s"}, "at least 1m"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_settings_are_refused_at_the_start(s, settings, cause):
    done = s.run("serve", settings=settings | {"signing_key": s.key("warden")[0]}, check=False)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def report(s, settings=None):
    settings = {"kafka": None, "postgres": None} | (settings or {})
    done = s.run("doctor", "--servers", settings=settings, check=False)
    assert CLIENT_SECRET not in done.stdout
    assert done.returncode == ("FAILED" in done.stdout)
    return " ".join(done.stdout.split())


def test_the_doctor_asks_the_provider(s, provider):
    assert re.search("sign-on holds .* keys holds 1 .* client holds .*/oidc/callback", report(s))
    assert "client FAILED the provider refuses" in report(s, {"oidc.client_secret": "wrong"})
    assert "FAILED the provider calls itself" in report(s, {"oidc.issuer": provider.issuer + "/"})
    assert "sign-on FAILED" in report(s, {"oidc.client_id": None})
    assert "name the group support" in report(s, {"oidc.groups": {"developers": "eng"}})


def test_tls_a_private_ca_and_what_a_provider_may_not_offer(s, provider, tmp_path):
    """The real provider offers nothing so bad, so this is a server of two files."""
    ca, context = certify(tmp_path, "provider")
    with Site(context) as site:

        def offering(bits=2048, trusted=ca, **changes):
            n = base64.urlsafe_b64encode(b"\xff" * (bits // 8)).decode().rstrip("=")
            keys = {"keys": [{"kty": "RSA", "n": n, "e": "AQAB"}, {"kty": "oct", "k": n}]}
            names = ["authorization_endpoint", "token_endpoint", "jwks_uri"]
            metadata = {name: f"{site.url}/{name}" for name in names} | changes
            metadata |= {"issuer": site.url, "id_token_signing_alg_values_supported": ["RS256"]}
            for path, body in [
                ("/.well-known/openid-configuration", metadata),
                ("/jwks_uri", keys),
            ]:
                site.routes[path] = lambda call, body=body: call.answer(json.dumps(body).encode())
            return report(s, {"oidc.issuer": site.url, "oidc.ca": trusted})

        assert "keys holds 1 can sign" in offering()
        assert re.search("sign-on FAILED .* certificate", offering(trusted=None))
        assert "keys FAILED" in offering(bits=1024)
        assert "token_endpoint is missing, or is no https" in offering(
            token_endpoint=provider.token_url
        )
