"""Makes docs/images/request.png: build/venv/bin/python -m pytest tests/screenshot.py"""

from harness.browser import chromium
from harness.programs import ROOT
from harness.web import open_as

RULES = """
version: 1
agents:
  assistant: {auth: topic, tools: [shell, apply]}
tools:
  shell:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    sandbox: {mounts: [{host: data, at: /work, write: staged}]}
  apply:
    run: {kind: changes, action: apply}
    sandbox: {mounts: [{host: data, at: /work, write: staged}]}
rules:
  - {id: anything-contained, tool: shell, contained: true, then: allow}
  - {id: edits, tool: apply, then: allow}
  - id: deletions
    tool: apply
    changes: {deleted: {min: 1}}
    then: ask
    reason: This would delete files.
    approval: {group: developers, wait: 30m}
"""
FILES = {
    "price.py": "def total(items):\n    return sum(item.cents for item in items)\n",
    "tests/test_cart.py": "#\n" * 84,
    "tests/test_price.py": "#\n" * 131,
}
SCRIPT = "cd /work; sed -i 's/item.cents/& * item.count/' price.py; rm -rf tests"


def test_take_the_screenshot(stack):
    s = stack(RULES)
    s.add_user("reviewer", groups=["developers"])
    (s.data / "tests").mkdir()
    (s.data / "tests").chmod(0o777)
    for name, text in FILES.items():
        (s.data / name).write_text(text)
    s.result("assistant", s.ask("assistant", "shell", {"script": SCRIPT}))
    request_id = s.ask("assistant", "apply", {}, justification="No test fails any more.")
    s.result("assistant", request_id, final=False)
    [row] = s.sql("SELECT id FROM requests WHERE request_id = %s", request_id)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1120, "height": 1110})
        open_as(s, page, "reviewer", f"/requests/{row['id']}")
        page.screenshot(path=ROOT / "docs/images/request.png")
