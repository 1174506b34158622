"""An executor runs only what a warden signed and leased, and a warden hears only the claimant."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import BIN, json_lines, run, wait_for
from harness.work import RULES, Key, PlayedExecutor, Work, events


@pytest.fixture(scope="module")
def s(module_stack):
    """Nobody serves the pool `far`, so its jobs are the tests' to claim."""
    return module_stack(RULES)


def publish_job(s, body, signature):
    """Returns what the executor logs from now on."""
    seen = len(s.executors[0].log())
    s.publish("jobs.default", body, headers={"warden-signature": signature} if signature else {})
    return lambda: s.executors[0].log()[seen:]


def moved(body):
    return json.dumps(json.loads(body) | {"pool": "default"}).encode()


def by(s, name, pool, body):
    return Key(s, name).sign("job", pool, body)


FORGERIES = {
    "unsigned": lambda s, body: (moved(body), None),
    "empty": lambda s, body: (None, None),
    "another-key": lambda s, body: (moved(body), by(s, "stranger", "default", moved(body))),
    "changed": lambda s, body: (moved(body), by(s, "warden", "default", body)),
    "another-pools": lambda s, body: (body, by(s, "warden", "far", body)),
    "names-another-pool": lambda s, body: (body, by(s, "warden", "default", body)),
    "no-job": lambda s, body: (b"[]", by(s, "warden", "default", b"[]")),
}


@pytest.mark.parametrize("forge", FORGERIES.values(), ids=FORGERIES)
def test_a_forged_job_is_dropped(s, forge):
    work = Work(s, "far")
    log = publish_job(s, *forge(s, work.message().value()))
    wait_for(lambda: "dropped message" in log())
    assert Work(s).status() == "succeeded"
    assert work.starts() == 0


def test_a_replayed_job_does_not_run_again(s):
    work = Work(s)
    assert work.status() == "succeeded"
    message = work.message()
    log = publish_job(s, message.value(), dict(message.headers())["warden-signature"])
    wait_for(lambda: "not ours to run" in log())
    assert work.starts() == 1


def test_one_claim_wins_and_only_its_outcome_counts(s):
    winner, loser = PlayedExecutor(s, "winner", "far"), PlayedExecutor(s, "loser", "far")
    stranger, neighbour = PlayedExecutor(s, "stranger", None), PlayedExecutor(s, "neighbour")
    work = Work(s, "far")
    job = work.job()
    assert stranger.claim(job) == neighbour.claim(job) == 403
    assert winner.claim(job | {"digest": "0" * 64}) is False
    assert winner.claim(job | {"attempt": 2}) is False
    assert [winner.claim(job), winner.claim(job)] == [True, True]
    assert [loser.claim(job), winner.claim(job, "second")] == [False, False]

    stranger.report(job, "By the stranger.")
    loser.report(job, "By the loser.")
    winner.report(job, "By another claim.", "second")
    winner.report(job, "By the winner.")
    winner.report(job, "Too late.")
    wait_for(lambda: len(events(s, "job.outcome_ignored", job["id"])) == 3)
    assert work.result()["reason"] == "By the winner."
    assert len(events(s, "request.finished", job["id"])) == 1
    assert any("By the stranger" in event["payload"] for event in events(s, "message.forged"))


def test_an_outcome_after_the_lease_is_only_audited(stack):
    s = stack(RULES, {"lease": "1s"}, executors=0)
    late, work = PlayedExecutor(s, "late"), Work(s)
    assert late.claim(work.job()) is True
    assert work.status() == "unknown"
    late.report(work.job(), "Too late.")
    assert "Too late." in wait_for(lambda: events(s, "job.outcome_ignored"))[0]["payload"]
    assert late.claim(work.job()) is False
    assert s.sql("SELECT status FROM requests") == [{"status": "unknown"}]


def test_an_expired_job_does_not_run(stack):
    s = stack(RULES, {"job_deadline": "200ms"}, executors=0)
    work = Work(s)
    assert work.status() == "expired"
    s.start_executor().wait_for_log("not ours to run")
    assert work.starts() == 0


def test_an_executor_that_is_not_enrolled_leaves_the_job_to_others(stack):
    s = stack(RULES, executors=0)
    work = Work(s)
    s.start_executor(name="new", enrol=False).wait_for_log(
        f"warden executor enrol NAME --key {s.key('new')[1]} --pool default"
    )
    assert work.starts() == 0
    s.start_executor(name="known")
    assert work.status() == "succeeded"
    assert [event["actor"] for event in events(s, "job.claimed")] == ["executor:known"]


def test_revoking_stops_a_running_job_and_enrolling_needs_no_restart(stack):
    s = stack(RULES)
    running = Work(s, held=True).started()
    s.run("executor", "revoke", "executor1")
    assert "stopped" in wait_for(lambda: s.read("outcomes"))[0]["report"]["reason"]
    assert "was revoked" in wait_for(lambda: events(s, "message.forged"))[0]["payload"]

    work = Work(s)
    s.executors[0].wait_for_log("refuses this executor")
    assert s.executors[0].stop() == 0
    s.start_executor(name="next", enrol=False).wait_for_log("refuses this executor")
    assert work.starts() == 0
    s.run("executor", "enrol", "executor1", "--key", s.key("next")[1])
    assert (work.status(), running.starts()) == ("succeeded", 1)


@pytest.mark.parametrize(
    ("signer", "answered", "logged"),
    [
        ("stranger", None, "check the settings url and executor.warden_keys"),
        ("warden", b"an earlier claim", "answers another claim"),
        ("warden", None, "reported"),
    ],
    ids=["another-key", "another-claim", "control"],
)
def test_a_lease_has_to_be_the_wardens_answer_to_this_claim(stack, signer, answered, logged):
    s = stack(RULES, executors=0)
    key, work = Key(s, signer), Work(s)

    class Leases(BaseHTTPRequestHandler):
        def do_POST(self):
            claim = self.rfile.read(int(self.headers["content-length"]))
            digest = hashlib.sha256(answered or claim).hexdigest()
            body = json.dumps({"claim": digest, "run": True, "lease_ms": 60000}).encode()
            self.send_response(200)
            self.send_header(
                "warden-signature", key.sign("lease", self.headers["warden-executor"], body)
            )
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Leases) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        s.start_executor({"url": f"http://127.0.0.1:{server.server_port}"}).wait_for_log(logged)
        server.shutdown()
    assert work.starts() == (logged == "reported")


def test_keys_are_enrolled_rotated_and_revoked(s):
    old, new = s.key("old")[1], s.key("new")[1]

    def keys():
        listed = json_lines(s.run("executor", "list", "--json").stdout)
        return [(e["key"], e["pools"], e["revoked"]) for e in listed if e["name"] == "rotated"]

    def refusal(*args):
        done = s.run("executor", *args, check=False)
        assert done.returncode != 0
        return done.stderr

    for key, pools in [(old, "a"), (old, "a"), (old, "a,b"), (new, "a")]:
        s.run("executor", "enrol", "rotated", "--key", key, "--pool", pools)
    s.run("executor", "revoke", "rotated", "--key", old)
    assert "was revoked" in refusal("enrol", "rotated", "--key", old)
    assert "enrolled as rotated" in refusal("enrol", "second", "--key", new)
    assert "ed25519" in refusal("enrol", "second", "--key", "abc")
    assert "--pool" in refusal("enrol", "rotated", "--key", new, "--pool", "a,,b")
    assert "no executor rotate" in refusal("revoke", "rotate")
    assert keys() == [(old, ["a", "b"], True), (new, ["a"], False)]
    trail = json_lines(s.run("audit", "list", "--kind", "executor", "--json").stdout)
    kinds = [event["kind"] for event in trail if event["payload"]["name"] == "rotated"]
    assert kinds == ["executor.enrolled"] * 3 + ["executor.revoked"]


def test_keygen_keeps_a_key_private_and_never_replaces_one(warden, tmp_path):
    path = tmp_path / "key"
    assert warden("keygen", path, check=True).stdout.startswith("ed25519:")
    secret = path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    again = warden("keygen", path)
    assert (again.returncode, again.stdout, path.read_text()) == (1, "", secret)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("executor.warden_keys", None),
        ("executor.warden_keys", ["abc"]),
        ("executor.key", None),
        ("executor.pools", ["a.b"]),
        ("executor.jobs", 0),
        ("url", "127.0.0.1:1"),
    ],
)
def test_a_bad_setting_is_named(s, name, value):
    sound = {"executor.key": s.key("spare")[0], "executor.warden_keys": [s.key("warden")[1]]}
    done = run(BIN / "warden-executor", "serve", env=s.env(sound | {name: value}))
    assert done.returncode == 2
    assert name in done.stderr or name.upper().replace(".", "_") in done.stderr
