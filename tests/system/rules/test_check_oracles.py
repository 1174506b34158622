"""Numbers, hours and globs, held against independent implementations on seeded inputs."""

import random
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from harness.rule_files import answers, rule_file, verdicts

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def random_number(rng):
    def digits():
        return "".join(rng.choices("0019", k=rng.choice([1, 1, 2, 3, 25])))

    exponent = rng.choice([0, 1, 2, 3, 24, 400, 10**15])
    return (
        rng.choice(["", "-"])
        + str(int(digits()))
        + rng.choice(["", f".{digits()}"])
        + rng.choice(["", f"{rng.choice(['e', 'E+', 'e-', 'e-0'])}{exponent}"])
    )


def test_numbers_compare_as_decimal_does(tmp_path):
    rng = random.Random(1)
    numbers = [random_number(rng) for _ in range(600)]
    requests = [f'{{"n": {number}}}' for number in numbers]
    for bound in ["0", "1", "-10", "1e-1", *numbers[:20]]:
        rules = [f"id: {k}, then: allow, when: {{n: {{{k}: {bound}}}}}" for k in ("above", "below")]
        rules.append(f"id: is, then: ask, when: {{n: {{is: {bound}}}}}")
        found = answers(tmp_path, rule_file("n: {type: number}", rules), requests)
        for number, answer in zip(numbers, found, strict=True):
            order = int(Decimal(number).compare(Decimal(bound)))
            assert answer["rule"] == ["is", "above", "below"][order], (number, bound)

    found = verdicts(tmp_path, rule_file("n: {type: integer}", ["id: r, then: allow"]), requests)
    for number, verdict in zip(numbers, found, strict=True):
        assert (verdict == "allow") == (Decimal(number) == Decimal(number).to_integral()), number


def clock_changes(zone, year):
    steps = [datetime(year, 1, 1, tzinfo=UTC) + timedelta(minutes=30 * i) for i in range(365 * 48)]
    offsets = [step.astimezone(zone).utcoffset() for step in steps]
    return [steps[i] for i in range(1, len(steps)) if offsets[i] != offsets[i - 1]]


def is_inside(local, first, last, start, end):
    days = {(first + i) % 7 for i in range((last - first) % 7 + 1)}
    minute, day = local.hour * 60 + local.minute, local.weekday()
    if start < end:
        return day in days and start <= minute < end
    return (day in days and minute >= start) or ((day - 1) % 7 in days and minute < end)


@pytest.mark.parametrize(
    "name",
    [
        "UTC",
        "Europe/Berlin",
        "Europe/Dublin",  # its winter time is the exception
        "America/Nuuk",  # changes at a negative hour
        "America/Santiago",  # at 24:00, in the south
        "Asia/Jerusalem",  # at 26:00
        "Asia/Kathmandu",
        "Australia/Lord_Howe",  # by half an hour
        "Pacific/Kiritimati",
    ],
)
def test_hours_follow_zoneinfo(tmp_path, warden, name):
    rng, zone = random.Random(name), ZoneInfo(name)
    changes = [change for year in (2026, 2100) for change in clock_changes(zone, year)]
    times = [change - timedelta(seconds=early) for change in changes for early in (0, 1)]
    times += [datetime.fromtimestamp(rng.randrange(2**33), UTC) for _ in range(12)]

    for time in times:
        local = time.astimezone(zone)
        minute = local.hour * 60 + local.minute
        edges = [minute, minute + 1, 1440, *rng.sample(range(1440), 2)]
        windows = [
            (rng.randrange(7), rng.randrange(7), start, end)
            for start in [0, *edges]
            for end in edges
            if start not in (end, 1440)
        ]
        rules = [
            f"id: w{i}, then: allow, alert: true, hours: {DAYS[first]}-{DAYS[last]} "
            f"{start // 60:02}:{start % 60:02}-{end // 60:02}:{end % 60:02} {name}"
            for i, (first, last, start, end) in enumerate(windows)
        ]
        (tmp_path / "rules.yaml").write_text(rule_file("", rules))
        options = ["--rules", tmp_path / "rules.yaml", "--agent", "a", "--now", time.isoformat()]
        done = warden("check", *options, input={"tool_name": "t", "parameters": {}})
        assert done.returncode in (0, 1), done.stderr
        assert {int(i) for i in re.findall(r"alert: w(\d+)", done.stdout)} == {
            i for i, window in enumerate(windows) if is_inside(local, *window)
        }, local


def test_globs_match_as_their_regular_expressions_do(tmp_path):
    rng = random.Random(2)
    names = ["a", "b", "ab", "aba", ".a"]
    paths = ["/" + "/".join(rng.choices(names, k=rng.randint(1, 5))) for _ in range(300)]
    for _ in range(60):
        glob = rng.choices(["**", "**", "*", "a", "b", "a*", "*a", "*b*a"], k=rng.randint(1, 5))
        regex = "".join("(/[^/]+)*" if s == "**" else "/" + s.replace("*", "[^/]*") for s in glob)
        rule = f"id: r, then: allow, when: {{p: {{glob: '/{'/'.join(glob)}'}}}}"
        assert verdicts(
            tmp_path, rule_file("p: {type: path}", [rule]), [{"p": p} for p in paths]
        ) == ["allow" if re.fullmatch(regex, path) else "deny" for path in paths], glob
