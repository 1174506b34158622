"""A long job's output can be read while it runs: over HTTP, MCP and the client, and on its page."""

import html
import json
import secrets

import pytest
from warden_client import AsyncClient, Client, Http

from harness import wait_for
from harness.agents import Agent, request
from harness.coroutines import finish
from harness.mcp_clients import OverHttp, text_of
from harness.web import signed_in

KEY = "canary-5d1e77c0b2a94f"
JOB = """run: {kind: code, language: shell, source: '${script}'},
    sandbox: {mounts: [{host: data, at: /data}], secrets: {KEY: key}, time: 1m}"""
RULES = """
version: 1
marks:
  untrusted: {for: 1h}
agents:
  worker: {auth: token, tools: [shell, browse, private, send]}
  other: {auth: token, tools: [shell]}
tools:
  shell: {parameters: {script: {type: string}}, JOB}
  browse: {parameters: {script: {type: string}}, JOB, marks: [untrusted]}
  private: {parameters: {script: {type: string, sensitive: true}}, JOB}
  send: {}
rules:
  - {id: all, tool: [shell, browse, private, send], then: allow}
  - {id: tainted, tool: send, marked: untrusted, then: deny}
""".replace("JOB", JOB)


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, {"lease": "3s", "mcp_wait": "5m"}, executors=0)
    (s.folder / "key.txt").write_text(KEY)
    s.start_executor(
        {"executor.secrets": {"key": {"file": str(s.folder / "key.txt"), "hand_to_jobs": True}}}
    )
    s.token = s.agent_token("worker")
    s.agent = Agent(s, s.token)
    return s


class Job:
    """Runs `before`, and `after` once it is told to go on."""

    def __init__(self, s, before, after=":"):
        self.s, self.gate = s, s.data / secrets.token_hex(8)
        wait = f"until [ -e /data/{self.gate.name} ]; do sleep 0.05; done"
        self.parameters = {"script": f"{before}\n{wait}\n{after}"}

    def submit(self, tool="shell"):
        asked = request(tool, self.parameters)
        self.id = asked["request_id"]
        self.s.agent.submit(asked)
        return self

    def running(self, until):
        def found():
            result = self.s.agent.fetch(self.id).json
            return until in json.dumps(result.get("printed")) and result

        return wait_for(found, f"the job to have printed {until}")

    def end(self):
        self.gate.touch()
        return self.s.agent.fetch(self.id, wait=30).json


def test_whole_lines_come_filtered_and_the_result_is_as_ever(s):
    before = r"echo warning >&2; printf '\033[1mone\033[0m %s\nhalf %s' $KEY ${KEY:0:12}"
    job = Job(s, before, "echo ${KEY:12}").submit()
    result = job.running("one")
    assert (result["status"], result["stage"]) == ("pending", "running")
    assert result["printed"] == {"stdout": "one [masked]\n", "stderr": "warning\n"}
    assert Agent(s, s.agent_token("other")).fetch(job.id).status == 404
    result = job.end()
    assert "printed" not in result
    assert (result["output"]["stdout"], result["output"]["masked"]) == (
        "one [masked]\nhalf [masked]\n",
        2,
    )


def test_of_much_output_only_the_end_is_kept(s):
    whole = "".join(f"é{i}\n" for i in range(1, 100_001)).encode()
    job = Job(s, "seq -f é%.0f 100000").submit()
    printed = job.running("100000")["printed"]
    assert 16_000 < len(printed["stdout"].encode()) <= 16_384
    assert whole[printed["cut"]["stdout"] :] == printed["stdout"].encode()
    job.end()


def test_a_short_job_stores_none(s):
    asked = request("shell", {"script": "echo short"})
    assert s.agent.submit(asked, wait=30).json["output"]["stdout"] == "short\n"
    assert s.sql("SELECT 1 FROM job_output WHERE printed LIKE '%%short%%'") == []


def test_reading_it_sets_the_tool_s_marks(s):
    def may_send():
        return s.agent.submit(request("send"), wait=30).json["status"]

    job = Job(s, "echo from afar").submit("browse")
    assert job.running("afar")["marks"] == ["untrusted"]
    s.run("agent", "unmark", "worker")
    assert may_send() == "allowed"
    hasty = OverHttp(s.start_warden({"mcp_wait": "100ms"}).url, s.token)
    text = text_of(hasty.call("warden_result", {"request_id": job.id}))
    assert text.index("<untrusted-data") < text.index("from afar") < text.index("not finished")
    assert may_send() == "denied"
    job.end()


def test_mcp_progress_has_each_line_once(s):
    client, job = OverHttp(s.url, s.token), Job(s, "echo one", "echo two")
    reply, messages = client.send(client.calling("shell", job.parameters, {"progressToken": 1})), []
    for line in reply:
        if line.startswith(b"data:"):
            last = json.loads(line[5:])
            messages.append(last.get("params", {}).get("message"))
        if "one\n" in messages[:-1]:
            job.gate.touch()
    assert messages.count("one\n") == 1 and text_of(last["result"]) == "one\ntwo\n"


@pytest.mark.parametrize("awaited", [False, True])
def test_the_client_passes_it_on(s, awaited):
    job, seen = Job(s, "echo one", "echo two; printf end >&2"), []

    def on_output(stream, text):
        seen.append((stream, text))
        job.gate.touch()

    client = (AsyncClient if awaited else Client)(Http(s.url, s.token))
    call = client.call("shell", job.parameters, on_output=on_output)
    assert (finish(call) if awaited else call).stdout == "one\ntwo\n"
    assert seen == [("stdout", "one\n"), ("stdout", "two\n"), ("stderr", "end")]


def test_its_page_shows_it_as_text_unless_the_request_is_masked(s):
    s.add_user("admin", "admin")
    admin = signed_in(s, "admin")
    for tool, is_shown in ("shell", True), ("private", False):
        job = Job(s, "printf '<%s>\\n' script").submit(tool)
        job.running("script")
        [row] = s.sql("SELECT id FROM requests WHERE request_id = %s", job.id)
        page = admin.get(f"/requests/{row['id']}").text
        assert "<script>" not in page
        assert ("Output so far" in page, "<script>" in html.unescape(page)) == (is_shown, is_shown)
        job.end()
        assert "Output so far" not in admin.get(f"/requests/{row['id']}").text
