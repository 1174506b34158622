"""Slack is slow, busy, away or wrongly set up: the pages work, and nothing is lost."""

import secrets
import select
import signal
import threading
from itertools import pairwise

import pytest

from harness import wait_for
from harness.programs import PATIENCE
from harness.slack import BOT_TOKEN, SIGNING_SECRET, Receiver, Slack, refusal, wait_until_sent
from harness.web import ask, ask_many, asking_rules, signed_in


@pytest.fixture(scope="module")
def shared_slack():
    with Slack() as slack:
        yield slack


@pytest.fixture(scope="module")
def s(module_stack, shared_slack):
    rules = asking_rules()
    rules["agents"]["flooder"] = {"auth": "topic", "tools": ["anyone"]}
    settings = shared_slack.bot_settings(channels={"sre": "C0SRE"}, messages_per_minute=20)
    s = module_stack(rules, settings, wardens=2, executors=0)
    s.token = s.add_user("approver1", groups=["*"])
    return s


@pytest.fixture
def slack(s, shared_slack):
    shared_slack.calls.clear()
    yield shared_slack
    shared_slack.fault = None


def ask_anew(s, tool="anyone"):
    return ask(s, tool, {"text": secrets.token_hex(8)})


def in_turn(*replies):
    replies = list(replies)
    return lambda call: replies.pop(0) if replies else None


def test_a_request_that_ends_while_slack_hangs_is_shown_as_ended(s, slack):
    released = threading.Event()
    slack.fault = lambda call: released.wait(PATIENCE) and None
    being_posted = ask_anew(s)
    wait_for(lambda: slack.calls)
    not_yet_posted = ask_anew(s)
    assert being_posted.decide_on_page("approve", signed_in(s, "approver1")).status == 303
    assert not_yet_posted.decide("deny", s.token).returncode == 0
    assert being_posted.result()["status"] == "allowed"
    assert not_yet_posted.result()["status"] == "rejected"

    released.set()
    wait_until_sent(s)
    first, second = slack.about(being_posted.path)[-1], slack.message(not_yet_posted.path)
    assert (first.title, first.buttons()) == ("Approved", {})
    assert (second.title, second.buttons(0)) == ("Denied", {})


def limited(seconds):
    return 429, {"ok": False, "error": "ratelimited"}, {"Retry-After": seconds}


def end_pauses(s):
    s.sql("UPDATE notice_pauses SET ends_at = now()")
    wait_until_sent(s)


@pytest.mark.parametrize("fault", [limited(2), (503, "", {"Retry-After": 2})], ids=["429", "503"])
def test_every_warden_obeys_retry_after(s, slack, fault):
    slack.fault = in_turn(fault)
    requests = [ask_anew(s), ask_anew(s, "sre_and_finance")]  # finance has the usual channel too
    wait_until_sent(s)
    usual = [call for call in slack.calls if call.json["channel"] == "C0ALL"]
    assert usual[1].at - usual[0].at >= 2
    assert [len(slack.about(asked.path)) for asked in requests] == [1, 2]


def test_a_429_on_an_update_holds_up_updates_alone(s, slack):
    first = ask_anew(s)
    wait_until_sent(s)
    slack.fault = in_turn(limited(3600))
    first.decide("deny", s.token)
    wait_for(lambda: len(slack.calls) == 2, "the update")
    second = ask_anew(s)
    slack.message(second.path)
    second.decide("deny", s.token)
    slack.message(ask_anew(s).path)
    assert [call.path for call in slack.calls].count("/api/chat.update") == 1
    end_pauses(s)
    assert [slack.message(asked.path).title for asked in (first, second)] == ["Denied"] * 2


def test_a_429_on_a_post_holds_up_the_posts_of_its_channel_alone(s, slack):
    earlier = ask_anew(s, "sre")
    wait_until_sent(s)
    slack.fault = in_turn(limited(3600))
    held = [ask_anew(s, "sre"), ask_anew(s, "sre")]
    slack.message(ask_anew(s).path)
    earlier.decide("deny", s.token)
    slack.message(earlier.path).wait_for_title("Denied")
    assert len(slack.calls) == 4
    end_pauses(s)
    assert [slack.message(asked.path) for asked in held] == slack.messages[-2:]


def test_two_wardens_post_once_a_second_to_a_channel_and_in_order(stack):
    with Slack() as slack:
        settings = slack.bot_settings(channels={"sre": "C0SRE"}, post_interval=None)
        rules = asking_rules()
        rules["agents"]["idle"] = {"auth": "topic", "tools": ["anyone"]}
        s = stack(rules, settings, wardens=2, executors=0)
        s.add_user("approver1", groups=["*"])
        released = threading.Event()
        slack.fault = lambda call: released.wait(PATIENCE) and None
        busy = [ask_anew(s) for _ in range(3)]
        # Its alert goes to the same channel. One for a Kafka message could repeat at a rebalance.
        s.run("agent", "freeze", "idle")
        other = ask_anew(s, "sre")
        released.set()
        wait_until_sent(s)
    times = [call.at for call in slack.calls if call.json["channel"] == "C0ALL"]
    assert [b - a >= 1 for a, b in pairwise(times)] == [True] * 3
    places = [slack.messages.index(slack.message(asked.path)) for asked in [*busy, other]]
    assert places == [0, 2, 3, 1]


def test_an_orderly_stop_waits_for_the_answer_and_nothing_is_sent_twice(stack):
    with Slack() as slack, Receiver() as hook:
        alerts = {"alerts.webhook_url": hook.url, "alerts.webhook_secret": "whsec_" + "A" * 32}
        s = stack(asking_rules(), slack.bot_settings() | alerts, executors=0)
        [warden] = s.wardens

        def answer_late(call):
            """At once if the warden hangs up. Its HTTP client looks for a stop once a second."""
            select.select([call.connection], [], [], 2.5)

        slack.fault = hook.fault = answer_late
        s.run("agent", "freeze", "worker")
        wait_for(lambda: slack.calls and hook.calls, "both calls")
        warden.signal(signal.SIGTERM)
        assert warden.wait() == 0
        assert s.sql("SELECT sink FROM notices") == []
        assert (len(slack.messages), len(hook.calls)) == (1, 1)


@pytest.mark.parametrize("fault", [(503, "<html>", {}), refusal("internal_error")])
def test_a_failure_that_can_pass_is_tried_again(s, slack, fault):
    slack.fault = in_turn(fault, None, fault)
    asked = ask_anew(s)
    message = slack.message(asked.path)
    asked.decide("deny", s.token)
    message.wait_for_title("Denied")
    assert len(slack.calls) == 4


def test_a_refusal_is_logged_once_with_its_fix_and_holds_up_one_channel(s, slack):
    slack.fault = lambda call: call.json["channel"] == "C0SRE" and refusal("not_in_channel")
    refused = ask_anew(s, "sre")
    wait_for(lambda: len(slack.calls) >= 3)
    slack.message(ask_anew(s).path)
    counts = [warden.log().count("/invite") for warden in s.wardens]
    assert max(counts) == 1
    slack.fault = None
    assert slack.message(refused.path).channel == "C0SRE"


def test_a_message_that_slack_refuses_becomes_a_link_and_a_deleted_one_is_left(s, slack):
    slack.fault = in_turn(refusal("msg_blocks_too_long"), None, refusal("message_not_found"))
    asked = ask_anew(s)
    assert slack.message(asked.path).buttons() == {}
    asked.decide("deny", s.token)
    wait_until_sent(s)
    assert len(slack.calls) == 3


def test_what_was_owed_survives_the_death_of_every_warden(stack):
    with Slack() as slack:
        slack.fault = lambda call: (500, "", {})
        s = stack(asking_rules(), slack.bot_settings(), executors=0)
        s.add_user("approver1")
        asked = ask_anew(s)
        wait_for(lambda: slack.calls)
        s.wardens[0].kill()
        slack.fault = None
        s.start_warden()
        assert slack.message(asked.path).title == "Approval needed"


def test_a_kill_before_slack_has_answered_repeats_the_message_and_loses_none(stack):
    """So a test that kills a warden, and counts messages, has to wait_until_sent() first."""
    with Slack() as slack:
        s = stack(asking_rules(), slack.bot_settings(), executors=0)
        slack.fault = lambda call: s.wardens[0].kill()
        s.run("agent", "freeze", "worker")
        slack.message("The agent was frozen.")
        slack.fault = None
        s.start_warden()
        wait_until_sent(s)
        assert len(slack.about("The agent was frozen.")) == 2


def test_a_flood_is_folded_and_buries_no_other_agent(s, slack):
    flood = [{"tool_name": "anyone", "parameters": {"text": f"<!here> {n}"}} for n in range(200)]
    s.publish("requests.flooder", *flood)
    digest = wait_for(lambda: [m for m in slack.messages if m.title.startswith("Digest")])[0]
    assert "Agent: flooder" in digest.text
    assert digest.buttons() == {}
    assert list(slack.message(ask_anew(s).path).buttons()) == ["Approve", "Deny"]

    arrived = "SELECT count(*) AS n FROM requests WHERE agent = 'flooder'"
    wait_for(lambda: s.sql(arrived)[0]["n"] == 200)
    wait_for(lambda: not s.sql("SELECT id FROM notices WHERE not_before <= now()"))
    s.sql("UPDATE notice_posts SET posted_at = posted_at - interval '1 minute'")
    s.sql("UPDATE notices SET not_before = now()")
    wait_until_sent(s)
    titles = [message.title for message in slack.about("Agent: flooder")]
    assert len(titles) <= 42
    assert sum(int(t.split()[1]) if t.startswith("Digest") else 1 for t in titles) == 200


def test_a_flood_of_many_agents_is_folded_in_its_channel_alone(stack):
    rules = asking_rules()
    crowd = {f"agent{n}": {"auth": "topic", "tools": ["anyone"]} for n in range(5)}
    rules["agents"] |= crowd
    with Slack() as slack:
        settings = slack.bot_settings(channels={"sre": "C0SRE"}, messages_per_minute=3)
        s = stack(rules, settings, executors=0)
        s.add_user("approver1", groups=["sre"])
        for agent in crowd:
            ask_many(s, agent, "anyone", [{"text": str(n)} for n in range(3)])
        wait_until_sent(s)
        for tool in ("anyone", "anyone", "sre", "sre"):
            ask(s, tool)
            wait_until_sent(s)
        single, digest = "Approval needed", "Digest: 1 request for approval"
        assert [m.title for m in slack.messages] == [single] * 16 + [digest] + [single] * 2


def test_no_secret_reaches_a_log_or_the_database(s):
    tables = s.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    kept = "".join(str(s.sql(f"SELECT t::text FROM {table['tablename']} t")) for table in tables)
    kept += "".join(warden.log() for warden in s.wardens)
    assert "C0ALL" in kept
    assert BOT_TOKEN not in kept
    assert SIGNING_SECRET not in kept
