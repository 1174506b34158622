"""A stream of requests, of which each has to be answered once and each job started once."""

from collections import Counter, defaultdict

from harness.programs import wait_for

RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [mark, note]}
tools:
  mark:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    sandbox:
      mounts: [{host: data, at: /data, write: true}]
  note:
    parameters: {}
rules:
  - {id: all, tool: [mark, note], then: allow}
"""


def stream(start, count):
    """Every tenth request is a job, which leaves a line behind each time it starts."""
    return [
        {"request_id": f"r{i}", "tool_name": "note", "parameters": {}}
        if i % 10
        else {
            "request_id": f"r{i}",
            "tool_name": "mark",
            "parameters": {"script": f"echo r{i} >>/data/starts"},
        }
        for i in range(start, start + count)
    ]


def stored(s):
    return s.sql("SELECT count(*) FROM requests")[0]["count"]


def assert_each_once(s, total):
    def answers():
        by_id = defaultdict(list)
        for result in s.read("results.worker"):
            by_id[result["request_id"]].append(result)
        return len(by_id) >= total and by_id

    by_id = wait_for(answers, "an answer to every request")
    assert {name: results[0]["status"] for name, results in by_id.items()} == {
        f"r{i}": "allowed" if i % 10 else "succeeded" for i in range(total)
    }
    assert all(result == results[0] for results in by_id.values() for result in results)
    starts = Counter((s.data / "starts").read_text().split())
    assert starts == {f"r{i}": 1 for i in range(0, total, 10)}
    s.run("audit", "verify")
