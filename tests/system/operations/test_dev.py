"""`warden dev`: a private stack that keeps its data and leaves no process behind."""

import fcntl
import json
import os
import shlex
import signal
import socket
import ssl
import stat
import struct
import time

import pytest
import warden_client
from warden_client.kafka import Kafka

from harness import BIN, Process, json_lines, need, run, wait_for
from harness.family import Family
from harness.programs import PATIENCE
from harness.secured import Authority

PYTHON = {"tool_name": "python", "parameters": {"code": "print(1+1)"}}
DELETE = {"tool_name": "delete_file", "parameters": {"path": "/data/important_file.txt"}}


class Dev:
    """In a long path with awkward characters, beneath a folder that only we can enter."""

    def __init__(self, tmp_path):
        self.tmp_path = tmp_path
        self.dir = tmp_path / ("it's a long $name, é " * 8) / "stack"
        self.env_file = self.dir / "env"
        self.processes = []

    def start(self, env=None):
        log_path = self.tmp_path / f"dev-{len(self.processes)}.log"
        argv = [BIN / "warden", "dev", "--dir", self.dir]
        self.process = Process(argv, log_path, env, cwd="/")
        self.processes.append(self.process)

    def wait_until_ready(self):
        self.process.wait_for_log("Ready in")
        words = [shlex.split(line) for line in self.env_file.read_text().splitlines()]
        assert {first for first, _ in words} == {"export"}
        self.env = dict(setting.split("=", 1) for _, setting in words)
        self.family = Family(self.process.pid)

    def warden(self, *args, **options):
        """As a user's shell would run it."""
        script = '. "$0" && exec "$@"'
        return run("sh", "-c", script, self.env_file, BIN / "warden", *args, **options)

    def submit(self, request, agent="assistant"):
        done = self.warden("submit", "--agent", agent, "--wait", input=request)
        return json_lines(done.stdout)[-1]

    def kcat(self, login, *args, **options):
        return run(need("kcat"), *args, env={"KCAT_CONFIG": login}, **options)

    def write(self, login, topic, request):
        limit = ["-X", "message.timeout.ms=20000"]
        return self.kcat(login, "-P", *limit, "-t", f"warden.{topic}", input=json.dumps(request))

    def read(self, login, topic):
        return self.kcat(login, "-C", "-e", "-m", "2", "-t", f"warden.{topic}")

    def waiting(self):
        return json_lines(self.warden("approvals", "list", "--json", check=True).stdout)

    def tokens(self):
        return self.env["WARDEN_TOKEN"], (self.dir / "agents/assistant.token").read_text()


def answers(port, certificate, tls=True):
    """Whether Kafka answers ApiVersions, which any client may ask."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificate:
        context.load_cert_chain(certificate)
    try:
        plain = socket.create_connection(("127.0.0.1", port), PATIENCE)
        with context.wrap_socket(plain) if tls else plain as connection:
            connection.sendall(struct.pack(">ihhih", 10, 18, 0, 77, -1))
            return connection.makefile("rb").read(8)[4:] == struct.pack(">i", 77)
    except OSError:
        return False


@pytest.fixture
def dev(tmp_path):
    dev = Dev(tmp_path)
    yield dev
    for process in dev.processes:
        process.stop()
        print(process.log())


def test_it_answers_once_ready_reloads_and_stops_everything(dev, warden):
    elsewhere = {"WARDEN_CONFIG": "/no/such.yaml", "WARDEN_TOPIC_PREFIX": "other"}
    dev.start(elsewhere | {"PGSSLMODE": "require"})
    dev.wait_until_ready()
    assert dev.submit(PYTHON)["output"]["stdout"] == "2\n"
    assert "uthoriz" not in dev.process.log()

    for secret in dev.env_file, *dev.dir.glob("agents/*"), *dev.dir.glob("keys/*"):
        assert stat.S_IMODE(secret.stat().st_mode) == 0o600, secret
    postgres = dev.family.find("bin/postgres")
    assert os.stat(f"/proc/{postgres}").st_uid != 0
    guessed = dev.env["WARDEN_POSTGRES"].replace("warden:", "warden:wrong")
    assert "password" in warden("audit", "verify", env={"WARDEN_POSTGRES": guessed}).stderr
    dev.warden("audit", "verify", check=True)

    second = warden("dev", "--dir", dev.dir)
    assert second.returncode == 1 and "already runs" in second.stderr
    assert dev.env_file.exists()

    rules = dev.dir / "rules.yaml"
    good = rules.read_text()
    rules.write_text(good + "misspelt: true\n")
    dev.process.signal(signal.SIGHUP)
    dev.process.wait_for_log("the old rules stay")
    assert dev.submit(PYTHON)["status"] == "succeeded"

    changed = good.replace("agents:\n", "agents:\n  second: {auth: topic, tools: [python]}\n")
    changed = changed.replace("agents:\n", "agents:\n  third: {auth: token, tools: [python]}\n")
    more = "    pool: other\n    sandbox: {workspace: true}\n"
    rules.write_text(changed.replace("  python:\n", "  python:\n" + more))
    dev.process.wait_for_log("reloaded")
    assert (dev.dir / "agents/second.token").read_text()
    assert [path.name for path in dev.dir.glob("*/*third*")] == ["third.token"]
    third = {"WARDEN_AGENT_TOKEN": (dev.dir / "agents/third.token").read_text().strip()}
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert '"python"' in warden("mcp", input=listing, env=dev.env | third).stdout
    count = {"code": "import os; print(len(os.listdir())); open('f', 'w')"}
    counting = {"tool_name": "python", "parameters": count, "session_id": "s"}
    assert [dev.submit(counting, "second")["output"]["stdout"] for _ in "12"] == ["0\n", "1\n"]
    assert len(list(dev.dir.glob("workspaces/second/s.*"))) == 1

    family = Family(dev.process.pid)
    assert dev.process.stop() == 0
    assert family.alive() == [] and dev.family.alive() == []
    assert not dev.env_file.exists()


def test_its_kafka_gives_each_login_its_own_topics_and_strangers_none(dev, tmp_path, monkeypatch):
    dev.start()
    dev.wait_until_ready()
    operator = dev.env["KCAT_CONFIG"]
    assert dev.write(operator, "requests.assistant", PYTHON).returncode == 0
    wait_for(lambda: "succeeded" in dev.read(operator, "results.assistant").stdout, "the result")

    forged = Authority(tmp_path, "warden dev").issue("operator")
    tls = f"security.protocol=SSL\nssl.ca.location={dev.dir}/keys/ca.crt\n"
    stranger = tmp_path / "stranger.properties"
    controller = int((dev.dir / "ports").read_text().split()[2])
    for text in "", tls, f"{tls}ssl.certificate.location={forged}\nssl.key.location={forged}\n":
        stranger.write_text(f"bootstrap.servers={dev.env['WARDEN_KAFKA']}\n{text}")
        assert dev.write(stranger, "requests.assistant", DELETE).returncode != 0
        read = dev.read(stranger, "results.assistant")
        assert (read.returncode != 0, read.stdout) == (True, "")
    assert len(dev.read(operator, "requests.assistant").stdout.splitlines()) == 1

    assert answers(controller, dev.dir / "keys/operator.pem")
    assert not answers(controller, None) and not answers(controller, forged)
    assert not answers(controller, None, tls=False)

    longest = "n" * 64
    rules = dev.dir / "rules.yaml"
    added = f"agents:\n  {longest}: {{auth: topic, tools: [python]}}\n"
    rules.write_text(rules.read_text().replace("agents:\n", added))
    dev.process.wait_for_log("reloaded")
    own = dev.dir / f"agents/{longest}.properties"
    assert dev.write(own, f"requests.{longest}", PYTHON).returncode == 0
    wait_for(lambda: "succeeded" in dev.read(own, f"results.{longest}").stdout, "its result")
    for refused in dev.write(own, "requests.assistant", PYTHON), dev.read(own, "results.assistant"):
        assert "authorization failed" in refused.stderr and not refused.stdout

    for name, value in dev.env.items():
        monkeypatch.setenv(name, value)
    with warden_client.Client(Kafka("assistant")) as client:
        assert client.call("python", PYTHON["parameters"]).stdout == "2\n"
    logs = [dev.process.log(), *(log.read_text() for log in dev.dir.glob("logs/*"))]
    assert "PRIVATE KEY" not in "".join(logs)


def test_it_keeps_its_data_whatever_is_killed(dev):
    # In the middle of the very first start.
    dev.start()
    dev.process.wait_until((dev.dir / "postgres/data.new/base").exists, "initdb is at work")
    family = Family(dev.process.pid)
    family.kill()
    wait_for(lambda: not family.alive(), "the end of all processes")

    dev.start()
    dev.wait_until_ready()
    important = dev.dir / "data/important_file.txt"
    important.write_text("orders")
    broker = dev.env["WARDEN_KAFKA"]
    assert dev.write(dev.env["KCAT_CONFIG"], "requests.assistant", DELETE).returncode == 0
    [waiting] = wait_for(dev.waiting, "the request to wait")
    tokens = dev.tokens()

    # Everything at once, and then somebody takes Kafka's port.
    dev.family.kill()
    wait_for(lambda: not dev.family.alive(), "the end of all processes")
    with socket.create_server(("127.0.0.1", int(broker.split(":")[1]))):
        dev.start()
        dev.process.wait_until(lambda: not dev.env_file.exists(), "the stale env is removed")
        dev.wait_until_ready()
    assert dev.env["WARDEN_KAFKA"] != broker
    assert dev.tokens() == tokens
    assert [request["id"] for request in dev.waiting()] == [waiting["id"]]
    dev.warden("approvals", "approve", waiting["id"], check=True)
    wait_for(lambda: not important.exists(), "the approved job")
    assert dev.submit(PYTHON)["status"] == "succeeded"
    dev.warden("audit", "verify", check=True)

    # Only `warden dev` itself.
    family = Family(dev.process.pid)
    dev.process.kill()
    wait_for(lambda: not family.alive(), "the children to die with it")


def test_it_waits_for_the_lock_of_a_stack_that_is_dying(dev):
    dev.dir.mkdir(parents=True)
    with (dev.dir / "dev.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        dev.start({"JAVA_TOOL_OPTIONS": "-XX:+NoSuchOption"})
        time.sleep(0.3)  # its patience is ten times that
    dev.process.wait_for_log("starting Kafka")


def test_a_server_that_fails_is_reported_with_its_log(dev):
    dev.start({"JAVA_TOOL_OPTIONS": "-XX:+NoSuchOption"})
    assert dev.process.wait() == 1
    assert "Unrecognized VM option 'NoSuchOption'" in dev.process.log()
    assert "kafka exited with status 1; its log is logs/kafka.log" in dev.process.log()
    assert not dev.env_file.exists()


def test_ctrl_c_during_the_first_start_leaves_no_process(dev):
    dev.start()
    dev.process.wait_until((dev.dir / "kafka/format.properties").exists, "Kafka is being set up")
    family = Family(dev.process.pid)
    dev.process.signal(signal.SIGINT)
    assert dev.process.wait() == 0
    assert family.find("kafka.sh") and family.alive() == []


def test_bad_rules_are_refused_before_anything_starts(warden, tmp_path):
    (tmp_path / "rules.yaml").write_text("version: 1\nagnets: {}\n")
    done = warden("dev", "--rules", "rules.yaml", cwd=tmp_path)
    assert done.returncode == 2 and "rules.yaml:2:1" in done.stderr
    assert os.listdir(tmp_path) == ["rules.yaml"]


def test_a_folder_with_other_peoples_data_is_left_alone(warden, tmp_path):
    (tmp_path / "postgres").mkdir()
    (tmp_path / "env").write_text("mine")
    done = warden("dev", "--dir", tmp_path)
    assert done.returncode == 1 and "folder of its own" in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["env", "postgres"]


def test_a_rule_file_that_may_be_incomplete_tightens_at_once_and_loosens_at_sighup(dev):
    dev.start()
    dev.wait_until_ready()
    rules = dev.dir / "rules.yaml"
    head = rules.read_text().split("\nrules:\n")[0] + "\nrules:\n"
    rules.write_text(head + "  - {id: anything, tool: delete_file, then: allow}\n")
    dev.process.wait_for_log("The rules may be half written")
    assert dev.submit(PYTHON)["status"] == "denied"
    dev.warden("submit", "--agent", "assistant", input=DELETE)
    wait_for(dev.waiting, "the deletion to wait for approval")

    dev.process.signal(signal.SIGHUP)
    dev.process.wait_for_log("reloaded")
    assert dev.submit(DELETE)["rule"] == "anything"
