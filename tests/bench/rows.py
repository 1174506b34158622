"""A result: what was measured of warden and of a peer, round by round, and the target for it."""

import math
import statistics
from dataclasses import dataclass, field

UNITS = {
    "seconds": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "bytes": [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "bytes")],
    "a second": [(1, "a second")],
    "a task": [(1, "a task")],
    "share": [(0.01, "%")],
}


def digits(number, count=3):
    if number == 0:
        return "0"
    rounded = float(f"{number:.{count}g}")
    places = count - 1 - math.floor(math.log10(abs(rounded)))
    return f"{rounded:,.{max(places, 0)}f}"


def show(number, unit):
    size, name = next((each for each in UNITS[unit] if number >= each[0]), UNITS[unit][-1])
    return f"{digits(number / size)} {name}".replace(" %", "%")


def summary(values, unit):
    """The median, and half of the range as a share of it."""
    median = statistics.median(values)
    spread = f" ±{(max(values) - min(values)) / 2 / median:.0%}" if len(values) > 1 else ""
    return show(median, unit) + spread


@dataclass
class Row:
    """Targets bind the ratio or, where there is no peer, warden's own median."""

    what: str
    unit: str
    ours: list
    peer: str = ""
    theirs: list = field(default_factory=list)
    as_speed: bool = False  # the ratio is the peer's time over ours
    at_least: float | None = None
    at_most: float | None = None
    stretch: float | None = None  # what to try for after that
    charted: bool = False

    def figure(self):
        """A ratio is taken within each round, so that the machine's changes of speed cancel."""
        if not self.peer:
            return statistics.median(self.ours)
        theirs = self.theirs * len(self.ours) if len(self.theirs) == 1 else self.theirs
        ratio = statistics.median(a / b for a, b in zip(self.ours, theirs, strict=True))
        return 1 / ratio if self.as_speed else ratio

    def bound(self):
        return self.at_most if self.at_least is None else self.at_least

    def reaches(self, bound):
        return self.figure() <= bound if self.at_least is None else self.figure() >= bound

    def ratio(self):
        return f"{digits(self.figure())}×{' as fast' * self.as_speed}" if self.peer else ""

    def target(self):
        def judged(bound):
            text = f"{bound:.3g}×" if self.peer else show(bound, self.unit)
            return f"{text}: {'met' if self.reaches(bound) else '**missed**'}"

        if self.bound() is None:
            return ""
        first = f"{'at most' if self.at_least is None else 'at least'} {judged(self.bound())}"
        return first + (f"; then {judged(self.stretch)}" if self.stretch else "")

    def cells(self):
        theirs = f"{self.peer}: {summary(self.theirs, self.unit)}" if self.peer else ""
        return [self.what, summary(self.ours, self.unit), theirs, self.ratio(), self.target()]


def agree(who, theirs, ours):
    """Ends the run unless the two lists of answers are the same."""
    if len(theirs) != len(ours):
        raise SystemExit(f"{who} gave {len(theirs)} answers to {len(ours)} calls")
    for number, (given, due) in enumerate(zip(theirs, ours, strict=True), 1):
        if given != due:
            raise SystemExit(f"{who} disagrees on call {number}: {given}, where {due} is due")
