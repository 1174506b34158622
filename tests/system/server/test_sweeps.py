"""No one request keeps the others from expiring, or from going on after a side job."""

import pytest

from harness import wait_for
from harness.web import ask

RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [plain, previewed]}
tools:
  plain: {parameters: {text: {type: string}}}
  previewed: {parameters: {text: {type: string}}, preview: {tool: dry}}
  dry: {parameters: {}, run: {kind: command, command: ['true']}}
rules:
  - {id: asks, tool: [plain, previewed], then: ask}
  - {id: dry, tool: dry, then: allow}
"""
REFUSE = """
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
CREATE TRIGGER refuse BEFORE UPDATE ON requests FOR EACH ROW
    WHEN (OLD.request_id = 'bad' AND NEW.status <> OLD.status) EXECUTE FUNCTION refuse()
"""


def statuses(s):
    rows = s.sql("SELECT request_id, status FROM requests WHERE parent = ''")
    return {row["request_id"]: row["status"] for row in rows}


def two_that_wait_for_a_preview(stack):
    s = stack(RULES, {"preview_deadline": "10m"}, executors=0)
    s.add_user("approver1")
    for name in ("bad", "good"):
        s.ask("worker", "previewed", {"text": name}, request_id=name)
        wait_for(lambda name=name: statuses(s).get(name) == "checking")
    return s


def test_a_damaged_request_is_cancelled_and_the_next_goes_on(stack):
    s = two_that_wait_for_a_preview(stack)
    s.sql("UPDATE requests SET body = '{' WHERE request_id = 'bad'")
    s.sql("UPDATE requests SET due_at = now() WHERE status = 'checking'")
    assert s.result("worker", "good", final=False)["status"] == "pending"
    result = s.result("worker", "bad")
    assert result["status"] == "cancelled" and "could not go on" in result["reason"]


@pytest.mark.parametrize(("before", "after"), [("checking", "pending"), ("pending", "expired")])
def test_a_row_that_cannot_be_written_waits_alone(stack, before, after):
    s = two_that_wait_for_a_preview(stack)
    if before == "pending":
        s.sql("UPDATE requests SET due_at = now() WHERE status = 'checking'")
        wait_for(lambda: set(statuses(s).values()) == {"pending"})
    s.sql(REFUSE)
    s.sql("UPDATE requests SET due_at = now() WHERE status = %s", before)
    wait_for(lambda: statuses(s) == {"bad": before, "good": after})
    s.sql("DROP TRIGGER refuse ON requests")
    wait_for(lambda: statuses(s)["bad"] == after)


def test_a_rule_that_first_matches_at_approval_alerts_and_no_rule_alerts_twice(stack):
    early = "  - {id: early, tool: plain, then: ask, alert: true}\n"
    s = stack(RULES + early, executors=0)
    token = s.add_user("approver1")
    same, denied, allowed = (ask(s, "plain", {"text": text}) for text in ("a", "b", "c"))
    late = "  - {id: late-%s, tool: plain, when: {text: {is: %s}}, then: %s, alert: true}\n"
    s.reload_rules(RULES + early + late % ("b", "b", "deny") + late % ("c", "c", "ask"))
    for asked, status in [(same, "allowed"), (denied, "denied"), (allowed, "allowed")]:
        asked.decide("approve", token)
        assert asked.result()["status"] == status
    alerts = wait_for(lambda: len(found := s.read("alerts")) >= 5 and found)
    assert sorted(alert["rules"][-1] for alert in alerts) == ["early"] * 3 + ["late-b", "late-c"]
