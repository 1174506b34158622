"""Waiting and decided requests, by webhook and by e-mail."""

import base64
import secrets
import threading

import pytest
from standardwebhooks import Webhook

from harness import free_port, run, wait_for
from harness.programs import BIN, PATIENCE
from harness.remote import CANARY, MailServer
from harness.sites import certify
from harness.slack import Receiver, Slack, wait_until_sent
from harness.stack import variables
from harness.web import ask, ask_many, asking_rules

SECRET = "whsec_" + base64.b64encode(b"not a real key, but long enough").decode()
LIMIT = 20


def mail_settings(server, ca, **more):
    own = {"server": server.url, "ca": ca, "from": "warden@example.org", "to": "all@example.org"}
    own |= {"user": "bot", "password": CANARY}
    return {f"email.{name}": value for name, value in (own | more).items()}


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return certify(tmp_path_factory.mktemp("ca"), "notifications")


@pytest.fixture(scope="module")
def shared(module_stack, authority):
    rules = asking_rules()
    rules["agents"]["flooder"] = {"auth": "topic", "tools": ["anyone"]}
    rules["agents"]["teamed"] = {"auth": "topic", "tools": ["anyone"], "team": "sre"}
    rules["agents"]["worker"]["tools"].append("bash")
    rules["tools"]["bash"] = {"parameters": {"command": {"type": "command"}}}
    for name in "read", "write":
        rules["tools"][name] = {"parameters": {"path": {"type": "path"}}}
    rules["rules"] += [
        {"id": "reads", "tool": "read", "then": "ask", "reason": "It reads."},
        {
            "id": "files",
            "tool": "bash",
            "files": {"read": "read", "write": "write"},
            "then": "allow",
        },
        {"id": "rest", "tool": "bash", "uncovered": True, "then": "ask", "reason": "It is new."},
    ]
    with Receiver(authority[1]) as hook, MailServer(authority[1]) as mail:
        groups = {"sre": ["sre@example.org", "nobody@example.org"], "finance": "all@example.org"}
        settings = mail_settings(mail, authority[0], groups=groups, messages_per_minute=LIMIT)
        settings |= {
            "webhook.url": f"{hook.url}/all",
            "webhook.groups": {"sre": f"{hook.url}/secret-path"},
            "webhook.secret": SECRET,
            "webhook.ca": authority[0],
            "webhook.messages_per_minute": LIMIT,
        }
        s = module_stack(rules, settings, wardens=2, executors=0)
        s.hook, s.mail = hook, mail
        s.tokens = [s.add_user(f"approver{n}", groups=["*"]) for n in (1, 2)]
        yield s


@pytest.fixture
def s(shared):
    wait_until_sent(shared)
    shared.sql("DELETE FROM notice_posts")
    shared.hook.calls.clear()
    shared.mail.envelopes.clear()
    yield shared
    shared.hook.fault = None


def heard(s):
    """(path, type, data) of each call, once its signature is checked."""
    events = [(c.path, Webhook(SECRET).verify(c.body, dict(c.headers))) for c in list(s.hook.calls)]
    return [(path, event["type"], event["data"]) for path, event in events]


def subjects(s):
    return [envelope.message["Subject"] for envelope in s.mail.envelopes]


def logs(s):
    return "".join(warden.log() for warden in s.wardens)


def test_a_request_waits_and_is_decided_and_no_word_of_the_agents_is_sent(s):
    asked = ask(s, "two", {"text": "agents-own"}, justification="agents-own")
    wait_until_sent(s)
    again = ask(s, "two", {"text": "agents-own"})
    again.decide("approve", s.tokens[0])
    wait_until_sent(s)
    assert len(s.hook.calls) == len(s.mail.envelopes) == 1
    again.decide("approve", s.tokens[1])
    wait_until_sent(s)

    (_, first, waiting), (_, second, decided) = heard(s)
    assert (first, second) == ("request.waiting", "request.decided")
    assert waiting["id"] == decided["id"] == asked.id
    assert (waiting["url"], decided["url"]) == (s.url + asked.path, s.url + again.path)
    assert waiting["needs"] == [{"rule": "two-1", "reason": "This needs a person.", "count": 2}]
    assert (decided["status"], decided["decided_by"]) == ("allowed", ["approver1", "approver2"])

    assert subjects(s) == ["Approval needed: two for worker", "Approved: two for worker"]
    one, two = (envelope.message for envelope in s.mail.envelopes)
    assert s.url + asked.path in one.get_content().split()
    assert "Decided by approver1, approver2." in two.get_content()
    assert one["References"] == two["References"] and one["Message-ID"] != two["Message-ID"]
    assert not any("agents-own" in str(sent) for sent in (heard(s), one, two))


@pytest.mark.parametrize(
    ("command", "reason"), [("agents-own --now", "It is new."), ("cat /agents-own", "It reads.")]
)
def test_a_reason_that_quotes_the_request_is_sent_without_the_quote(s, command, reason):
    asked = ask(s, "bash", {"command": command})
    [row] = s.sql("SELECT needs FROM requests WHERE id = %s", asked.id)
    assert "agents-own" in row["needs"]
    wait_until_sent(s)
    [mail] = s.mail.envelopes
    for sent in str(heard(s)), mail.message.get_content():
        assert reason in sent and "agents-own" not in sent
    asked.decide("deny", s.tokens[0])


def test_each_way_to_end_is_told_once(s):
    ended = [ask(s, "anyone"), ask(s, "hurried"), ask(s, "shell", {"script": "true"})]
    ended[0].decide("deny", s.tokens[0])
    ended[2].decide("approve", s.tokens[0])
    assert ended[1].result()["status"] == "expired"
    wait_until_sent(s)
    ended.append(ask(s, "anyone"))
    s.run("agent", "freeze", "worker")  # which also cancels the approved one's job
    s.run("agent", "unfreeze", "worker")
    wait_until_sent(s)
    told = [(data["id"], data["status"]) for _, kind, data in heard(s) if kind == "request.decided"]
    statuses = ["rejected", "expired", "queued", "cancelled"]
    assert sorted(told) == sorted(zip([asked.id for asked in ended], statuses, strict=True))


def test_each_group_is_told_on_its_own_route(s):
    ask(s, "sre_and_finance")
    wait_until_sent(s)
    ask_many(s, "teamed", "anyone", [{}])
    wait_until_sent(s)
    assert [(path, data["agent"], data["group"]) for path, _, data in heard(s)] == [
        ("/secret-path", "worker", "sre"),
        ("/all", "worker", "finance"),
        ("/secret-path", "teamed", "sre"),
    ]
    sre, everybody = ["sre@example.org"], ["all@example.org"]
    assert [envelope.rcpt_tos for envelope in s.mail.envelopes] == [sre, everybody, sre]
    assert "email.groups.sre: the mail server refused some of its addresses" in logs(s)


def test_a_route_that_fails_holds_up_no_other_and_loses_nothing(s):
    s.hook.fault = lambda call: call.path != "/all" and (503, "", {"Retry-After": 3600})
    held = [ask(s, "sre"), ask(s, "sre")]
    other = ask(s, "anyone")
    wait_for(lambda: len(s.hook.calls) == 2 and len(s.mail.envelopes) == 3)
    s.hook.fault = None
    s.sql("UPDATE notice_pauses SET ends_at = now()")
    wait_until_sent(s)
    assert [data["id"] for *_, data in heard(s)] == [held[0].id, other.id, held[0].id, held[1].id]
    ids = [call.headers["webhook-id"] for call in s.hook.calls]
    assert ids[0] == ids[2] and len(set(ids)) == 3
    assert "webhook.groups.sre: the answer was HTTP 503" in logs(s)
    stored = str(s.sql("SELECT * FROM notice_posts") + s.sql("SELECT * FROM notice_pauses"))
    assert "secret-path" not in logs(s) + stored


def test_a_request_that_is_decided_before_its_turn_is_not_said_to_wait(s):
    released = threading.Event()
    s.hook.fault = lambda call: released.wait(PATIENCE) and None
    first = ask(s, "anyone")
    wait_for(lambda: s.hook.calls)
    late = ask(s, "anyone")
    late.decide("deny", s.tokens[0])
    released.set()
    wait_until_sent(s)
    told = [(kind, data["id"]) for _, kind, data in heard(s)]
    assert told == [("request.waiting", first.id), ("request.decided", late.id)]


def test_a_flood_is_folded_and_buries_no_other_agent(s):
    def let_a_minute_pass():
        s.sql("UPDATE notice_posts SET posted_at = posted_at - interval '1 minute'")
        s.sql("UPDATE notices SET not_before = now()")
        return not s.sql("SELECT id FROM notices LIMIT 1")

    ask_many(s, "flooder", "anyone", [{"text": secrets.token_hex(8)} for _ in range(200)])
    other = ask(s, "anyone")
    wait_for(lambda: other.id in [data.get("id") for *_, data in heard(s)])
    wait_for(lambda: "Approval needed: anyone for worker" in subjects(s))
    assert max(len(s.hook.calls), len(s.mail.envelopes)) <= LIMIT + 2
    wait_for(let_a_minute_pass)
    s.run("agent", "freeze", "flooder")
    wait_for(let_a_minute_pass)

    for ending in ("waiting", "decided"):
        flood = [d for _, kind, d in heard(s) if d["agent"] == "flooder" and kind.endswith(ending)]
        assert len({each for data in flood for each in data.get("ids") or [data["id"]]}) == 200
    assert heard(s)[-1][1] == "digest.decided"
    assert subjects(s)[-1] == "Decided: 200 requests of flooder"


def test_ntfy_teams_and_a_local_relay_hear_of_what_already_waits(stack, authority):
    rules = asking_rules()
    rules["rules"][0]["reason"] = "See [this](x)\nand é"
    s = stack(rules, executors=0)
    s.add_user("approver1", groups=["*"])
    asked = ask(s, "anyone")
    with Receiver() as hook, Slack() as slack, MailServer(None, tls=None) as relay:
        ntfy = {"webhook.format": "ntfy", "webhook.url": hook.url.replace("//", "//:tk_1@") + "/t"}
        mail = mail_settings(relay, None, user=None, password=None)
        s.start_warden(ntfy | mail | slack.bot_settings())
        wait_until_sent(s)
        s.wardens[-1].stop()
        assert len(slack.messages) == 1
        assert "and é" in relay.envelopes[0].message.get_content()
        [call] = hook.calls
        assert call.headers["Title"] == "Approval needed: anyone for worker"
        assert call.headers["Click"] == s.url + asked.path
        assert call.headers["Authorization"] == "Basic " + base64.b64encode(b":tk_1").decode()
        assert call.body.startswith(b"The agent worker asks to use anyone.\n")

        s.start_warden({"webhook.format": "teams", "webhook.groups": {"sre": hook.url}})
        _, asked = ask(s, "anyone"), ask(s, "sre")
        wait_for(lambda: not s.sql("SELECT id FROM notices WHERE sink = 'request_webhook'"))
        [attachment] = hook.calls[1].json["attachments"]
        assert len(hook.calls) == 2
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert {block["type"] for block in attachment["content"]["body"]} == {"RichTextBlock"}
    [link] = attachment["content"]["actions"]
    assert (link["type"], link["url"]) == ("Action.OpenUrl", s.url + asked.path)


def doctor(s, settings):
    only = {"postgres": None, "topic_acls_enforced": False}
    done = s.run("doctor", "--servers", settings=only | settings, check=False)
    assert CANARY not in done.stdout and "secret-path" not in done.stdout
    return done.returncode, " ".join(done.stdout.split())


def test_doctor_sends_nothing_and_names_what_is_wrong(s, authority):
    code, said = doctor(s, {})
    assert (code, said.count("webhook holds"), said.count("email holds")) == (0, 2, 1), said
    bare = MailServer(authority[1], tls=None)
    open_relay = MailServer(authority[1], offers_login=False)
    with bare, open_relay, MailServer(authority[1], tls="smtps") as smtps:
        for settings, wanted, says in [
            ({"email.server": smtps.url}, 0, "email holds"),
            ({"email.password": "a wrong one"}, 1, "refused email.user and email.password"),
            ({"email.ca": None}, 1, "set email.ca"),
            ({"email.server": bare.url}, 1, "offers no STARTTLS"),
            ({"email.server": open_relay.url}, 1, "offers no login"),
            ({"webhook.ca": None}, 1, "webhook.url: SSL peer certificate"),
            (
                {"webhook.url": f"http://127.0.0.1:{free_port()}"},
                1,
                "webhook.url: Couldn't connect",
            ),
            ({"webhook.format": "xml"}, 1, "notify FAILED"),
            (
                {"webhook.url": None, "email.to": None, "email.groups": {"sre": "a@b.org"}},
                0,
                "finance",
            ),
        ]:
            code, said = doctor(s, settings)
            assert (code, says in said) == (wanted, True), said
    assert bare.logins == s.hook.calls == s.mail.envelopes == []


HOOK = {"webhook.url": "https://127.0.0.1:1/secret-path", "webhook.secret": SECRET}
MAIL = {"email.server": "smtp://127.0.0.1:1", "email.from": "a@b.org", "email.to": "c@b.org"}


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        (HOOK | {"webhook.secret": None}, "set webhook.secret"),
        (HOOK | {"webhook.secret": "secret-path"}, "openssl rand"),
        (HOOK | {"webhook.url": None}, "needs webhook.url or webhook.groups"),
        (HOOK | {"webhook.groups": {"sre": "http://127.0.0.2/secret-path"}}, "groups.sre has to"),
        (HOOK | {"webhook.ca": "/no/such/file"}, "webhook.ca: cannot read"),
        (HOOK | {"url": None}, '"url" is missing'),
        (MAIL | {"email.to": None}, "set email.to or email.groups"),
        (MAIL | {"email.server": None}, '"email.server" is missing'),
        (MAIL | {"email.server": "127.0.0.1:587"}, "smtp://HOST:PORT"),
        (MAIL | {"email.server": "smtp://u:secret-path@127.0.0.1"}, "with no login"),
        (MAIL | {"email.from": "Warden <a@b.org>"}, "email.from"),
        (MAIL | {"email.groups": {"sre": ["c@b.org\r\nBcc: d@b.org"]}}, "email.groups.sre"),
        (MAIL | {"email.groups": {"sre": []}}, "email.groups.sre"),
        (MAIL | {"email.user": "bot"}, "set both"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_the_start(shared, settings, why):
    needed = {name: shared.settings[name] for name in ("kafka", "postgres", "rules", "url")}
    needed |= {"signing_key": shared.key("warden")[0], "topic_acls_enforced": True}
    done = run(BIN / "warden", "serve", env=variables(needed | settings))
    assert (done.returncode, why in done.stderr) == (2, True), done.stderr
    assert "secret-path" not in done.stderr
