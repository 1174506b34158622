"""The work: an airline agent's tool calls, and shell commands. The commands are never run.

The recorded calls are GPT-4o's in tau-bench (Sierra, MIT licence), and the commands are NL2Bash's
(MIT licence). Both are kept outside this repository, in the folder that WARDEN_TEST_DATA names.
Without it, similar ones are generated.
"""

import json
import random
import string

from harness.data_folder import data_file

RECORDED = data_file("data/airline-calls.jsonl")
COMMANDS = data_file("data/shell-commands.txt")


def call(tool, parameters, session="s"):
    """load.c wants the session first."""
    return {"session_id": session, "tool_name": tool, "parameters": parameters}


def write(path, calls):
    path.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in calls))
    return path


def airline():
    if not RECORDED:
        return generated_airline(random.Random(1))
    lines = map(json.loads, RECORDED.read_text().splitlines())
    return [call(each["tool_name"], each["parameters"], each["session_id"]) for each in lines]


def generated_airline(chance):
    """As many as were recorded, with the same share for each tool."""

    def code(length):
        return "".join(chance.choices(string.ascii_uppercase, k=length))

    def date():
        return f"2024-05-{chance.randint(10, 30)}"

    def some(make):
        return [make() for _ in range(chance.choices([1, 2, 3, 6], [10, 10, 3, 1])[0])]

    def payment():
        kind = chance.choices(["credit_card", "gift_card", "certificate"], [10, 8, 1])[0]
        return f"{kind}_{chance.randrange(10**7)}"

    def prose():
        return " ".join(code(chance.randint(2, 8)).lower() for _ in range(chance.randint(20, 70)))

    makers = {
        "user_id": lambda: f"{code(9).lower()}_{chance.randrange(10**4)}",
        "reservation_id": lambda: code(6),
        "origin": lambda: code(3),
        "destination": lambda: code(3),
        "date": date,
        "expression": lambda: " + ".join(some(lambda: str(chance.randint(50, 900)))),
        "thought": prose,
        "summary": prose,
        "amount": lambda: chance.choice([50, 100, 150, 200]),
        "flight_type": lambda: chance.choice(["one_way", "round_trip"]),
        "cabin": lambda: chance.choices(["basic_economy", "economy", "business"], [1, 7, 2])[0],
        "flights": lambda: some(lambda: {"flight_number": code(6), "date": date()}),
        "passengers": lambda: some(
            lambda: {"first_name": code(5), "last_name": code(6), "dob": date()}
        ),
        "payment_methods": lambda: some(
            lambda: {"payment_id": payment(), "amount": chance.randint(5, 560)}
        ),
        "payment_id": payment,
        "total_baggages": lambda: chance.randint(0, 4),
        "nonfree_baggages": lambda: chance.randint(0, 1),
        "insurance": lambda: chance.choice(["yes", "no"]),
    }
    bags = "total_baggages nonfree_baggages"
    booking = "user_id origin destination flight_type cabin flights passengers payment_methods"
    mix = [
        (377, "get_reservation_details", "reservation_id"),
        (141, "search_direct_flight", "origin destination date"),
        (120, "get_user_details", "user_id"),
        (103, "update_reservation_flights", "reservation_id cabin flights payment_id"),
        (1, "update_reservation_flights", "reservation_id origin flights payment_id"),  # invalid
        (96, "calculate", "expression"),
        (92, "think", "thought"),
        (69, "cancel_reservation", "reservation_id"),
        (53, "book_reservation", f"{booking} {bags} insurance"),
        (48, "transfer_to_human_agents", "summary"),
        (38, "search_onestop_flight", "origin destination date"),
        (14, "update_reservation_baggages", f"reservation_id {bags} payment_id"),
        (8, "send_certificate", "user_id amount"),
        (2, "list_all_airports", ""),
        (2, "update_reservation_passengers", "reservation_id passengers"),
    ]
    drawn = [(tool, names.split()) for count, tool, names in mix for _ in range(count)]
    chance.shuffle(drawn)
    return [
        call(tool, {name: makers[name]() for name in names}, f"t{number // 6}")
        for number, (tool, names) in enumerate(drawn)
    ]


def shell_commands():
    if COMMANDS:
        return COMMANDS.read_text().splitlines()
    chance = random.Random(1)
    firsts = ["find . -name '*.c' -type f", "ls -la src", "git log --oneline", 'cat "$FILE"']
    filters = ["grep -v '^#'", "sort -rn", "head -n 20", "wc -l", "awk '{print $2}'"]
    return [
        " | ".join([chance.choice(firsts), *chance.sample(filters, chance.randint(0, 3))])
        for _ in range(1000)
    ]
