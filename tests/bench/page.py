"""Writes the saved results into docs/benchmarks.md, its chart and the README.

Each part replaces what stands between <!-- NAME --> and <!-- end -->.
"""

import json
import math
import re
import statistics
import textwrap
from pathlib import Path

import chart
from rows import Row, digits, show

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "build/bench/results"
HEADLINE = [
    "verdict",
    "rules",
    "throughput",
    "limits",
    "latency",
    "client",
    "sandbox",
    "path",
    "sql",
    "hook",
    "idle",
    "coding",
    "callers",
    "fairness",
    "fleet",
    "storage",
]
FURTHER = ["signed", "shell", "python", "jobs", "approval", "wardens"]
USUAL, LONG = [*HEADLINE, *FURTHER, "size", "layers", "hide", "changes"], ["backlog", "growth"]
GOAL, BUSY = 100_000, 0.7  # of the sizing: requests a second, and how busy a core may be


def table(head, lines):
    return "\n".join(
        "| " + " | ".join(cells) + " |" for cells in [head, ["---"] * len(head), *lines]
    )


def prose(text):
    return textwrap.fill(text, 100, break_on_hyphens=False)


def strongest(rows):
    """The row whose peer does best, of rows in which a higher ratio is better for warden."""
    return min(rows, key=Row.figure)


class Results:
    def __init__(self, folder):
        paths = {name: folder / f"{name}.json" for name in USUAL + LONG}
        self.saved = {name: json.loads(p.read_text()) for name, p in paths.items() if p.exists()}
        if missing := [name for name in USUAL if name not in self.saved]:
            raise SystemExit(f"First run: make bench ONLY={','.join(missing)}")

    def rows(self, *names):
        return [Row(**row) for name in names for row in self.saved[name]["rows"]]

    def table(self, *names, targets=True):
        lines, last = [], None
        for row in self.rows(*names):
            cells = row.cells()
            lines.append(["", "", *cells[2:]] if cells[:2] == last else cells)
            last = cells[:2]
        head = ["Measure", "warden", "Beside", "Ratio", "Target"][: 5 if targets else 4]
        return table(head, [cells[: len(head)] for cells in lines])

    def scale(self):
        missing = [
            f"\n\n**`{name}` has not been measured.**" for name in LONG if name not in self.saved
        ]
        return self.table(
            *(name for name in [*LONG, "size", "layers", "hide", "changes"] if name in self.saved)
        ) + "".join(missing)

    def warning(self):
        quick = [name for name, saved in self.saved.items() if saved["quick"]]
        which = "These figures" if len(quick) == len(self.saved) else ", ".join(quick)
        return f" **{which} come from a trial with tiny sizes, and say little.**" if quick else ""

    def setting(self):
        def each(key):
            return " and ".join(sorted({saved[key] for saved in self.saved.values()}))

        work = "recorded" if self.saved["verdict"]["recorded"] else "generated"
        where = f"Measured on {each('date')}, on {each('machine')}, with the {work} calls."
        return prose(where + self.warning())

    def cpu(self):
        lines = []
        for saved in self.saved.values():
            for guard, parts in saved.get("cpu", {}).items():
                own = [(k, v) for k, v in parts.items() if k not in ("Postgres", "Kafka")]
                named = len(own) > 1
                itself = ", ".join(f"{name} " * named + show(v, "seconds") for name, v in own)
                rest = parts["Postgres"], parts["Kafka"], sum(parts.values())
                lines.append([guard, itself, *(show(each, "seconds") for each in rest)])
        return table(["CPU time for one request", "Itself", "Postgres", "Kafka", "Sum"], lines)

    def sizing(self):
        cpu, stored = self.saved["throughput"]["cpu"]["warden"], self.saved["storage"]["bytes"]
        rate = statistics.median(self.rows("throughput")[0].ours)
        lines = [
            [f"Cores for {name}", f"{show(each, 'seconds')} each", digits(GOAL * each / BUSY, 2)]
            for name, each in cpu.items()
        ]
        wardens = math.ceil(GOAL / rate / BUSY)
        lines.append(["Wardens, and partitions", f"{digits(rate)} a second for one", str(wardens)])
        for what, key, seconds in [
            ("Postgres's log, a second", "wal", 1),
            ("Postgres's tables, a day", "tables", 86400),
            ("Kafka's topics, a day and replica", "kafka", 86400),
        ]:
            each = stored[key]
            lines.append(
                [what, f"{show(each, 'bytes')} each", show(GOAL * each * seconds, "bytes")]
            )
        return table(["What", "From", f"For {GOAL:,} a second"], lines)

    def headline(self):
        verdict, rate, latency, sandbox, path = (
            self.rows(name) for name in ("verdict", "throughput", "latency", "sandbox", "path")
        )
        engine, stack = strongest(verdict), strongest(rate[1:])
        return prose(
            f"A verdict is {engine.ratio()} as that of the fastest peer ({engine.peer})."
            " On cores that it shares with Kafka and Postgres, warden commits and answers at"
            f" {rate[0].ratio()} the rate of a relay that judges nothing and {stack.ratio()} that"
            f" of {stack.peer.replace('the usual stack', 'Python with OPA')}; one decision"
            f" takes {latency[0].ratio()} the relay's time. A sandboxed `true` takes"
            f" {sandbox[0].ratio()} the time of bubblewrap, and {path[0].ratio()} over the whole"
            " path. [Benchmarks](docs/benchmarks.md) has the method and every target, met or not."
            + self.warning()
        )


def rewrite(path, **parts):
    text = path.read_text()
    for name, part in parts.items():
        pattern = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
        text, count = pattern.subn(lambda _, part=part: part + "\n", text, count=1)
        assert count == 1, f"{path} has no place for {name}"
    path.write_text(text)


if __name__ == "__main__":
    results = Results(RESULTS)
    rewrite(
        ROOT / "docs/benchmarks.md",
        setting=results.setting(),
        targets=results.table(*HEADLINE),
        further=results.table(*FURTHER, targets=False),
        scale=results.scale(),
        cpu=results.cpu(),
        sizing=results.sizing(),
    )
    rewrite(ROOT / "README.md", speed=results.headline())
    charted = [row for row in results.rows(*HEADLINE) if row.charted]
    (ROOT / "docs/images/benchmarks.svg").write_text(chart.draw(charted))
