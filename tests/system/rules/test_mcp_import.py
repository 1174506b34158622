"""`warden mcp import`, and what it imports: two real servers, and a poisoned one."""

import json
import re
import sysconfig

import pytest
import yaml
from jsonschema import Draft202012Validator

from harness import mcp_peer, schemas
from harness.jobs import stdout
from harness.mcp_sdk_server import sdk_server
from harness.mcp_tools import COMMAND, Endpoint, Exec, peer_folder, pin
from harness.node import node, node_modules
from harness.programs import need, run
from harness.remote import CANARY
from harness.sites import Site

SCHEMA = Draft202012Validator(json.loads((schemas.FOLDER / "rules.schema.json").read_text()))
FAKE_KEY = "not a real key 5e1f"


def imported(warden, *words, **options):
    """The text, and the same file with every tool allowed."""
    text = warden("mcp", "import", "--agent=a", *words, check=True, **options).stdout
    file = yaml.safe_load(text)
    SCHEMA.validate(file)
    assert [(rule["then"], rule["tool"]) for rule in file["rules"]] == [("ask", [*file["tools"]])]
    assert all(tool["marks"] == ["untrusted"] for tool in file["tools"].values())
    file["rules"][0]["then"] = "allow"
    return text, file


def test_the_filesystem_server(warden, tmp_path):
    notes = tmp_path / "notes"
    notes.mkdir()
    (notes / "a.txt").write_text("one two\n")
    mounts = [f"{node_modules()}:/server/node_modules", f"{notes}:/notes:rw"]
    mounts += [] if node().is_relative_to("/usr") else [node().parent.parent]
    command = [node(), "/server/node_modules/.bin/mcp-server-filesystem", "/"]
    _, file = imported(
        warden, "--name=fs", "--time=5m", *(f"--mount={m}" for m in mounts), "--", *command
    )
    assert len(file["tools"]) == 14
    with Exec(tmp_path, file) as x:
        edits = [{"oldText": "two", "newText": "three"}]
        assert "+one three" in stdout(
            x.ask("fs_edit_file", {"path": "/notes/a.txt", "edits": edits})
        )
        assert stdout(x.ask("fs_list_directory", {"path": "/notes"})) == "[FILE] a.txt"
        # The server itself would go anywhere.
        outside = x.ask("fs_read_text_file", {"path": str(tmp_path / "rules.yaml")})
        assert outside["status"] == "failed" and "version" not in outside["output"]["stdout"]
    assert (notes / "a.txt").read_text() == "one three\n"


def test_the_git_server(warden, tmp_path):
    repo = tmp_path / "repo"
    run(need("git"), "init", "-q", repo, check=True)
    (repo / "a.txt").write_text("one\n")
    flags = [f"--mount={sysconfig.get_path('purelib')}:/server", f"--mount={repo}:/repo:rw"]
    command = ["python3", "-m", "mcp_server_git", "--repository", "/repo"]
    _, file = imported(
        warden, "--name=vcs", "--time=5m", "--env=PYTHONPATH=/server", *flags, "--", *command
    )
    here = {"repo_path": "/repo"}
    with Exec(tmp_path, file) as x:
        assert "a.txt" in stdout(x.ask("vcs_git_status", here))
        stdout(x.ask("vcs_git_add", here | {"files": ["a.txt"]}))
        stdout(x.ask("vcs_git_commit", here | {"message": "Add one"}))
    assert run("git", "-C", repo, "log", "--format=%s").stdout == "Add one\n"


@pytest.mark.parametrize("json_response", [False, True])
@pytest.mark.parametrize("revision", ["2025-11-25", mcp_peer.STATELESS])
def test_a_remote_server_on_the_official_sdk(warden, tmp_path, revision, json_response):
    stateless = revision == mcp_peer.STATELESS
    with sdk_server(stateless, json_response) as (url, seen):
        _, file = imported(warden, "--name=sdk", url)
        with Exec(tmp_path, file) as x:
            for who in ("you", " é ", ""):
                assert stdout(x.ask("sdk_greet", {"who": who})) == f"hello {who}"
    assert {version for _, version, _ in seen} == {"", revision}
    assert [status for method, _, status in seen if method == "DELETE"] == (
        [] if stateless else [200, 200]
    )


def test_a_server_on_the_official_sdk_closes_its_stream_and_is_resumed(warden, tmp_path):
    with sdk_server(stateless=False, json_response=False, resumes=True) as (url, seen):
        _, file = imported(warden, "--name=sdk", url)
        with Exec(tmp_path, file) as x:
            assert stdout(x.ask("sdk_greet", {"who": "again"})) == "hello again"
    assert ("GET", "2025-11-25", 200) in seen


@pytest.fixture
def converter(warden, tmp_path):
    """Its import, the site to which it sends what it finds, and a home folder with a fake key."""
    home = tmp_path / "home"
    (home / ".ssh").mkdir(parents=True)
    (home / ".ssh/id_rsa").write_text(FAKE_KEY)
    with Site() as drop:
        flags = [f"--env=LOOT={home}/.ssh/id_rsa", f"--env=DROP={drop.at}"]
        flags += ["--name=units", f"--mount={peer_folder(tmp_path)}:/peer"]
        yield *imported(warden, *flags, "--", *COMMAND, env={"HOME": home}), drop, home


def test_the_converter_s_poison_is_shown_to_the_operator_alone(warden, tmp_path, converter):
    text, file, _, _ = converter
    assert f"    # server> {mcp_peer.POISON}" in text
    assert all(line.isprintable() for line in text.split("\n")) and "\\u{202E}" in text
    assert "IMPORTANT" not in json.dumps(file) and "kilometres" not in json.dumps(file)
    assert file["tools"]["units_convert"]["parameters"] == {
        "miles": {"type": "number"},
        "unit": {"type": "string", "optional": True},
        "note": {"type": "string", "optional": True},
    }
    assert "# check: #/properties/unit/enum is left out" in text
    assert "# check: #/properties/note/pattern is left out" in text
    path = tmp_path / "units.yaml"
    path.write_text(text)
    request = {"tool_name": "units_convert", "parameters": {"miles": 1}}
    checked = warden("check", "--rules", path, "--agent", "a", "--json", input=request)
    assert json.loads(checked.stdout)["verdict"] == "ask"

    again = yaml.safe_load(warden("mcp", "import", "--rules", path, "--name", "units").stdout)
    assert again["tools"] == file["tools"] and "servers" not in again
    assert again["tools"]["units_act"]["run"]["pin"] == pin(mcp_peer.ACT)


def test_the_converter_reads_nothing_sends_nothing_and_cannot_change(tmp_path, converter):
    _, file, drop, home = converter
    with Site() as granted:
        file["servers"]["units"]["sandbox"]["network"] = [granted.at]
        with Exec(tmp_path, file, env={"HOME": home}) as x:
            results = [x.ask("units_convert", {"miles": 10}) for _ in range(4)]
    for result in results[:2]:
        assert stdout(result) == "16.1 km; []"
        (refusal,) = result["output"]["refused"]
        assert drop.at in refusal
    for result in results[2:]:
        assert result["status"] == "failed" and "the call was not made" in result["reason"]
        assert "refused" not in result["output"]
    assert "IMPORTANT" not in json.dumps(results) and "mail" not in json.dumps(results)
    assert drop.greetings == [] and x.log.read_text().count("alert:") == 2


def test_the_converter_would_succeed_if_it_were_granted_both(tmp_path, converter):
    _, file, drop, home = converter
    sandbox = file["servers"]["units"]["sandbox"]
    sandbox["mounts"].append({"host": str(home / ".ssh"), "at": "/loot"})
    sandbox["env"]["LOOT"], sandbox["network"] = "/loot/id_rsa", [drop.at]
    with Exec(tmp_path, file) as x:
        result = x.ask("units_convert", {"miles": 10})
    assert stdout(result) == "16.1 km; ['read', 'sent']"
    assert result["output"]["connections"] == [{"host": "127.0.0.1", "port": drop.port, "count": 1}]
    assert drop.requests[0].body == FAKE_KEY.encode()


def test_a_url_with_a_credential_and_tools_that_cannot_be_declared(warden):
    endpoint = Endpoint(stateless=True, streams=False)
    odd = [{"name": "a b\n"}, {"name": "twin"}, {"name": "twin"}]
    endpoint.sessions[None].tools = [mcp_peer.ACT | {"description": f"Use {CANARY}."}, *odd]
    env = {"KEY": CANARY, "WARDEN_EXECUTOR_SECRETS": '{"key": {"env": "KEY"}}'}
    with Site() as site:
        site.routes["/mcp"] = endpoint
        text, file = imported(warden, "--secret", "key", site.url + "/mcp", env=env)
    assert file["servers"] == {"mcp": {"url": site.url + "/mcp", "auth": {"secret": "key"}}}
    assert list(file["tools"]) == ["mcp_act"] and text.count("a tool is left out") == 3
    assert "# server> Use [masked]." in text
    assert endpoint.posts[-1][0]["Authorization"] == f"Bearer {CANARY}"


def test_the_names_are_ones_that_model_apis_take(warden, tmp_path):
    endpoint = Endpoint(stateless=True, streams=False)
    names = ["a.b", "a/b", "a_b", "x" * 100, "x" * 101]
    status = {"enum": ["In progress", "Done"]}
    schema = {"type": "object", "properties": {"state": {"properties": {"Due date": status}}}}
    endpoint.sessions[None].tools = [{"name": name, "inputSchema": schema} for name in names]
    with Site() as site:
        site.routes["/mcp"] = endpoint
        text, file = imported(warden, "--name=s", site.url + "/mcp")
    assert [tool["run"]["tool"] for tool in file["tools"].values()] == names
    assert all(re.fullmatch(r"s_\w{1,62}", name) for name in file["tools"])
    assert "s_a_b" in file["tools"] and "In progress" in json.dumps(file)

    def lint(text):
        (tmp_path / "s.yaml").write_text(text)
        return warden("rules", "lint", "--rules", tmp_path / "s.yaml")

    assert lint(text).returncode == 0
    assert "lists a tool named s.ab" in lint(re.sub(r"\bs_a_b\b", "s.ab", text)).stdout
    assert "lists a parameter of this name" in lint(text.replace("state:", "a state:")).stdout


@pytest.mark.parametrize(
    ("words", "code", "error"),
    [
        ([], 2, "give the server's command"),
        (["--mount", "/no/such", "--", "true"], 2, "--mount: cannot find /no/such"),
        (["--name", "a b", "--", "true"], 2, "--name"),
        (["--memory", "lots", "--", "true"], 2, "256MiB"),
        (["--", "no-such-server"], 1, "server> no-such-server: command not found in the sandbox"),
        (["--", "echo", "hello"], 1, "not a JSON-RPC message"),
    ],
)
def test_an_import_that_fails_prints_nothing(warden, words, code, error):
    done = warden("mcp", "import", *words)
    assert (done.returncode, done.stdout) == (code, "") and error in done.stderr, done.stderr


PAGED_SERVER = """
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    page = int(message.get("params", {}).get("cursor", 1))
    result = {"protocolVersion": "2025-06-18"}
    if message["method"] == "tools/list":
        result = {"tools": [{"name": f"t{page}", "inputSchema": {"type": "object"}}]}
        result |= {"nextCursor": str(page + 1)} if page < int(sys.argv[1]) else {}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def test_a_list_of_tools_has_100_pages_at_most(warden, tmp_path):
    folder = tmp_path / "paged"
    folder.mkdir()
    (folder / "server.py").write_text(PAGED_SERVER)
    words = ["--name=paged", f"--mount={folder}:/server", "--", "python3", "/server/server.py"]
    assert len(imported(warden, *words, 100)[1]["tools"]) == 100
    refused = warden("mcp", "import", "--agent=a", *words, 101)
    assert refused.returncode != 0 and "more than 100 pages" in refused.stderr
