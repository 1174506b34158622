"""`warden user`, and signing in."""

import json
import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from harness import BIN, json_lines
from harness.programs import PATIENCE, environment
from harness.web import PASSWORD, Client, asking_rules, link, signed_in


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(asking_rules(), executors=0)
    assert s.run("user", "list").stdout == ""
    s.add_user("approver1", password=PASSWORD + "\r\n")
    return s


def account(s, name):
    return next(a for a in json_lines(s.run("user", "list", "--json").stdout) if a["name"] == name)


def signin_events(s, actor):
    query = "SELECT kind FROM audit_events WHERE actor = %s AND kind LIKE 'signin.%%' ORDER BY id"
    return [row["kind"] for row in s.sql(query, actor)]


def test_accounts_are_added_changed_and_audited(s):
    s.run("user", "add", "sre-oncall", "--role", "auditor", "--group", "sre, db,sre")
    assert account(s, "sre-oncall")["groups"] == ["sre", "db"]
    s.run("user", "set", "sre-oncall", "--role", "admin")
    s.run("user", "set", "sre-oncall", "--group", "")
    s.run("user", "disable", "sre-oncall")
    assert s.run("user", "token", "sre-oncall", check=False).returncode == 1
    s.run("user", "enable", "sre-oncall")
    assert account(s, "sre-oncall") == {
        "name": "sre-oncall",
        "role": "admin",
        "groups": [],
        "has_password": False,
        "disabled": False,
    }
    events = s.sql("SELECT kind, payload FROM audit_events WHERE kind LIKE 'account.%' ORDER BY id")
    kinds = [e["kind"] for e in events if json.loads(e["payload"])["name"] == "sre-oncall"]
    assert kinds == [f"account.{v}" for v in ("added", "changed", "changed", "disabled", "enabled")]


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("add approver1 --role admin", "already"),
        ("add APPROVER1 --role admin", "already"),
        ("add a,b --role admin", "a name is"),
        ("add new --role boss", "unknown role"),
        ("add new --role admin --group a,,b", "is no group"),
        ("add new --role admin --password-stdin", "at least 8"),
        ("add new --role admin --password secret", "unexpected argument"),
        ("password approver1", "--password-stdin"),
        ("set approver1", "what to change"),
        ("token nobody", "no account"),
        ("link approver1 --request 123", "no request"),
    ],
)
def test_mistakes_change_nothing(s, words, why):
    before = s.sql("SELECT * FROM accounts ORDER BY name")
    done = s.run("user", *words.split(), input="short\n", check=False)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert why in done.stderr
    assert s.sql("SELECT * FROM accounts ORDER BY name") == before


def test_a_password_is_typed_without_echo(s):
    s.add_user("typist")
    ours, theirs = pty.openpty()
    argv = ["setsid", "--ctty", "--wait", BIN / "warden", "user", "password", "typist"]
    with subprocess.Popen(argv, stdin=theirs, env=environment(s.env())) as process:
        os.close(theirs)
        screen = b""
        for prompt in (b"New password: ", b"Once more: "):
            while not screen.endswith(prompt):
                screen += os.read(ours, 100)
            os.write(ours, b"typed-in-secret\n")
        assert process.wait(PATIENCE) == 0
    os.close(ours)
    assert b"typed" not in screen
    assert Client(s).sign_in("typist", "typed-in-secret").status == 303


def test_only_the_right_password_signs_in(s):
    s.add_user("link-only")
    for name, password in [
        ("approver1", "wrong"),
        ("approver1", ""),
        ("link-only", ""),
        ("\0", ""),
    ]:
        client = Client(s)
        assert client.sign_in(name, password).status == 403
        assert not client.signed_in()
    reply = client.sign_in("approver1")
    assert "HttpOnly; SameSite=Lax" in reply.headers["Set-Cookie"]
    assert "Secure" not in reply.headers["Set-Cookie"]
    assert client.signed_in()
    assert account(s, "approver1")["has_password"]
    [row] = s.sql("SELECT password_hash FROM accounts WHERE name = 'approver1'")
    assert row["password_hash"].startswith("$argon2id$")


def test_another_site_cannot_sign_a_browser_in(s):
    fields = {"name": "approver1", "password": PASSWORD}
    fields["token"] = link(s, "approver1").split("token=")[1]
    theirs = Client(s).get("/signin").field("csrf")
    fresh, visited = Client(s), Client(s)
    own = visited.get("/signin").field("csrf")
    for path in ("/signin", "/signin/link"):
        assert fresh.post(path, csrf=theirs, **fields).status == 403
        assert visited.post(path, csrf=theirs, **fields).status == 403
        assert visited.post(path, {"Origin": "https://a.example"}, csrf=own, **fields).status == 403
    assert not fresh.signed_in()
    assert not visited.signed_in()
    assert visited.post("/signin/link", csrf=own, **fields).status == 303


def test_signing_in_returns_to_our_page_and_never_to_another_site(s):
    client = Client(s)
    form = client.get(client.get("/requests/abc?x=1").headers["Location"])
    reply = client.sign_in("approver1", next=form.field("next"))
    assert reply.headers["Location"] == "/requests/abc?x=1"
    for target in ("//a.example", "https://a.example", "/%5Ca.example", "/%09/a", "/%0D%0AX:1", ""):
        assert client.get(f"/signin?next={target}").headers["Location"] == "/"


@pytest.mark.parametrize("exists", [True, False])
def test_guessing_is_throttled_and_cannot_flood_the_trail(s, exists):
    name = "guessed" if exists else "never-added"
    if exists:
        s.add_user(name, password=PASSWORD)
    statuses = [Client(s).sign_in(name, f"guess {n}").status for n in range(12)]
    assert statuses == [403] * 10 + [429] * 2
    assert Client(s).sign_in(name).status == 429
    assert Client(s).sign_in("approver1").status == 303
    if not exists:
        assert signin_events(s, "") == ["signin.failed"]
        return
    assert signin_events(s, name) == ["signin.failed", "signin.throttled"]
    assert signed_in(s, name).signed_in()
    s.sql("UPDATE signin_attempts SET ends_at = now() WHERE count >= 10")
    assert Client(s).sign_in(name).status == 303


def test_a_link_works_once_and_a_preview_does_not_use_it_up(s):
    s.add_user("linked")
    path = link(s, "linked").removeprefix(s.url)
    first, second = Client(s), Client(s)
    forms = [client.get(path) for client in (first, second)]
    assert not first.signed_in()
    for client, form, status in zip((first, second), forms, (303, 403), strict=True):
        fields = {name: form.field(name) for name in ("csrf", "token")}
        assert client.post("/signin/link", **fields).status == status
    assert (first.signed_in(), second.signed_in()) == (True, False)
    assert Client(s).get(path).status == 403
    assert signin_events(s, "linked") == ["signin.succeeded"]


def test_links_and_sessions_expire(s):
    s.add_user("late")
    browser, path = signed_in(s, "late"), link(s, "late").removeprefix(s.url)
    age = "UPDATE tokens SET expires_at = expires_at - %s::interval WHERE subject = 'late'"
    s.sql(age, "1 hour")
    assert (Client(s).get(path).status, browser.signed_in()) == (403, True)
    s.sql(age, "11 hours")
    assert not browser.signed_in()


@pytest.mark.parametrize(("verb", "api"), [("password", 200), ("disable", 401), ("revoke", 401)])
def test_changes_end_sessions(s, verb, api):
    name = f"after-{verb}"
    script = Client(s, s.add_user(name))
    browser, path = signed_in(s, name), link(s, name).removeprefix(s.url)
    assert browser.signed_in()
    flags = ["--password-stdin"] if verb == "password" else []
    s.run("user", verb, name, *flags, input=PASSWORD)
    s.run("user", "enable", name)
    assert not browser.signed_in()
    assert Client(s).get(path).status == 403
    assert script.get("/v1/approvals").status == api


def test_signing_out_ends_the_session_on_the_server(s):
    browser, copy = signed_in(s, "approver1"), Client(s)
    copy.cookies = dict(browser.cookies)
    assert browser.post("/signout").status == 403
    assert copy.signed_in()
    assert browser.post("/signout", csrf=browser.get("/").field("csrf")).status == 303
    assert not copy.signed_in()


def test_two_passwords_are_checked_at_once_and_a_third_is_turned_away(stack):
    s = stack(asking_rules(), executors=0)
    s.add_user("slow", password=PASSWORD)
    assert Client(s).sign_in("slow").status == 303
    endless = f"$argon2id$v=19$m=8,t=4000000000,p=1${'A' * 22}${'A' * 43}"
    s.sql("UPDATE accounts SET password_hash = %s", endless)
    with ThreadPoolExecutor(3) as pool:
        attempts = [pool.submit(Client(s).sign_in, "slow") for _ in range(3)]
        try:
            assert next(as_completed(attempts)).result().status == 429
            assert sum(attempt.done() for attempt in attempts) == 1
        finally:
            s.wardens[0].kill()
