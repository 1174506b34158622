"""The `email` tool, against aiosmtpd, with Python's email package as the reader."""

import json
import os
import signal
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness import wait_for
from harness.jobs import children
from harness.programs import PATIENCE
from harness.remote import CANARY, MailServer, Tool
from harness.sites import certify

PARAMETERS = {
    "to": {"type": "list", "items": {"type": "email"}, "default": ["to@example.org"]},
    "cc": {"type": "string", "optional": True},
    "subject": {"type": "string", "default": "Hello"},
    "text": {"type": "string", "default": "Hello"},
}


@pytest.fixture(scope="module")
def shared_server(authority):
    with MailServer(authority[1]) as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.envelopes.clear()
    shared_server.logins.clear()
    return shared_server


@pytest.fixture(scope="module")
def tool(tmp_path_factory, shared_server, authority):
    def make(sandbox=None, **change):
        run = {"kind": "email", "server": shared_server.url, "ca": str(authority[0])}
        run |= {"auth": {"secret": "key", "user": "bot"}, "from": "bot@example.org"}
        run |= {"to": "${to}", "cc": "${cc}", "subject": "${subject}", "body": "${text}"} | change
        run = {key: value for key, value in run.items() if value}
        return Tool(tmp_path_factory.mktemp("mail"), run, PARAMETERS, sandbox)

    return make


def test_a_message_reaches_all_recipients_and_hides_the_blind_ones(tool, server):
    to = ["one@example.org", "o'two+x@example.net"]
    result = tool(bcc=["archive@example.org"])({"to": to, "cc": "cc@Example.ORG"})
    [made] = result["output"]["connections"]
    assert server.url.endswith("{host}:{port}".format(**made)) and made["count"] == 1
    [envelope] = server.envelopes
    message = envelope.message
    assert server.logins == [(b"bot", CANARY.encode())] and envelope.greeting == "example.org"
    assert envelope.mail_from == message["From"] == "bot@example.org"
    assert envelope.rcpt_tos == [*to, "cc@example.org", "archive@example.org"]
    assert [address.addr_spec for address in message["To"].addresses] == to
    assert message["Cc"] == "cc@example.org" and b"archive" not in envelope.content
    assert abs(message["Date"].datetime - datetime.now(UTC)) < timedelta(hours=1)
    assert result["status"] == "succeeded"
    assert result["output"]["stdout"] == f"Message-ID: {message['Message-ID']}\n250 Queued as 17\n"


@settings(max_examples=10)
@given(
    st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=100),
    st.text(st.characters(min_codepoint=1, codec="utf-8")),
)
@example("Grüße, 世界 😀" * 20, "ü" * 2000 + "\n" + "x" * 2000)
@example("=?utf-8?q?x=0D=0ABcc:_a@example.net?=", "a\r\n.\r\nQUIT\r\n\n.\n..\r.\rb")
@example(" blanks ", "trailing \ntab\t\n=41 = \n\n")
@example("x" * 1200, "." * 300)
@example("", "")
def test_any_text_is_read_back_as_it_was_written(tool, shared_server, subject, text):
    assert tool()({"subject": subject, "text": text})["status"] == "succeeded"
    envelope = shared_server.envelopes[-1]
    message = envelope.message
    assert envelope.content.isascii() and max(map(len, envelope.content.split(b"\r\n"))) <= 76
    assert message["Subject"] == subject and not message.defects
    assert not message["Subject"].defects and len(message.keys()) == 8
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    assert message.get_content() == "".join(line + "\r\n" for line in lines)


def test_the_message_id_follows_from_the_agent_and_the_request(tool, server):
    for agent, request_id in [("a", "r1"), ("a", "r1"), ("b", "r1"), ("a", "r2")]:
        tool()(agent=agent, request_id=request_id)
    ids = [envelope.message["Message-ID"] for envelope in server.envelopes]
    assert ids[0] == ids[1] and len(set(ids)) == 3 and ids[0].endswith("@example.org>")


@pytest.mark.parametrize(
    "values",
    [
        {"subject": "a\r\nBcc: b@example.net"},
        {"subject": "a\nb"},
        {"cc": "a@example.org\r\nRCPT TO:<b@example.net>"},
        {"cc": "a@example.org, b@example.net"},
        {"cc": "Name <a@example.org>"},
        {"to": []},
        {"to": [f"n{n}@example.org" for n in range(101)]},
    ],
)
def test_a_value_cannot_add_a_header_or_a_recipient(tool, server, values):
    assert tool()(values)["status"] == "invalid" and not server.logins


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"server": "smtp://${subject}"}, "expected a fixed server"),
        ({"server": "https://example.org"}, "expected a fixed server"),
        ({"auth": {"secret": "key"}}, "needs a user"),
        ({"from": "Bot <bot@example.org>"}, "bare e-mail address"),
        ({"to": None, "cc": None}, "no recipient"),
        ({"subject": "two\nlines"}, "one line"),
    ],
)
def test_a_wrong_tool_does_not_load(tool, change, cause):
    assert cause in tool(**change).load_error()


def test_tls_from_the_first_byte_works_too(tool, authority):
    with MailServer(authority[1], "smtps") as server:
        assert tool(server=server.url)()["status"] == "succeeded" and server.logins


def test_no_password_and_no_message_without_verified_tls(tool, server, tmp_path):
    other_ca, other_name = certify(tmp_path, "other", "DNS:mail.example.net")
    with MailServer(None, None) as plain, MailServer(other_name) as misnamed:
        for change, cause in [
            ({"server": plain.url}, "STARTTLS"),
            ({"ca": None}, "certificate"),
            ({"server": misnamed.url, "ca": str(other_ca)}, "certificate"),
        ]:
            reason = tool(**change)()["reason"]
            assert reason.startswith("The message was not sent") and cause in reason
    assert not any(each.logins or each.envelopes for each in (server, plain, misnamed))


@pytest.mark.parametrize("tls", ["starttls", "smtps"])
def test_a_tool_with_auth_sends_nothing_without_a_login(tool, authority, tls):
    with MailServer(authority[1], tls, offers_login=False) as server:
        reason = tool(server=server.url)()["reason"]
        assert reason.startswith("The message was not sent") and "offers no login" in reason
        assert not server.envelopes
        assert tool(server=server.url, auth=None)()["status"] == "succeeded" and server.envelopes


def test_a_refusal_is_quoted_and_nobody_gets_the_message(tool, server):
    reason = tool()({"to": ["to@example.org", "nobody@example.org"]})["reason"]
    assert reason == 'The message was not sent: the server said "550 No such mailbox".'
    assert '"535 ' in tool()(env={"KEY": "not-the-password"})["reason"]
    assert not server.envelopes


def test_a_message_with_no_answer_may_have_been_sent(tool, server):
    assert "may have been sent" in tool()({"to": ["gone@example.org"]})["reason"]
    result = tool(sandbox={"time": "2s"})({"to": ["silent@example.org"]})
    assert "may have been sent" in result["reason"] and result["output"]["limit"] == "time"
    assert len(server.envelopes) == 2


def test_a_stop_order_ends_the_wait(tool, server):
    with tool(sandbox={"time": "1h"}).start({"to": ["silent@example.org"]}) as warden:
        wait_for(lambda: server.envelopes)
        os.kill(children(warden.pid)[0], signal.SIGTERM)
        reason = json.loads(warden.communicate(timeout=PATIENCE)[0])["reason"]
    assert "may have been sent" in reason and "stopped" in reason
