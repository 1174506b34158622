"""Slots, leases and offsets: a job is not lost, run twice or left running, whoever stops."""

import signal

from harness import wait_for
from harness.monitor import Monitor
from harness.work import RULES, Work, events

SHORT_LEASE = {"lease": "3s"}
# The same name lets a restarted executor have its partitions back at once.
SAME_MEMBER = {"kafka_properties": {"group.instance.id": "the-executor"}}


def with_one_partition(stack, settings=None):
    """So that each job is behind the one before."""
    s = stack(RULES, settings, wardens=0, executors=0)
    s.run("topics", "--create", "--partitions", 1)
    s.start_warden()
    return s


def committed(s):
    return s.committed("executors.default", "jobs.default")


def test_two_executors_share_the_jobs_and_run_each_once(stack):
    s = stack(RULES, executors=2)
    works = []

    def both_have_worked():
        batch = [Work(s) for _ in range(8)]
        works.extend(batch)
        assert {work.status() for work in batch} == {"succeeded"}
        return len({event["actor"] for event in events(s, "job.claimed")}) == 2

    wait_for(both_have_worked)
    assert {work.starts() for work in works} == {1}
    assert len(events(s, "job.claimed")) == len(works)
    s.run("audit", "verify")


def test_a_slow_job_holds_up_nobody_and_outlives_its_first_lease(stack):
    s = with_one_partition(stack, SHORT_LEASE)
    s.start_executor({"executor.jobs": 2}, pools=["default", "far"])
    slow = Work(s, held=True).started()
    assert [work.status() for work in [Work(s), Work(s, "far"), Work(s)]] == ["succeeded"] * 3
    wait_for(lambda: committed(s) == 3)
    claimed = events(s, "job.claimed")[0]["at"]
    wait_for(lambda: s.sql("SELECT 1 WHERE now() > %s + interval '3.5s'", claimed))
    assert slow.release().status() == "succeeded"


def test_a_full_executor_claims_nothing_and_then_leaves_its_jobs_to_others(stack):
    s = with_one_partition(stack)
    monitor = Monitor()
    s.start_executor({"executor.jobs": 1, "executor.monitor_listen": monitor.listen})
    slow = Work(s, held=True).started()
    behind = [Work(s) for _ in range(3)]
    monitor.wait_for_metrics({"warden_executor_waiting_jobs": 3})
    wait_for(lambda: committed(s) == 1)
    assert len(events(s, "job.claimed")) == 1

    helper = s.start_executor()
    assert [work.status() for work in behind] == ["succeeded"] * 3
    assert helper.stop() == 0
    assert slow.release().status() == Work(s).status() == "succeeded"


def test_jobs_wait_for_the_only_slot(stack):
    s = stack(RULES, {"executor.jobs": 1})
    ids = [s.ask("worker", "shell", {"script": f"sleep {n}"}) for n in (0.6, 0, 0, 0.6, 0, 0, 0)]
    assert {s.result("worker", request_id)["status"] for request_id in ids} == {"succeeded"}


def test_a_killed_executor_gives_unknown_or_a_second_run(stack):
    s = stack(RULES, SHORT_LEASE, executors=0)
    first = s.start_executor(SAME_MEMBER)
    once, again = Work(s, held=True).started(), Work(s, "again", held=True).started()
    first.kill()
    s.start_executor(SAME_MEMBER)
    assert (once.status(), once.result()["retryable"]) == ("unknown", False)
    assert again.started(2).release().status() == "succeeded"
    assert (once.starts(), again.starts()) == (1, 2)


def test_an_executor_that_cannot_renew_kills_its_job(stack):
    s = stack(RULES, SHORT_LEASE)
    Work(s, held=True).started()
    s.wardens[0].signal(signal.SIGSTOP)  # worse than dead: each heartbeat hangs
    report = wait_for(lambda: s.read("outcomes"))[0]["report"]
    assert (report["status"], "stopped" in report["reason"]) == ("failed", True)


def test_after_a_hang_executors_get_a_whole_lease_before_they_count_as_lost(stack):
    s = stack(RULES, SHORT_LEASE)
    work = Work(s, held=True).started()
    claimed = events(s, "job.claimed")[0]["at"]
    wait_for(lambda: s.sql("SELECT 1 WHERE now() > %s + interval '3.5s'", claimed))
    s.wardens[0].signal(signal.SIGSTOP)
    s.executors[0].kill()
    [overdue] = wait_for(lambda: s.sql("SELECT now() FROM requests WHERE due_at < now()"))
    s.wardens[0].signal(signal.SIGCONT)
    assert work.status() == "unknown"
    assert (events(s, "job.lapsed")[0]["at"] - overdue["now"]).total_seconds() > 2.9


def test_a_job_that_could_not_be_claimed_yet_survives_its_executor(stack):
    s = with_one_partition(stack)
    work = Work(s)
    work.message()
    assert s.wardens[0].stop() == 0
    s.publish("jobs.default", b"settled at once, behind the job")
    first = s.start_executor()
    first.wait_for_log("cannot claim it yet")
    first.wait_for_log("dropped message 1")
    assert first.stop() == 0
    assert committed(s) == 0

    s.start_executor().wait_for_log("cannot claim it yet")
    s.start_warden()
    assert (work.status(), work.starts()) == ("succeeded", 1)
    wait_for(lambda: committed(s) == len(s.messages("jobs.default")) >= 2)


def test_sigterm_gives_a_grace_then_kills_and_reports(stack):
    s = stack(RULES)
    quick, endless = Work(s, held=True).started(), Work(s, held=True).started()
    executor = s.executors[0]
    executor.signal(signal.SIGTERM)
    executor.wait_for_log("stopping")
    later = Work(s)
    assert quick.release().status() == "succeeded"
    assert executor.wait() == 0
    assert (endless.status(), later.starts()) == ("failed", 0)
    s.start_executor()
    assert later.status() == "succeeded"
