"""Only an authenticated POST decides. Each refusal is followed by a control that succeeds."""

import html
import json
import re

import pytest

from harness import json_lines, wait_for
from harness.web import Client, ask, asking_rules, signed_in


@pytest.fixture(scope="module")
def s(module_stack):
    return module_stack(asking_rules(), executors=0)


@pytest.fixture(scope="module")
def token(s):
    return s.add_user("approver1")


@pytest.fixture(scope="module")
def person(s, token):
    return signed_in(s, "approver1")


@pytest.fixture
def asked(s, person):
    asked = ask(s, "anyone")
    yield asked
    assert asked.status() == "pending"
    assert asked.decide_on_page("approve", person, {"Origin": s.url}).status == 303
    assert asked.status() == "allowed"


def api_statuses(client, asked):
    path = f"/v1/approvals/{asked.id}"
    return {client.send("POST", f"{path}/{verb}").status for verb in ("approve", "deny")}


def test_a_get_never_decides(s, token, person, asked):
    query = f"?csrf={person.get('/').field('csrf')}&digest={asked.digest}"
    for method in ("GET", "HEAD", "PUT"):
        assert person.send(method, f"{asked.path}/approve{query}").status == 405
        assert Client(s, token).send(method, f"/v1/approvals/{asked.id}/approve").status == 405


@pytest.mark.parametrize("verb", ["approve", "deny"])
def test_a_form_needs_its_own_csrf_token_and_origin(s, person, asked, verb):
    of_another_session = signed_in(s, "approver1").get("/").field("csrf")
    of_a_visitor = Client(s).get("/signin").field("csrf")
    for csrf in (None, "", of_another_session, of_a_visitor):
        assert asked.decide_on_page(verb, person, csrf=csrf).status == 403
    for headers in (
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert asked.decide_on_page(verb, person, headers).status == 403


def test_a_decision_names_the_digest_that_was_shown(s, token, person, asked):
    assert person.get(asked.path).field("digest") == asked.digest
    assert asked.decide_on_page("approve", person, digest=None).status == 400
    assert asked.decide_on_page("approve", person, digest="0" * 64).status == 409
    for body, status in [
        ({"digest": "0" * 64}, 409),
        ({"digest": ""}, 400),
        ({"digest": None}, 400),
        ({"digset": asked.digest}, 400),
        ([], 400),
    ]:
        reply = Client(s, token).send("POST", f"/v1/approvals/{asked.id}/approve", json.dumps(body))
        assert (reply.status, list(reply.json)) == (status, ["error"])


def test_each_secret_opens_only_its_own_door(s, token, person, asked):
    session = person.cookies["warden_session"]
    link_token = s.run("user", "link", "approver1").stdout.strip().split("token=")[1]
    others = [s.agent_token("worker"), link_token, "nonsense"]
    for client in [Client(s), person] + [Client(s, secret) for secret in [session, *others]]:
        assert api_statuses(client, asked) == {401}
        assert client.get("/v1/approvals").status == 401
        assert client.get(f"/v1/approvals/{asked.id}").status == 401
    for secret in [token, *others]:
        client = Client(s, secret)
        client.cookies["warden_session"] = secret
        assert client.get(asked.path).status == 303
        assert client.post(f"{asked.path}/approve", digest=asked.digest).status == 403


def test_an_auditor_reads_and_never_decides(s, asked):
    script = Client(s, s.add_user("auditor1", role="auditor", groups=["*"]))
    browser = signed_in(s, "auditor1")
    assert script.get(f"/v1/approvals/{asked.id}").status == browser.get(asked.path).status == 200
    assert api_statuses(script, asked) == {403}
    assert {asked.decide_on_page(verb, browser).status for verb in ("approve", "deny")} == {403}


def test_a_disabled_account_never_decides(s, asked):
    script = Client(s, s.add_user("leaver"))
    browser = signed_in(s, "leaver")
    csrf = browser.get("/").field("csrf")
    s.sql("UPDATE accounts SET disabled = true WHERE name = 'leaver'")  # its tokens stay
    assert api_statuses(script, asked) == {401}
    assert browser.post(f"{asked.path}/approve", csrf=csrf, digest=asked.digest).status == 403


@pytest.mark.parametrize("id_", ["0" * 24, "%00", "%ff", "..%2f..", "'"])
def test_an_unknown_id_is_not_found(s, token, person, id_):
    assert person.get(f"/requests/{id_}").status == 404
    assert Client(s, token).get(f"/v1/approvals/{id_}").status == 404
    assert Client(s, token).send("POST", f"/v1/approvals/{id_}/approve").status == 404


def test_an_invalid_request_has_a_page_too(s):
    token, person = s.add_user("admin9", role="admin"), signed_in(s, "admin9")
    request_id = s.ask("worker", "<no such tool>", {})
    assert s.result("worker", request_id)["status"] == "invalid"
    [row] = s.sql("SELECT id FROM requests WHERE request_id = %s", request_id)
    assert "Not a valid request" in person.get(f"/requests/{row['id']}").text
    assert "invalid" in s.run("approvals", "show", row["id"], settings={"token": token}).stdout
    for verb in "show", "approve":
        done = s.run("approvals", verb, request_id, settings={"token": token}, check=False)
        assert "not the agent's request_id" in done.stderr
    wrong_url = {"token": token, "url": f"{s.url}/v1/nothing"}
    done = s.run("approvals", "list", settings=wrong_url, check=False)
    assert done.returncode == 1 and "request_id" not in done.stderr


def test_hostile_text_stays_text_on_the_terminal(s, token):
    hostile = "\x1b[2J\u202e\x9b\r\nRule forged"
    asked = ask(s, "shell", {"script": hostile}, justification=hostile, source_log_line=hostile)
    for command in (["list"], ["list", "--json"], ["show", asked.id], ["show", asked.id, "--json"]):
        printed = s.run("approvals", *command, settings={"token": token}, input=b"").stdout.decode()
        assert "Rule forged" in printed
        assert "\nRule forged" not in printed
        assert not set(printed) & set("\x1b\u202e\x9b\r")
    assert asked.decide("deny", token).returncode == 0


def test_a_list_shows_the_path_before_a_long_content(s, token):
    asked = ask(s, "write_file", {"content": "x" * 500, "path": "/data/listed"})
    listed = s.run("approvals", "list", settings={"token": token}).stdout
    assert 'path:"/data/listed" content:"xxx' in listed
    assert asked.decide("deny", token).returncode == 0


def test_every_waiting_request_is_listed_across_pages(s, token, person):
    ids = [f"many-{number}" for number in range(230)]
    requests = [{"request_id": i, "tool_name": "anyone", "parameters": {"text": i}} for i in ids]
    s.publish("requests.worker", *requests)
    count = "SELECT count(*) AS n FROM requests WHERE request_id LIKE 'many-%'"
    wait_for(lambda: s.sql(count)[0]["n"] == len(ids), "all of them to arrive")

    listed = json_lines(s.run("approvals", "list", "--json", settings={"token": token}).stdout)
    assert sorted(item["request_id"] for item in listed) == sorted(ids)
    for item in listed:
        assert (item["agent"], item["tool_name"]) == ("worker", "anyone")
        assert item["parameters"] == {"text": item["request_id"]}

    pages = [person.get("/?agent=worker").text]  # where no flood is folded
    while link := re.search('href="([^"]*)" rel="next"', pages[-1]):
        assert len(pages) < len(ids), "the pages go round in a circle"
        pages.append(person.get(html.unescape(link[1])).text)
    assert all("".join(pages).count(f'/requests/{item["id"]}"') == 1 for item in listed)
    assert len(Client(s, token).get("/v1/approvals?limit=7").json["approvals"]) == 7
    assert Client(s, token).get("/v1/approvals?limit=0").status == 400
