"""examples/rules/support.yaml through Kafka, with servers that echo the secret that they get."""

import json
import re

import pytest
import yaml

from harness import ROOT, json_lines, run
from harness.remote import CANARY, MailServer
from harness.sites import Site, certify
from harness.web import signed_in

EXAMPLE = ROOT / "examples/rules/support.yaml"


def echo(handler):
    handler.body = json.loads(b"".join(handler.pieces()))
    handler.answer(json.dumps(dict(handler.headers)).encode(), 201)


@pytest.fixture(scope="module")
def s(module_stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("support")
    ca, context = certify(folder, "support")
    (folder / "key").write_text(CANARY)
    run("git", "init", folder / "repo", check=True)
    identity = ["-c", "user.name=Author", "-c", "user.email=author@example.org"]
    run(
        "git",
        "-C",
        folder / "repo",
        *identity,
        "commit",
        "--allow-empty",
        "-m",
        "First",
        check=True,
    )

    with Site(context) as site, MailServer(context) as mail:
        site.routes = {"/v1/charges": echo, "/v2/payments/pay%201/refunds": echo}
        text = re.sub(r"https://\w+\.example\.org", site.url, EXAMPLE.read_text())
        text = text.replace("smtp://mail.example.org:587", mail.url)
        text = text.replace("user: support", "user: bot").replace(
            "host: repo", f"host: {folder}/repo"
        )
        rules = yaml.safe_load(text)
        for name in "add_charge", "refund", "send_mail":
            rules["tools"][name]["run"]["ca"] = str(ca)
        secrets = {name: {"file": str(folder / "key")} for name in rules["secrets"]}
        s = module_stack(rules, {"executor.secrets": secrets})
        s.site, s.mail = site, mail
        yield s


def use(s, tool, **parameters):
    return s.result("support", s.ask("support", tool, parameters))


def test_billing_is_one_post_to_one_endpoint(s):
    result = use(s, "add_charge", customer="cus_1", cents=1200)
    assert (result["status"], result["output"]["http_status"]) == ("succeeded", 201)
    for more in {"url": s.site.url}, {"method": "DELETE"}, {"customer": "../admin"}:
        parameters = {"customer": "cus_1", "cents": 1} | more
        assert use(s, "add_charge", **parameters)["status"] == "invalid"
    [request] = [each for each in s.site.requests if "refunds" not in each.path]
    assert (request.command, request.headers["X-Api-Key"]) == ("POST", CANARY)
    assert request.body == {"customer": "cus_1", "amount": 1200, "currency": "EUR"}


def test_a_large_refund_is_shown_as_it_will_be_sent_and_is_sent_once(s):
    def refunds():
        return [each for each in s.site.requests if "refunds" in each.path]

    approver = {"token": s.add_user("finance1", groups=["finance"])}
    ask = ["support", "refund", {"payment": "pay 1", "cents": 9000}]
    assert s.result("support", s.ask(*ask, request_id="r-1"), final=False)["status"] == "pending"
    [waiting] = json_lines(s.run("approvals", "list", "--json", settings=approver).stdout)
    shown = s.run("approvals", "show", waiting["id"], settings=approver).stdout
    for part in "POST", f"{s.site.url}/v2/payments/pay%201/refunds", '"amount": 9000', "payments":
        assert part in shown
    assert "container" not in shown and not refunds()

    s.run("approvals", "approve", waiting["id"], settings=approver)
    assert s.result("support", "r-1")["status"] == "succeeded"
    page = signed_in(s, "finance1").get(f"/requests/{waiting['id']}").text
    assert "/v2/payments/pay%201/refunds" in page and "<dt>HTTP status</dt><dd>201</dd>" in page
    s.ask(*ask, request_id="r-1")
    small = use(s, "refund", payment="pay 1", cents=5, note="Late")
    assert [(each.headers["Idempotency-Key"], each.body) for each in refunds()] == [
        ("support:r-1", {"amount": 9000}),
        (f"support:{small['request_id']}", {"amount": 5, "note": "Late"}),
    ]


def test_the_history_can_be_read_but_git_takes_no_flag(s):
    assert use(s, "git_log")["output"]["stdout"].endswith(" First\n")
    assert use(s, "git_log", ref="--output=/repo/x")["status"] == "invalid"


def test_the_secret_is_nowhere_in_kafka_postgres_or_the_logs(s):
    assert "[masked]" in use(s, "refund", payment="pay 1", cents=1)["output"]["stdout"]
    mail = use(s, "send_mail", to=["team@example.org"], subject="Grüße", text="Done")
    assert mail["status"] == "succeeded" and s.mail.envelopes[-1].message["Subject"] == "Grüße"
    assert CANARY in s.site.requests[-1].headers["Authorization"]

    assert s.read("jobs.default") and s.read("outcomes")
    topics = [t for t in s.producer.list_topics().topics if t.startswith(s.prefix + ".")]
    kafka = [(m.value(), m.headers()) for t in topics for m in s.messages(t.partition(".")[2])]
    tables = s.sql("select tablename from pg_tables where schemaname = current_schema()")
    postgres = [s.sql(f"select t::text from {table['tablename']} t") for table in tables]
    for place in repr(kafka), repr(postgres):
        assert "[masked]" in place and CANARY not in place and CANARY.encode().hex() not in place
    assert all(CANARY not in process.log() for process in s.wardens + s.executors)
