"""The service of `warden setup`, under real systemd. One machine takes the tests in order."""

import json
import shlex
from types import SimpleNamespace

import pytest
from guest import Guest
from service import PYTHON, add_database, block, bring, call, change, doctor, steps, submit, write

from harness import json_lines
from harness.secured import Authority, SecuredKafka

SERVERS = ["warden", "warden-executor", "warden-kafka", "warden-postgres"]
BACKUPS = "/var/backups/warden"


@pytest.fixture(scope="module")
def guest(tmp_path_factory, package):
    with Guest(tmp_path_factory.mktemp("service"), package) as guest:
        bring(guest, package)
        guest.sh(block("apt install"))
        yield guest


@pytest.fixture(scope="module")
def tokens(guest):
    guest.root("warden user add judge --role admin --group '*'")
    commands = {"agent": "warden agent token assistant", "admin": "warden user token judge"}
    return SimpleNamespace(**{k: guest.root(v).stdout.strip() for k, v in commands.items()})


def ask(guest, tokens, request_id):
    """To delete a new file of that name, which has to wait for a person."""
    guest.root(f"runuser -u warden-executor touch /var/lib/warden-executor/data/{request_id}")
    body = {"request_id": request_id, "tool_name": "delete_file"}
    body["parameters"] = {"path": f"/data/{request_id}"}
    assert call(guest, tokens.agent, "/v1/requests", body)["status"] == "pending"


def result(guest, tokens, request_id):
    return call(guest, tokens.agent, f"/v1/requests/{request_id}?wait=300")


def approve(guest, tokens, request_id):
    approvals = f"WARDEN_TOKEN={tokens.admin} warden approvals"
    [waiting] = json_lines(guest.root(f"{approvals} list --json").stdout)
    guest.root(f"{approvals} approve {waiting['id']}")
    assert result(guest, tokens, request_id)["status"] == "succeeded"
    guest.root(f"test ! -e /var/lib/warden-executor/data/{request_id}")


def process_ids(guest):
    ids = guest.sh(f"systemctl show --value --property MainPID {' '.join(SERVERS)}").stdout
    return dict(zip(SERVERS, ids.split(), strict=True))


def backups(guest):
    return guest.root(f"ls {BACKUPS}").stdout.split()


def works(guest):
    return submit(guest, PYTHON).get("output", {}).get("stdout") == "2\n"


def test_the_first_steps_run_a_job_with_every_layer(guest):
    lines = guest.sh("bash", input=block("sudo -i")).stdout.splitlines()
    output = next(json.loads(line) for line in lines if line.startswith("{"))["output"]
    assert output["stdout"] == "2\n"
    assert {"cgroups", "seccomp", "landlock"} <= set(output["layers"])
    assert lines[-1].startswith("http://127.0.0.1:8480/signin/link")


def test_the_doctor_finds_only_what_one_machine_has_to_be(guest):
    code, rows = doctor(guest)
    assert code == 0
    assert {name for name in rows if rows[name] != "holds"} == {"replicas", "disk"}
    assert {"units", "backups", "acls", "commits", "role"} <= rows.keys()

    guest.root("systemctl stop warden-backup.timer")
    code, rows = doctor(guest)
    guest.root("systemctl start warden-backup.timer")
    assert (code, rows["units"]) == (1, "FAILED")


def test_each_user_reads_only_its_own_files(guest):
    public = {"rules.yaml", "keys/ca.crt"}
    for user, own in {
        "tester": set(),
        "warden": {"warden.yaml", "warden.key", "keys/warden.pem"},
        "warden-executor": {"executor.yaml", "executor.key", "keys/executor-default.pem"},
        "warden-kafka": {"keys/broker.pem"},
        "warden-postgres": {"keys/postgres.password"},
    }.items():
        find = f"cd /; runuser -u {user} -- find /etc/warden /var/lib/warden* {BACKUPS} -readable"
        files = guest.root(f"{find} -type f", check=False).stdout.split()
        others = {name for name in files if not name.startswith(f"/var/lib/{user}/")}
        assert others == {f"/etc/warden/{name}" for name in own | public}


def test_the_servers_want_a_login_and_listen_only_on_loopback(guest):
    psql = "psql --no-password --host /run/warden-postgres -U warden -c 'select 1' postgres"
    assert "no password supplied" in guest.sh(psql, check=False).stderr
    guest.root(f"PGPASSWORD=$(cat /etc/warden/keys/postgres.password) {psql}")

    no_certificate = "{security.protocol: SSL, ssl.ca.location: /etc/warden/keys/ca.crt}"
    command = f"WARDEN_KAFKA_PROPERTIES='{no_certificate}' warden doctor --servers"
    refused = guest.root(command, check=False)
    assert refused.returncode == 1 and "certificate required" in refused.stderr

    rows = [line.split() for line in guest.sh("cat /proc/net/tcp{,6}").stdout.splitlines()]
    ours = [row[1] for row in rows if row[3] == "0A" and int(row[1][-4:], 16) in range(8480, 8483)]
    assert len(ours) == 3 and all(address[:-5].endswith("0100007F") for address in ours)


def test_all_logs_are_in_the_journal(guest):
    guest.root("systemctl reload warden")
    guest.wait_until("journalctl --unit warden --grep 'reloaded the rules'")
    for unit in SERVERS:
        assert guest.root(f"journalctl --quiet --unit {unit} _UID=$(id -u {unit})").stdout
    find = "find /var/lib/warden* /etc/warden /var/log -name '*.log' -user"
    for user in SERVERS:
        assert guest.root(f"{find} {user} -not -path '/var/lib/warden-kafka/data/*'").stdout == ""


def test_bad_settings_are_refused_before_anything_stops(guest):
    before = process_ids(guest)
    good = guest.root("cat /etc/warden/warden.yaml").stdout
    for more, cause in [
        ("leese: 5s", "leese"),
        ("tls: {certificate: a.pem, key: b.pem}", "executor.yaml"),
        ("slack: {webhook_url: 'file:/etc/warden/env'}", "Permission denied"),
    ]:
        write(guest, "warden.yaml", f"{good}{more}\n")
        done = guest.sh("sudo warden setup", check=False)
        write(guest, "warden.yaml", good)
        assert done.returncode != 0 and cause in done.stderr
    assert "takes root" in guest.sh("warden setup", check=False).stderr
    assert process_ids(guest) == before


def test_a_new_agent_on_kafka_gets_its_login_and_no_more(guest):
    before = process_ids(guest)
    rules = guest.root("cat /etc/warden/rules.yaml").stdout
    second = "agents:\n  second: {auth: topic, tools: [python]}\n"
    write(guest, "rules.yaml", rules.replace("agents:\n", second))
    guest.sh("sudo warden setup")
    assert "Group authorization failed" not in guest.root("journalctl --unit warden").stdout
    after = process_ids(guest)
    assert [name for name in SERVERS if before[name] != after[name]] == SERVERS[:2]

    lines = guest.root("cat /etc/warden/agents/second.properties").stdout.split()
    login = dict(line.split("=") for line in lines if not line.startswith("bootstrap"))
    command = f"WARDEN_KAFKA_PROPERTIES={shlex.quote(json.dumps(login))} warden submit --wait"
    assert '"succeeded"' in guest.root(f"{command} --agent second", input=[PYTHON]).stdout
    other = f"{command} --agent assistant --key /etc/warden/assistant.key"
    assert "authorization" in guest.root(other, input=[PYTHON], check=False).stderr.lower()


def test_what_waits_outlives_a_power_cut(guest, tokens):
    ask(guest, tokens, "before-the-cut")
    guest.root("sync /var/lib/warden-executor/data")
    guest.cut_power()
    guest.wait_until("warden doctor --servers >/dev/null")
    approve(guest, tokens, "before-the-cut")
    assert works(guest)
    guest.root("warden audit verify")


def test_systemd_brings_back_servers_that_crash(guest):
    before = process_ids(guest)
    guest.root(f"systemctl kill --signal KILL {' '.join(SERVERS)}")
    guest.wait_until("warden doctor --servers >/dev/null")
    assert works(guest)
    assert not set(process_ids(guest).values()) & set(before.values())


def test_the_timers_backup_removes_only_old_backups(guest):
    old = ["20200101T030000Z", "20200102T030000Z", "notes"]
    guest.root(f"cd {BACKUPS}; mkdir {' '.join(old)}")
    before = set(backups(guest))
    guest.root("systemctl start warden-backup.service")
    after = set(backups(guest))
    assert before - after == {old[0]} and len(after - before) == 1
    guest.root(f"cd {BACKUPS}; rmdir {' '.join(old[1:])}")


def test_after_a_restore_no_action_runs_twice(guest, tokens):
    ask(guest, tokens, "once")
    guest.sh("sudo warden backup")
    name = backups(guest)[-1]
    approve(guest, tokens, "once")
    guest.root("warden user add latecomer --role auditor")

    before = process_ids(guest)
    guest.root(f"cp -r {BACKUPS}/{name} /root/damaged; echo >>/root/damaged/database.dump")
    assert "is damaged" in guest.sh("sudo warden restore /root/damaged", check=False).stderr
    assert process_ids(guest) == before

    guest.root("cd /root/damaged; echo no dump >database.dump; sha256sum *.* >SHA256SUMS")
    assert "pg_restore" in guest.sh("sudo warden restore /root/damaged", check=False).stderr
    for command in "setup", "backup":
        assert "has not finished" in guest.sh(f"sudo warden {command}", check=False).stderr

    guest.sh(block("warden restore").replace("20270101T030000Z", name))
    assert "latecomer" not in guest.root("warden user list").stdout
    assert result(guest, tokens, "once")["status"] == "succeeded"
    assert guest.root(f"WARDEN_TOKEN={tokens.admin} warden approvals list --json").stdout == ""
    assert works(guest)
    guest.root("warden audit verify")
    assert doctor(guest)[1]["role"] == "holds"


def test_installing_the_package_again_restarts_all_four(guest, tokens):
    ask(guest, tokens, "before-the-upgrade")
    before = process_ids(guest)
    guest.sh("sudo apt reinstall --yes ./warden_*.deb")
    assert not set(process_ids(guest).values()) & set(before.values())
    approve(guest, tokens, "before-the-upgrade")


def test_a_backup_brings_the_service_to_a_new_machine(guest, tokens, package, tmp_path):
    ask(guest, tokens, "ran-since")
    guest.sh("sudo warden backup")
    approve(guest, tokens, "ran-since")
    name = backups(guest)[-1]
    archive = guest.root(f"tar --create -C / {BACKUPS[1:]}/{name}", input=b"").stdout
    with Guest(tmp_path, package) as new:
        bring(new, package)
        new.sh("sudo apt install ./warden_*.deb")
        new.root("tar --extract -C /", input=archive)
        new.sh(block("warden restore").replace("20270101T030000Z", name))
        assert result(new, tokens, "once")["status"] == "succeeded"
        assert result(new, tokens, "ran-since")["status"] == "unknown"
        ask(new, tokens, "on-the-new-machine")
        approve(new, tokens, "on-the-new-machine")
        new.root("warden audit verify")

        new.sh("sudo apt purge --yes warden")
        assert set(process_ids(new).values()) == {"0"}
        assert new.sh("find /etc/systemd/system -type l -name 'warden*'").stdout == ""
        new.root(f"ls /etc/warden/warden.key /var/lib/warden-postgres/data {BACKUPS}/{name}")


def test_the_steps_move_it_to_other_servers(guest, tokens, tmp_path):
    ask(guest, tokens, "before-the-move")
    authority = Authority(tmp_path, "company")
    kafka = SecuredKafka(tmp_path, authority)
    try:
        guest.lend(int(kafka.wait().sasl_address.split(":")[1]))
        write(guest, "company.crt", authority.path.read_text())
        database = add_database(guest)
        owner = f"OWNER={shlex.quote(database)}\n"

        def login(user):
            return kafka.login(user, "password", {"ssl.ca.location": "/etc/warden/company.crt"})

        (_, [stop]), (_, [load]), _, (_, [start]) = steps("Moving to a cluster")
        guest.sh(stop + owner + load)
        change(guest, "executor.yaml", login("executor-default"))
        own = {"postgres": database.replace("=owner", "=serving"), "database_folder": None}
        change(guest, "warden.yaml", login("warden") | own | {"backup": None})
        guest.root("cp /etc/warden/warden.yaml /etc/warden/admin.yaml")
        change(guest, "admin.yaml", login("admin"))
        guest.sh(owner + start.replace("--replicas 3", "--replicas 1"))

        guest.root("echo export WARDEN_CONFIG=/etc/warden/warden.yaml >/etc/warden/env")
        approve(guest, tokens, "before-the-move")
        guest.root("warden audit verify")
        code, rows = doctor(guest)
        assert (code, rows["role"], rows["acls"]) == (0, "holds", "holds")
        assert "nothing was changed" in guest.sh("sudo warden setup", check=False).stderr
    finally:
        kafka.stop()
