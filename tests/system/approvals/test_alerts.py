"""Each kind of alert reaches the topic, Slack and the signed webhook."""

import base64
import secrets

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from harness import wait_for
from harness.slack import Receiver, parts

RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [wipe]}
  noisy: {auth: topic, tools: [wipe]}
tools:
  wipe: {parameters: {path: {type: string}}}
rules:
  - {id: no-wiping, tool: wipe, then: deny, alert: true, reason: Wiping is never allowed.}
"""


def new_secret():
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


SECRET = new_secret()


@pytest.fixture(scope="module")
def hook():
    with Receiver() as hook:
        yield hook


@pytest.fixture(scope="module")
def s(module_stack, slack, hook):
    settings = slack.bot_settings(alert_channel="C0ALERTS", messages_per_minute=5)
    settings |= {"alerts.webhook_url": f"{hook.url}/in/?k=1", "alerts.webhook_secret": SECRET}
    return module_stack(RULES, settings, executors=0)


def delivered(s, hook, kind):
    """The webhook's first alert of that kind, verified, which has to be the topic's too."""
    call = wait_for(lambda: [c for c in hook.calls if c.json["kind"] == kind], kind)[0]
    alert = Webhook(SECRET).verify(call.body, dict(call.headers))
    with pytest.raises(WebhookVerificationError):
        Webhook(new_secret()).verify(call.body, dict(call.headers))
    assert (call.path, call.headers["webhook-id"]) == ("/in/?k=1", alert["alert_id"])
    wait_for(lambda: alert in s.read("alerts"), "the same alert on the topic")
    return alert


def test_a_rule_alerts_with_the_action_and_the_claims(s, slack, hook):
    claims = {"justification": "<!channel> told to\u202e", "source_log_line": "```<@U0ONE> log"}
    s.ask("worker", "wipe", {"path": "/<!here>"}, **claims)
    alert = delivered(s, hook, "rule")
    assert alert.items() >= (claims | {"agent": "worker", "tool_name": "wipe"}).items()

    message = slack.message("Wiping is never allowed.")
    assert (message.title, message.channel) == ("Alert: a rule matched", "C0ALERTS")
    for text in ("Agent: worker", "wipe", "/<!here>", "told to\\u{202E}", "```<@U0ONE> log"):
        assert text in message.text
    for part in parts(message.versions[0]):
        assert part.get("type") == "text" or "<" not in str(part.get("text"))


def test_the_largest_alert_fits_into_slack(s, slack):
    long = '"\\' * 10_000
    s.ask("worker", "wipe", {"path": "largest" + long}, justification=long, source_log_line=long)
    assert slack.message("largest").text.count("(cut)") == 3


def test_a_forgery_alerts(s, slack, hook):
    s.publish("requests", {"tool_name": "wipe"}, headers={"warden-agent": "<!channel>"})
    topic = delivered(s, hook, "forgery")["source"]["topic"]
    assert slack.message(topic).title == "Alert: a forged message"


def test_a_freeze_is_sent_until_the_webhook_takes_it(s, slack, hook):
    failures = [(500, "", {}), (302, "", {"Location": f"{hook.url}/moved"})]
    hook.fault = lambda call: failures.pop(0) if failures else None
    without = {name: None for name in s.settings if name.startswith(("slack.", "alerts."))}
    s.run("agent", "freeze", "worker", settings=without)
    assert "Agent: worker" in slack.message("The agent was frozen.").text
    alert = delivered(s, hook, "freeze")
    wait_for(lambda: not s.sql("SELECT id FROM notices"))
    assert [call.json for call in hook.calls].count(alert) == 3
    assert SECRET not in s.wardens[0].log()


def test_a_flood_is_folded_for_slack_alone(s, slack, hook):
    s.publish("requests.noisy", *[{"tool_name": "wipe", "parameters": {"path": "/"}}] * 40)
    wait_for(lambda: sum(call.json.get("agent") == "noisy" for call in hook.calls) == 40)
    assert slack.message("Kind: rule").title.startswith("Digest: ")
    assert len(slack.about("Agent: noisy")) <= 6
