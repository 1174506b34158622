"""The overview's figures, before and after verdicts have been summed."""

from datetime import timedelta

from harness import history, wait_for
from harness.web import ask, asking_rules, open_as

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def table(page, section):
    return page.locator(f"{section} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )


def totals(page):
    charted = [int(text) for text in page.locator("figcaption strong").all_inner_texts()]
    rows = table(page, "#verdicts")
    assert charted == [sum(int(row[column]) for row in rows) for column in range(1, 5)]
    return charted


def test_the_figures_are_those_of_the_period(stack, new_page):
    s = stack(asking_rules(), executors=0)
    token = s.add_user("approver1")
    page = open_as(s, new_page(java_script_enabled=False), "approver1", "/overview")
    assert totals(page) == [0, 0, 0, 0]

    history.add(s, "succeeded", 7, 2 * HOUR)
    history.add(s, "succeeded", 100, 2 * HOUR, parent="another")
    history.add(s, "cancelled", 100, 2 * HOUR)
    history.add(s, "failed", 20, 3 * DAY)
    history.add(s, "denied", 2, 20 * DAY)
    history.add(s, "denied", 100, 40 * DAY)
    history.add(s, "failed", 3, HOUR, rules=["a", "b"], by="approver1", after=2 * MINUTE)
    history.add(s, "rejected", 1, HOUR, rules=["a"], by="approver1", after=20 * MINUTE)
    history.add(s, "expired", 2, 2 * DAY, rules=["b"], after=HOUR)
    ask(s, "anyone").decide("approve", token)
    s.result("worker", s.ask("worker", "no_such_tool", {}))

    def check():
        page.goto(s.url + "/overview")
        assert totals(page) == [7, 5, 0, 1]
        assert [row[1] for row in table(page, "#waits")] == ["1", "3", "0", "1", "0", "0"]
        assert page.locator("#waits strong").all_inner_texts() == ["2m", "20m"]
        assert table(page, "#rules") == [
            ["a", "4", "3", "1"],
            ["b", "3", "3", "0"],
            ["anyone-1", "1", "1", "0"],
        ]
        heights = page.locator("svg.allowed rect").evaluate_all(
            "bars => bars.map(bar => bar.getBBox().height > 0)"
        )
        assert heights == [row[1] != "0" for row in table(page, "#verdicts")]
        page.get_by_role("link", name="7 days").click()
        assert totals(page) == [27, 7, 0, 1]
        assert table(page, "#waits")[-1] == ["Expired unanswered", "2"]
        page.get_by_role("link", name="30 days").click()
        assert totals(page) == [27, 7, 2, 1]

    check()
    s.wardens[0].stop()
    s.start_warden()
    wait_for(lambda: s.sql("SELECT 1 FROM verdict_sums"), "the sums")
    check()
    assert page.goto(s.url + "/overview?period=1y").status == 400
