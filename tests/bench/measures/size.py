"""Time and memory for each byte of a large request, beside one of a tenth its size."""

import calls
from lab import AIRLINE
from measures import shell
from rows import Row, agree

SMALL, LARGE = 24_000, 240_000
FLIGHT = {"flight_number": "HAT136", "date": "2024-05-20"}
CHANGE = {"reservation_id": "A", "cabin": "economy", "payment_id": "card"}


def text(size):
    return calls.call("think", {"thought": "Is it $255?\n" * (size // 13)})


def flights(size):
    return calls.call("update_reservation_flights", CHANGE | {"flights": [FLIGHT] * (size // 47)})


def members(size):
    return text(0) | {f"k{n:05}": 0 for n in range(size // 11)}


def words(size):
    return shell.command("ls" + " 'a name.c'" * (size // 110))  # commands have a lower cap


def measure(lab):
    for name, make, rules, agent in [
        ("text", text, AIRLINE, "support"),
        ("list", flights, AIRLINE, "support"),
        ("object", members, AIRLINE, "support"),
        ("command", words, shell.RULES, "assistant"),
    ]:
        paths = [lab.write_calls([make(size)]) for size in (LARGE, SMALL)]
        both = lab.alternate(*(lambda p=p, r=rules, a=agent: lab.judge(r, p, a) for p in paths))
        for rounds in both:
            agree(f"warden, on a large {name},", rounds[0]["verdicts"], ["allow"])
        sizes = [path.stat().st_size / 1000 for path in paths]
        for what, unit, count in (("Time", "seconds", None), ("Memory", "bytes", 1)):
            large, small = (
                [each[unit] / size for each in rounds[:count]]
                for rounds, size in zip(both, sizes, strict=True)
            )
            what = f"{what} to verdict for each kB of a {sizes[0]:.0f} kB {name}"
            yield Row(what, unit, large, "a tenth the size", small, at_most=1.5)

    paths = [lab.write_calls([flights(size)]) for size in (LARGE, SMALL)]
    wardens = [lab.warden(lab.stack(AIRLINE, agent_quota="16GiB"), path, "a") for path in paths]
    both = lab.drain_by_turns(*wardens)
    large, small = (
        [1000 / each.rate / path.stat().st_size for each in rounds]
        for rounds, path in zip(both, paths, strict=True)
    )
    what = "Time to commit and answer for each kB of a 240 kB list"
    yield Row(what, "seconds", large, "a tenth the size", small, at_most=1.5)
