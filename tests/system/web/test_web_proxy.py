"""Client addresses, proxies and single sign-on. Other addresses of loopback play the hosts."""

import http.client
from contextlib import ExitStack, closing

import pytest

from harness import wait_for
from harness.web import PASSWORD, Client, ask, asking_rules, button, signed_in

PROXY, STRANGER, NEIGHBOUR = "127.0.1.1", "127.0.2.1", "127.0.2.2"
USER = "X-Forwarded-User"
CAP = 8


@pytest.fixture(scope="module")
def s(module_stack):
    settings = {
        "trusted_proxies": ["127.0.1.0/24"],
        "sso_header": USER,
        "connections_per_address": CAP,
    }
    s = module_stack(asking_rules(), settings, executors=0)
    s.add_user("approver1", password=PASSWORD)
    s.add_user("approver2")
    s.add_user("former")
    s.run("user", "disable", "former")
    return s


def client(s, source, headers):
    made = Client(s, source=source)
    made.headers = headers
    return made


def test_the_header_counts_only_from_the_proxy_and_for_an_enabled_account(s):
    assert client(s, PROXY, {USER: "approver1"}).signed_in()
    for source in (STRANGER, "127.0.0.1"):
        forged = client(s, source, {USER: "approver1", "X-Forwarded-For": PROXY})
        assert forged.get("/").status == 303
    assert client(s, PROXY, {}).get("/").status == 303
    assert client(s, PROXY, {USER: "approver1"}).get("/v1/approvals").status == 401
    twice = {USER: "approver1", USER.lower(): "approver2"}
    for headers in ({USER: "former"}, {USER: "<b>nobody"}, twice):
        stranger = client(s, PROXY, headers)
        stranger.cookies = signed_in(s, "approver1").cookies
        reply = stranger.get("/")
        assert (reply.status, "<b>" in reply.text) == (403, False)
        assert "no enabled account" in reply.text


def test_forms_are_still_guarded(s):
    asked = ask(s, "web_only")
    person, other = (client(s, PROXY, {USER: name}) for name in ("approver1", "approver2"))
    csrf = person.get("/").field("csrf")
    other.cookies = dict(person.cookies)
    assert asked.decide_on_page("approve", other, csrf=csrf).status == 403
    assert asked.decide_on_page("approve", person, csrf=None).status == 403
    assert asked.decide_on_page("approve", person, {"Sec-Fetch-Site": "cross-site"}).status == 403
    cookieless = client(s, PROXY, person.headers)
    assert cookieless.post(asked.path + "/approve", csrf=csrf, digest=asked.digest).status == 403
    assert asked.decide_on_page("approve", person, csrf=csrf).status == 303
    assert asked.result()["decided_by"] == ["approver1"]


def test_a_browser_is_signed_in_only_where_it_is_configured(s, new_page):
    asked = ask(s, "anyone")
    page = new_page(extra_http_headers={USER: "approver2"})
    proxied = {"trusted_proxies": "127.0.0.1"}
    page.goto(s.start_warden(proxied | {"sso_header": None}).url + asked.path)
    assert "/signin" in page.url
    page.goto(s.start_warden(proxied).url + asked.path)
    assert button(page, "Sign out").count() == 0
    button(page, "Approve").click()
    assert asked.result()["decided_by"] == ["approver2"]


def test_guessing_is_throttled_by_address(s):
    guesser = client(s, STRANGER, {})
    assert guesser.sign_in("name1", "wrong").status == 403
    s.sql(
        "UPDATE signin_attempts SET count = 49 WHERE name_digest = encode(sha256(%s), 'hex')",
        f"from {STRANGER}".encode(),
    )
    assert client(s, STRANGER, {}).sign_in("approver1").status == 303  # costs nothing
    assert guesser.sign_in("name2", "wrong").status == 403
    assert guesser.sign_in("name3", "wrong").status == 429

    for source, forwarded, status in [
        (STRANGER, NEIGHBOUR, 429),
        (PROXY, f"{NEIGHBOUR}, {STRANGER}", 429),
        (PROXY, f"{STRANGER}, {NEIGHBOUR}", 303),
    ]:
        reply = client(s, source, {"X-Forwarded-For": forwarded}).sign_in("approver1")
        assert reply.status == status
    events = s.sql("SELECT kind, payload FROM audit_events WHERE kind ~ '^signin' ORDER BY id")
    assert [event["kind"] for event in events[-2:]] == ["signin.throttled", "signin.succeeded"]
    assert STRANGER in events[-2]["payload"]
    assert NEIGHBOUR in events[-1]["payload"]


def is_served(s, held, source):
    connection = http.client.HTTPConnection(s.listen, source_address=(source, 0))
    held.enter_context(closing(connection))
    try:
        connection.request("GET", "/healthz")
        return bool(connection.getresponse().read())
    except ConnectionError:
        return False


def test_one_address_cannot_take_all_connections(s):
    greedy = "127.0.3.1"
    with ExitStack() as held:
        assert [is_served(s, held, greedy) for _ in range(CAP + 1)] == [True] * CAP + [False]
        assert is_served(s, held, NEIGHBOUR)
        for source in (PROXY, "127.0.0.1"):
            assert all(is_served(s, held, source) for _ in range(CAP + 1))
    with ExitStack() as held:
        wait_for(lambda: is_served(s, held, greedy), "its connections to be given back")


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"trusted_proxies": None}, "`sso_header` needs `trusted_proxies`"),
        ({"trusted_proxies": ["proxy.example"]}, "neither an address nor a range"),
        ({"sso_header": "X-User:"}, "a header's name"),
    ],
)
def test_a_doubtful_setting_stops_the_start(s, settings, why):
    done = s.run("serve", settings=settings | {"signing_key": s.key("warden")[0]}, check=False)
    assert done.returncode != 0
    assert why in done.stderr
