"""Metrics, health, logs, draining and systemd's notifications."""

import re
import secrets
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import yaml

from harness import ROOT, free_port, json_lines, run, wait_for
from harness.agents import Agent, request
from harness.jobs import USERS, Host
from harness.levels import LEVELS
from harness.monitor import Monitor
from harness.programs import PATIENCE, fetched
from harness.web import Client
from harness.work import RULES, Work

ALERTS = ROOT / "deploy/prometheus-alerts.yaml"
READY = 200, "ready", []
PRIVATE = "a-private-value"


@pytest.fixture(scope="module")
def promtool():
    return fetched("promtool-fetch.sh")


def start(s, settings=None):
    s.monitor, s.executors_monitor = Monitor(), Monitor()
    s.start_warden({"monitor_listen": s.monitor.listen} | (settings or {}))
    s.add_user("approver1")
    own = {"executor.monitor_listen": s.executors_monitor.listen, "executor.jobs": 2}
    s.start_executor(own | (settings or {}))
    s.monitor.wait_for_readiness(*READY)
    s.executors_monitor.wait_for_readiness(*READY)
    return s


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, wardens=0, executors=0)
    return start(s, {"log_format": "json", "log_level": "debug"})


def growth(monitor, before):
    return {name: value - before[name] for name, value in monitor.metrics().items()}


def test_each_request_is_counted_once(s):
    before, executors_before = s.monitor.metrics(), s.executors_monitor.metrics()
    for _ in range(2):
        s.ask("worker", "note", {"text": "x"}, request_id="repeated")
    s.ask("worker", "banned", {})
    s.ask("worker", 'no "such"\ntool', {})
    waiting, job = Work(s, "gated"), Work(s, held=True).started()
    s.monitor.wait_for_metrics(
        {'warden_open_requests{status="pending"}': 1, 'warden_open_requests{status="running"}': 1}
    )
    assert s.executors_monitor.metrics()["warden_executor_busy_slots"] == 1
    s.publish("requests.worker", {"request_id": waiting.name, "cancel": True})
    assert (waiting.status(), job.release().status()) == ("cancelled", "succeeded")

    expected = {
        'warden_verdicts_total{verdict="allow"}': 2,
        'warden_verdicts_total{verdict="ask"}': 1,
        'warden_verdicts_total{verdict="deny"}': 1,
        'warden_verdicts_total{verdict="invalid"}': 1,
        'warden_results_total{status="allowed"}': 1,
        'warden_results_total{status="succeeded"}': 1,
        'warden_results_total{status="cancelled"}': 1,
        'warden_open_requests{status="pending"}': 0,
        "warden_decision_seconds_count": 5,
        'warden_result_seconds_count{waited_for="people"}': 1,
        'warden_result_seconds_count{waited_for="executor"}': 1,
    }
    s.monitor.wait_for_metrics({name: before[name] + more for name, more in expected.items()})
    assert s.monitor.metrics().keys() == before.keys()  # no request has made a label
    grown = growth(s.executors_monitor, executors_before)
    assert grown['warden_executor_claims_total{claim="won"}'] == 1
    assert grown['warden_executor_sandboxes_total{built="ahead"}'] == 1
    assert grown["warden_executor_job_seconds_count"] == 1
    assert grown["warden_executor_job_seconds_sum"] > 0
    assert executors_before["warden_executor_spare_sandboxes"] > 0


def test_machines_that_wait_count_as_spare_sandboxes(stack, tmp_path):
    level = "unconfined" if "unconfined" in LEVELS else "microvm"  # the first costs no boot
    s, monitor = stack(RULES, executors=0), Monitor()
    settings = {"executor.monitor_listen": monitor.listen, "executor.jobs": 1}
    for name, value in Host(USERS[0], tmp_path, level).env.items():
        settings[name.replace("WARDEN_EXECUTOR_", "executor.").lower()] = value
    s.start_executor(settings)
    monitor.wait_for_metrics({"warden_executor_spare_sandboxes": 2})  # with its porter's container


def test_a_commit_that_fails_counts_nothing_and_lag_shows_what_waits(s):
    allowed, lag = 'warden_verdicts_total{verdict="allow"}', 'warden_lag_messages{group="intake"}'
    s.monitor.wait_for_metrics({lag: 0})
    before = s.monitor.metrics()[allowed]
    s.sql("ALTER TABLE requests ADD CONSTRAINT away CHECK (must(false, 'away') IS NULL) NOT VALID")
    try:
        ids = [s.ask("worker", "note", {"text": "x"}) for _ in range(3)]
        s.wardens[0].wait_for_log("away")
        s.monitor.wait_for_metrics({lag: 3, allowed: before})
    finally:
        s.sql("ALTER TABLE requests DROP CONSTRAINT away")
    assert s.result("worker", ids[-1])["status"] == "allowed"
    s.monitor.wait_for_metrics({lag: 0, allowed: before + 3})


def test_promtool_accepts_the_metrics_and_the_manual_lists_them(s, promtool):
    texts = [monitor.get("/metrics")[1] for monitor in (s.monitor, s.executors_monitor)]
    for text in texts:
        run(promtool, "check", "metrics", input=text, check=True)
    served = set(re.findall(r"# TYPE (\w+)", "".join(texts)))
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert served == set(re.findall(r"`((?:warden|process)_\w+)[`{]", manual))
    assert set(re.findall(r"warden_\w+", ALERTS.read_text())) <= served


def test_every_alert_fires_and_is_otherwise_silent(promtool):
    cases = ALERTS.with_suffix(".test.yaml")
    run(promtool, "test", "rules", cases, check=True)
    [group] = yaml.safe_load(ALERTS.read_text())["groups"]
    tested = set(re.findall(r"alertname: (\w+)", cases.read_text()))
    assert {rule["alert"] for rule in group["rules"]} == tested


def test_agents_get_no_metrics(s):
    assert Client(s, s.agent_token("worker")).get("/metrics").status == 404
    assert Client(s).get("/readyz").json == {"status": "ready", "missing": []}
    assert s.monitor.get("/v1/tools")[0] == 404
    assert s.monitor.get("/metrics", "POST")[0] == 405


def test_without_postgres_it_is_alive_and_not_ready(s):
    def allow(truth):
        with psycopg.connect(s.postgres.address(), autocommit=True) as connection:
            connection.execute(f'ALTER DATABASE "{s.prefix}" ALLOW_CONNECTIONS {truth}')
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s",
                [s.prefix],
            )

    allow(False)
    try:
        s.monitor.wait_for_readiness(503, "unready", ["postgres"])
        assert Agent(s).get("/readyz").json["missing"] == ["postgres"]
        assert (Client(s).get("/healthz").status, s.monitor.get("/healthz")[0]) == (200, 200)
        metrics = s.monitor.metrics()
        assert metrics['warden_part_up{part="postgres"}'] == 0
        assert 'warden_open_requests{status="pending"}' not in metrics
    finally:
        allow(True)
    s.monitor.wait_for_readiness(*READY)


def test_an_executor_names_what_it_lacks(s):
    monitor, nowhere = Monitor(), f"127.0.0.1:{free_port()}"
    own = {"kafka": nowhere, "url": f"http://{nowhere}", "executor.monitor_listen": monitor.listen}
    executor = s.start_executor(own, enrol=False)
    monitor.wait_for_readiness(503, "unready", ["kafka", "warden"])
    assert monitor.get("/healthz")[0] == 200
    executor.kill()


def test_json_logs_name_the_request_and_no_parameter(s):
    job = s.ask("worker", "shell", {"script": f"echo {PRIVATE}"})
    wrong = s.ask("worker", "note", {"text": "x", PRIVATE: [PRIVATE]})
    for request_id, status in [(job, "succeeded"), (wrong, "invalid")]:
        assert s.result("worker", request_id)["status"] == status
        s.wardens[0].wait_for_log(request_id)
        [line] = [x for x in json_lines(s.wardens[0].log()) if x.get("request_id") == request_id]
        assert (line["level"], line["agent"], line["program"]) == ("debug", "worker", "warden")
        assert status in line["message"]
    [row] = s.sql("SELECT id FROM requests WHERE request_id = %s", job)
    assert {x["id"] for x in json_lines(s.executors[0].log()) if x.get("request_id") == job} == {
        row["id"]
    }
    assert PRIVATE not in s.wardens[0].log() + s.executors[0].log()


def test_hostile_text_stays_text_and_refused_rules_show(s):
    hostile = '"}\n{"level":"forged\x1b[2J\u202e'
    s.write_rules(RULES | {hostile: 1})
    s.wardens[0].signal(signal.SIGHUP)
    s.monitor.wait_for_metrics({"warden_rules_stale": 1})
    s.wardens[0].wait_for_log("keeping the old rules")
    log = s.wardens[0].log()
    [line] = [x for x in json_lines(log) if hostile in x["message"]]
    assert (line["level"], "\x1b" in log, "\u202e" in log) == ("error", False, False)
    s.reload_rules(RULES)
    assert s.monitor.metrics()["warden_rules_stale"] == 0


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"log_format": "xml"}, "`log_format` is text or json"),
        ({"log_level": "loud"}, "`log_level` is debug"),
        ({"monitor_listen": "9090"}, "the setting `monitor_listen`"),
    ],
)
def test_a_mistake_is_named(s, setting, cause):
    done = s.run("serve", settings=setting | {"signing_key": s.key("warden")[0]}, check=False)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_sigterm_drains(stack):
    s = start(stack(RULES, wardens=0, executors=0), {"drain_time": "10m"})
    [warden], [executor] = s.wardens, s.executors
    agent, job = Agent(s, s.agent_token("worker")), Work(s, held=True).started()

    executor.signal(signal.SIGTERM)
    s.executors_monitor.wait_for_readiness(503, "draining", [])
    warden.signal(signal.SIGTERM)
    s.monitor.wait_for_readiness(503, "draining", [])
    assert agent.submit(request("note", {"text": "x"})).json["status"] == "allowed"
    assert (job.release().status(), executor.wait()) == ("succeeded", 0)

    with ThreadPoolExecutor() as pool:
        call = pool.submit(agent.submit, request("gated", {"script": "true"}), wait=300)
        s.monitor.wait_for_metrics({'warden_open_requests{status="pending"}': 1})
        assert warden.stop() == 0  # a second signal does not wait
        assert (call.result().status, call.result().json["status"]) == (202, "pending")
    assert job.name not in warden.log()  # by default, requests get no line

    assert s.start_warden({"drain_time": "100ms"}).stop() == 0


@pytest.mark.parametrize("program", ["warden", "executor"])
def test_systemd_is_told(s, monkeypatch, program):
    name = f"@warden-{secrets.token_hex(8)}" if program == "executor" else f"{s.folder}/notify"
    monkeypatch.setenv("NOTIFY_SOCKET", name)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name.replace("@", "\0", 1))
        systemd.settimeout(PATIENCE)
        server = s.start_warden(wait=False) if program == "warden" else s.start_executor()
        assert systemd.recv(99) == b"READY=1"
        if program == "warden":
            assert run("curl", "-fsS", "--noproxy", "*", f"{server.url}/healthz").returncode == 0
            server.signal(signal.SIGHUP)
            assert re.fullmatch(rb"RELOADING=1\nMONOTONIC_USEC=\d+", systemd.recv(99))
            assert systemd.recv(99) == b"READY=1"
            wait_for(lambda: "reloaded the rules" in server.log(), "the reload")
        server.signal(signal.SIGTERM)
        assert (systemd.recv(99), server.wait()) == (b"STOPPING=1", 0)
