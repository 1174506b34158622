"""10,000 rules over 1,000 tools: the airline's, and made-up ones."""

import random

import yaml

import calls
from lab import AIRLINE
from measures.verdict import CEDAR, seconds
from rows import Row, agree

RULES, TOOLS = 10_000, 1000
TYPES = {"account": "string", "amount": "integer"}


def made_up(tools, count):
    """Each rule's tool, verdict, start of the account and least amount."""
    for n in range(count):
        rank, verdict = n // len(tools), ["allow", "allow", "ask", "allow", "deny"]
        yield tools[n % len(tools)], verdict[rank % 5], f"a{rank}-", n % 997


def write_ours(lab, tools, count):
    document = yaml.load(AIRLINE.read_text(), yaml.BaseLoader)
    document["agents"]["support"]["tools"] += tools
    for tool in tools:
        parameters = {name: {"type": kind} for name, kind in TYPES.items()}
        document["tools"][tool] = {"parameters": parameters}
    for n, (tool, verdict, start, least) in enumerate(made_up(tools, count)):
        when = {"account": {"matches": f"{start}{tool}-.*"}, "amount": {"min": least}}
        document["rules"].append({"id": f"r{n}", "tool": tool, "when": when, "then": verdict})
    path = lab.new_folder() / "rules.yaml"
    text = yaml.dump(document, Dumper=yaml.CSafeDumper, default_flow_style=None, sort_keys=False)
    path.write_text(text)
    return path


def write_cedar(lab, tools, count):
    effects = {"allow": "permit", "ask": '@verdict("ask") permit', "deny": "forbid"}
    policies, schema = (path.read_text() for path in CEDAR)
    for tool, verdict, start, least in made_up(tools, count):
        policies += (
            f'{effects[verdict]} (principal, action == Action::"{tool}", resource) when '
            f'{{ context.account like "{start}{tool}-*" && context.amount >= {least} }};\n'
        )
    schema += f"action {', '.join(tools)} appliesTo {{principal: Agent, resource: Service, "
    schema += "context: {account: String, amount: Long}};\n"
    paths = [lab.new_folder() / name for name in ("policies", "schema")]
    for path, text in zip(paths, (policies, schema), strict=True):
        path.write_text(text)
    return paths


def calls_of(tools, count):
    chance = random.Random(1)
    for tool in chance.choices(tools, k=count):
        account = f"a{chance.randrange(10)}-{tool}-{chance.randrange(10**6)}"
        yield calls.call(tool, {"account": account, "amount": chance.randrange(500, 5000)})


def measure(lab):
    airline = yaml.safe_load(AIRLINE.read_text())
    tools = [f"tool_{n:03}" for n in range(TOOLS - len(airline["tools"]))]
    count = RULES - len(airline["rules"])
    large, small = write_ours(lab, tools, count), write_ours(lab, tools[:1], 10)
    cedar = write_cedar(lab, tools, count)
    spread, narrow = (lab.write_calls(calls_of(some, 5000)) for some in (tools, tools[:1]))
    few = lab.write_calls([*calls.airline()[:20], *calls_of(tools, 20)])

    many, ten, all_tools, one_tool, sample, unsliced = lab.alternate(
        lambda: lab.judge(large, lab.calls),
        lambda: lab.judge(AIRLINE, lab.calls),
        lambda: lab.judge(large, spread),
        lambda: lab.judge(small, narrow),
        lambda: lab.judge(large, few),
        lambda: lab.cedar(*cedar, few),
    )
    sliced = lab.cedar(*cedar, spread, "sliced")
    agree("warden with 10,000 rules", many[0]["verdicts"], ten[0]["verdicts"])
    agree("Cedar", unsliced[0]["verdicts"], sample[0]["verdicts"])
    agree("Cedar, sliced", sliced["verdicts"], all_tools[0]["verdicts"])

    what = "The same with 10,000 rules over 1,000 tools"
    yield Row(what, "seconds", seconds(many), "with 10 rules", seconds(ten), at_most=1.5)
    what = "10,000 rules, with a sample of 40 calls"
    yield Row(what, "seconds", seconds(sample), "Cedar", seconds(unsliced), as_speed=True)
    row = "10,000 rules, with calls to all their tools", "seconds", seconds(all_tools)
    yield Row(*row, "one tool with 10 rules", seconds(one_tool), at_most=1.5)
    yield Row(*row, "Cedar, sliced by tool", [sliced["seconds"]], as_speed=True)
    row = "Loading 10,000 rules", "seconds", [each["load_seconds"] for each in many]
    yield Row(*row, at_most=1)
    yield Row(*row, "Cedar", [each["load_seconds"] for each in unsliced], as_speed=True)
