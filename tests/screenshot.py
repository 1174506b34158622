"""Makes docs/images/request.png: build/venv/bin/python -m pytest tests/screenshot.py"""

from harness.browser import chromium
from harness.programs import ROOT
from harness.web import open_as

RULES = """
version: 1
agents:
  oncall: {auth: topic, tools: [kubectl]}
tools:
  kubectl:
    parameters: {command: {type: command}}
    run: {kind: command, command: '${command}'}
rules:
  - id: restarts
    tool: kubectl
    then: ask
    reason: A restart drops open connections.
    approval: {group: sre, count: 2, wait: 30m}
"""


def test_take_the_screenshot(stack):
    s = stack(RULES, executors=0)
    tokens = [s.add_user(name, groups=["sre"]) for name in ("sre-lead", "sre-oncall", "sre-backup")]
    request_id = s.ask(
        "oncall",
        "kubectl",
        {"command": "kubectl rollout restart deployment/webapp"},
        justification="The pods have restarted 5 times in 10 minutes.",
        source_log_line="webapp-7d9c FATAL connection pool exhausted",
    )
    s.result("oncall", request_id, final=False)
    [row] = s.sql("SELECT id FROM requests")
    s.run("approvals", "approve", row["id"], settings={"token": tokens[0]})
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1120, "height": 640})
        open_as(s, page, "sre-oncall", f"/requests/{row['id']}")
        page.screenshot(path=ROOT / "docs/images/request.png", full_page=True)
