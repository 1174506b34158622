"""The last release's package under systemd, with servers of its own, and its upgrade to today's."""

import re

import pytest
from guest import SLOW, Guest
from service import PYTHON, add_database, call, change, submit

from harness import ROOT, json_lines, run

RELEASE = "1ae50cc"
BUILD = """
. deploy/local/cache.sh
build() { git archive $0 | tar --extract -C "$1" && make -C "$1" -j"$(nproc)" deb; }
cached "release-$0" build
"""
FILE = "/var/lib/warden-executor/data/old"
DELETE = {"request_id": "waits", "tool_name": "delete_file", "parameters": {"path": "/data/old"}}


@pytest.fixture
def release():
    done = run("sh", "-ec", BUILD, RELEASE, cwd=ROOT, env={"MAKEFLAGS": None}, timeout=SLOW)
    assert done.returncode == 0, done.stderr
    [path] = (ROOT / done.stdout.strip()).glob("build/warden_*.deb")
    return path


def test_an_upgrade_keeps_the_settings_the_trail_and_what_waits(
    release, package, servers, tmp_path
):
    kafka, _ = servers
    with Guest(tmp_path, package) as guest:
        guest.lend(kafka.port)
        guest.put(release, "old.deb")
        guest.put(package, "new.deb")

        guest.sh("sudo apt install ./old.deb")
        printed = guest.sh("sudo warden init --system").stdout
        change(guest, "executor.yaml", {"kafka": kafka.address})
        change(guest, "warden.yaml", {"kafka": kafka.address, "postgres": add_database(guest)})
        once, start, _ = re.findall(r"(?m)(?:^    .*\n)+", printed)
        guest.root(once + start)
        guest.root("echo export WARDEN_CONFIG=/etc/warden/warden.yaml >/etc/warden/env")
        token = guest.root("warden agent token assistant").stdout.strip()
        admin = guest.root("warden user token admin").stdout.strip()
        before = submit(guest, PYTHON | {"request_id": "done"})
        assert before["output"]["stdout"] == "2\n", before
        guest.root(f"runuser -u warden-executor touch {FILE}")
        assert call(guest, token, "/v1/requests", DELETE)["status"] == "pending"

        guest.sh("sudo systemctl stop warden-executor warden")
        assert "warden migrate" in guest.sh("sudo apt install ./new.deb").stdout
        guest.root("warden migrate; warden topics --create; systemctl start warden warden-executor")

        assert call(guest, token, "/v1/requests/done") == before
        approvals = f"WARDEN_TOKEN={admin} warden approvals"
        [waiting] = json_lines(guest.root(f"{approvals} list --json").stdout)
        guest.root(f"test -e {FILE}; {approvals} approve {waiting['id']}")
        assert call(guest, token, "/v1/requests/waits?wait=300")["status"] == "succeeded"
        guest.root(f"test ! -e {FILE}; warden audit verify; warden doctor --servers")

        guest.root("systemctl reload warden")
        guest.wait_until("journalctl --unit warden --grep 'reloaded the rules'")
        assert "nothing was changed" in guest.sh("sudo warden setup", check=False).stderr
        states = guest.sh("systemctl is-active warden warden-kafka", check=False).stdout
        assert states.split() == ["active", "inactive"]
