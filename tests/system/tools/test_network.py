"""A network grant all the way: from the rule file, past an approver, to the far end."""

import json
import re

from harness.sites import Handler, Site, certify

KEY = "canary-c41d7e90a2b6f358"
RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [shell]}
tools:
  shell:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    sandbox:
      env: {API: 'http://127.0.0.1:8001'}
      network:
        - LocalHost.:1
        - {door: 8001, to: 'URL', auth: {secret: key}, ca: ca.pem, methods: [GET]}
rules:
  - {id: asked, tool: shell, then: ask}
"""


def test_a_doors_secret_reaches_the_server_and_nothing_else(stack, tmp_path):
    ca, context = certify(tmp_path, "site")
    with Site(context) as site:
        site.routes["/echo"] = Handler.echo
        (tmp_path / "key").write_text(KEY)
        s = stack(RULES.replace("URL", site.url), executors=0)
        (s.rules.parent / "ca.pem").write_text(ca.read_text())
        s.start_executor({"executor.secrets": {"key": {"file": str(tmp_path / "key")}}})
        settings = {"token": s.add_user("approver1")}

        request = s.ask("worker", "shell", {"script": "curl -s $API/echo; env; curl -fX PUT $API"})
        assert s.result("worker", request, final=False)["status"] == "pending"
        approval = s.run("approvals", "list", settings=settings).stdout
        approval = re.search(r"\b[0-9a-f]{24}\b", approval)[0]
        shown = s.run("approvals", "show", approval, settings=settings).stdout
        assert "localhost:1\n" in shown
        assert f"port 8001 leads to {site.url}/, with the secret key, trusting /" in shown
        assert "API=http://127.0.0.1:8001" in shown
        s.run("approvals", "approve", approval, settings=settings)
        result = s.result("worker", request)

    assert [request.headers["Authorization"] for request in site.requests] == [f"Bearer {KEY}"]
    assert "Bearer " + "*" * len(KEY) in result["output"]["stdout"]
    assert result["output"]["refused"] == ["door 8001: the method PUT is not granted"]
    assert result["reason"].endswith("Network: door 8001: the method PUT is not granted.")
    made = f'connections":[{{"host":"127.0.0.1","port":{site.port},"count":1}}]'
    assert made in s.run("audit", "show", request).stdout

    topics = [t for t in s.producer.list_topics().topics if t.startswith(s.prefix + ".")]
    tables = s.sql(
        "select table_name from information_schema.tables where table_schema = current_schema()"
    )
    kafka = [(m.value(), m.headers()) for t in topics for m in s.messages(t.split(".", 1)[1])]
    postgres = [s.sql(f"select t::text from {table['table_name']} t") for table in tables]
    for place in kafka, postgres:
        assert "method PUT is not granted" in repr(place)
        assert KEY not in repr(place)
    assert KEY not in json.dumps([process.log() for process in s.wardens + s.executors])
