"""An incoming webhook, Socket Mode, no Slack at all, and settings that cannot work."""

import json
import ssl
import time

import psycopg
import pytest

from harness import free_port, run, wait_for
from harness.slack import (
    APP_TOKEN,
    BOT_TOKEN,
    HOOK_SECRET,
    SIGNING_SECRET,
    Slack,
    SocketServer,
    link_member,
    post,
    wait_until_sent,
)
from harness.web import ask, asking_rules


@pytest.fixture
def slack():
    with Slack() as slack:
        yield slack


def test_a_webhook_alone_links_to_the_page(stack, slack, tmp_path):
    (tmp_path / "hook").write_text(slack.hook("ops") + "\r\n")
    channels = {"sre": f"file:{tmp_path}/hook", "finance": slack.hook("ops")}
    settings = slack.settings(webhook_url=slack.hook("all"), channels=channels)
    s = stack(asking_rules(), settings, executors=0)
    token = s.add_user("approver1", groups=["*"])

    slack.fault = lambda call: (404, "no_service", {})
    first, second = ask(s, "anyone"), ask(s, "sre_and_finance")
    s.wardens[0].wait_for_log("make a new incoming webhook")
    slack.fault = None
    assert first.decide("approve", token).returncode == 0
    wait_until_sent(s)
    assert [m.channel for m in slack.about(first.path)] == ["all"]
    assert [m.channel for m in slack.about(second.path)] == ["ops"]
    assert slack.message(second.path).buttons() == {}
    button = {"action_id": "approve", "value": f"{second.id}:{second.digest}"}
    assert post(s, slack.payload(button, "U0ONE")).status == 404
    assert HOOK_SECRET not in s.wardens[0].log() + str(s.sql("SELECT * FROM notice_posts"))


def test_a_webhook_with_a_signing_secret_has_buttons(stack, slack):
    settings = slack.settings(webhook_url=slack.hook("all"), signing_secret=SIGNING_SECRET)
    s = stack(asking_rules(), settings, executors=0)
    link_member(s, "approver1", "U0ONE")
    asked = ask(s, "anyone")
    payload = slack.payload(slack.message(asked.path).buttons()["Approve"], "U0ONE")
    assert post(s, payload).status == 200
    replacement = slack.reply_to(payload, 1)
    assert replacement.versions[0]["replace_original"] is True
    assert (replacement.title, replacement.buttons()) == ("Approved", {})
    assert asked.status() == "allowed"


def self_signed(folder, name, subject):
    key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
    words = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
    more = "-addext", f"subjectAltName={subject}", "-keyout", key, "-out", certificate
    run("openssl", *words.split(), *more, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate.read_text()


def test_socket_mode_checks_the_certificate_takes_clicks_and_reconnects(
    stack, slack, tmp_path, monkeypatch
):
    good, good_text = self_signed(tmp_path, "good", "DNS:localhost")
    misnamed, misnamed_text = self_signed(tmp_path, "misnamed", "DNS:elsewhere.example")
    unknown, _ = self_signed(tmp_path, "unknown", "DNS:localhost")
    (tmp_path / "trusted.pem").write_text(good_text + misnamed_text)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{free_port()}")

    with SocketServer(good) as real, SocketServer(misnamed) as one, SocketServer(unknown) as two:
        ports = [one.port, two.port]

        def offer(call):
            if call.path.endswith("apps.connections.open"):
                port = ports.pop(0) if ports else real.port
                slack.socket_url = f"wss://localhost:{port}/link/?ticket=secret-ticket&app_id=A1"

        slack.fault = offer
        settings = slack.bot_settings(signing_secret=None, app_token=APP_TOKEN)
        s = stack(asking_rules(), settings, executors=0)
        link_member(s, "approver1", "U0ONE")
        real.connection(1)
        assert one.paths == two.paths == []
        assert real.paths == ["/link/?ticket=secret-ticket&app_id=A1"]

        endings = [
            lambda line: line.send(json.dumps({"type": "disconnect", "reason": "warning"})),
            lambda line: line.close(),
            lambda line: line.send("not JSON"),
        ]
        for number, end in enumerate(endings, 1):
            line = real.connection(number)
            asked = ask(s, "anyone", {"text": str(number)})
            message = slack.message(asked.path)
            for member, title in [("U0GUEST", "did not count"), ("U0ONE", "counted")]:
                payload = slack.payload(message.buttons()["Approve"], member)
                real.deliver(payload | {"message": {"text": "x" * 50_000}})
                assert slack.reply_to(payload).title == f"Your click {title}"
            message.wait_for_title("Approved")
            end(line)
        s.wardens[0].wait_for_log("passed over a message")

        button = slack.message(ask(s, "anyone").path).buttons()["Approve"]
        payload, start = slack.payload(button, "U0ONE"), time.monotonic()
        with psycopg.connect(s.database) as holder:
            holder.execute("LOCK accounts")
            real.deliver(payload)
            assert time.monotonic() - start > 1.9  # it waited for the database, but not for ever
        assert slack.reply_to(payload).title == "Your click is not stored yet"
        assert slack.reply_to(payload, 1).title == "Your click counted"
        assert s.wardens[0].stop() == 0
    assert "cannot connect" in s.wardens[0].log()
    assert "secret-ticket" not in s.wardens[0].log()


def test_nothing_piles_up_without_slack(stack):
    s = stack(asking_rules(), executors=0)
    s.add_user("approver1")
    ask(s, "anyone")
    s.run("agent", "freeze", "worker")
    assert s.sql("SELECT * FROM notices") == []

    s.sql("INSERT INTO notice_sinks (name, seen_at) VALUES ('slack', now() - interval '25 hours')")
    s.sql("INSERT INTO notice_sinks (name) VALUES ('webhook')")
    s.run("agent", "unfreeze", "worker")
    s.run("agent", "freeze", "worker")
    s.start_warden().wait_for_log("slack: no warden has had its settings for a day")
    wait_for(lambda: s.sql("SELECT sink FROM notices") == [{"sink": "webhook"}])


def test_requests_that_waited_before_slack_was_set_up_are_posted_once(stack, slack):
    s = stack(asking_rules(), executors=0)
    token = s.add_user("approver1", groups=["*"])
    ended, waiting = ask(s, "anyone"), ask(s, "sre_and_finance")
    ended.decide("deny", token)
    for _ in range(2):
        s.start_warden(slack.bot_settings(channels={"sre": "C0SRE"}))
        wait_until_sent(s)
        assert sorted(m.channel for m in slack.messages) == ["C0ALL", "C0SRE"]
    assert slack.about(waiting.path) == slack.messages


def test_settings_that_cannot_work_are_refused_at_the_start(stack, slack):
    s = stack(asking_rules(), wardens=0, executors=0)
    bot, hook = slack.bot_settings, slack.hook("all")
    key = "whsec_" + "A" * 32
    for settings, why in [
        (bot(webhook_url=hook), "not both"),
        (bot(channel=None), "slack.channel"),
        (bot(channel=hook), "channel's id"),
        (bot(bot_token=APP_TOKEN), "starts with xoxb-"),
        (bot(app_token=BOT_TOKEN), "starts with xapp-"),
        (bot(bot_token=None), "needs a way to post"),
        (bot(signing_secret=" "), "blank"),
        (bot(signing_secret="file:/no/such/file"), "cannot open"),
        (bot() | {"url": None}, '"url" is missing'),
        (slack.settings(webhook_url=hook, channel="C0ALL"), "needs slack.bot_token"),
        (slack.settings(webhook_url=hook, channels={"sre": "C0SRE"}), "incoming webhook"),
        (slack.settings(webhook_url=f"http://127.0.0.2:1/{HOOK_SECRET}"), "https"),
        ({"alerts.webhook_url": hook}, "set both"),
        ({"alerts.webhook_secret": key}, "set both"),
        ({"alerts.webhook_url": hook, "alerts.webhook_secret": key[:14]}, "openssl rand"),
    ]:
        settings |= {"signing_key": s.key("warden")[0], "listen": s.listen}
        done = s.run("serve", settings=settings, check=False)
        assert (done.returncode, why in done.stderr) == (2, True), done.stderr
        assert "not-a-real" not in done.stderr
