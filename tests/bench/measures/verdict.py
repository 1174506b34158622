"""From a request's bytes to its verdict, in one thread, beside Cedar and OPA."""

import json

from lab import AIRLINE, HERE, REGO, output_of
from rows import Row, agree

CEDAR = HERE / "peers/airline.cedar", HERE / "peers/airline.cedarschema"


def seconds(rounds):
    return [each["seconds"] for each in rounds]


def measure(lab):
    calls = lab.calls.read_text().splitlines()
    document = lab.new_folder() / "input.json"
    document.write_text(f"[{','.join(calls)}]")
    query = ["--format", "json", "--data", REGO, "--input", document, "data.airline.many"]

    def opa():
        timed = json.loads(output_of(lab.opa, "bench", "--metrics=false", *query))
        return timed["T"] / 1e9 / timed["N"] / len(calls)

    ours, cedar, sliced, rego = lab.alternate(
        lambda: lab.judge(AIRLINE, lab.calls),
        lambda: lab.cedar(*CEDAR, lab.calls),
        lambda: lab.cedar(*CEDAR, lab.calls, "sliced"),
        opa,
    )
    verdicts = ours[0]["verdicts"]
    agree("Cedar", cedar[0]["verdicts"], verdicts)
    agree("Cedar, sliced", sliced[0]["verdicts"], verdicts)
    [evaluated] = json.loads(output_of(lab.opa, "eval", *query))["result"]
    agree("OPA", evaluated["expressions"][0]["value"], verdicts)

    row = "Request bytes to verdict, with validation", "seconds", seconds(ours)
    yield Row(*row, "Cedar", seconds(cedar), as_speed=True, at_least=5, stretch=10, charted=True)
    yield Row(*row, "Cedar, sliced by tool", seconds(sliced), as_speed=True, charted=True)
    yield Row(*row, "OPA, evaluation alone", rego, as_speed=True, charted=True)
