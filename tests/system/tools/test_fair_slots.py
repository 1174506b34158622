"""An agent with many jobs, long jobs or large jobs does not hold up another."""

import secrets

from harness import wait_for
from harness.monitor import Monitor
from harness.work import RULES, Work

AGENTS = {name: {"auth": "topic", "tools": ["shell"]} for name in ("worker", "other", "third")}
SHARED = 4  # of the five slots that an executor has by default


def start(stack, settings=None):
    s = stack(RULES | {"agents": AGENTS}, executors=0)
    s.monitor = Monitor()
    s.start_executor({"executor.monitor_listen": s.monitor.listen} | (settings or {}))
    return s


def wait_until(s, busy, waiting):
    s.monitor.wait_for_metrics(
        {"warden_executor_busy_slots": busy, "warden_executor_waiting_jobs": waiting}
    )


def running(works):
    return [work for work in works if work.starts()]


def finish(works):
    for work in works:
        work.release()
    assert {(work.status(), work.starts()) for work in works} == {("succeeded", 1)}


def test_long_jobs_leave_a_slot_and_the_rest_of_them_queue(stack):
    s = start(stack)
    noisy = [Work(s, held=True) for _ in range(15)]
    wait_until(s, SHARED, 11)
    assert Work(s, agent="other").status() == "succeeded"

    noisy += [Work(s, held=True, agent="third") for _ in range(15)]
    wait_until(s, SHARED + 1, 25)  # that agent had none running
    finish(wait_for(lambda: running(noisy[:15]))[:1])
    wait_until(s, SHARED, 25)
    assert [Work(s, agent="other").status() for _ in range(3)] == ["succeeded"] * 3
    finish(noisy)


def test_the_next_free_slot_goes_to_whoever_has_the_fewest(stack):
    s = start(stack, {"executor.jobs": 2})
    first, second = (Work(s, held=True, agent=agent).started() for agent in ("worker", "third"))
    behind = [Work(s, held=True, agent=agent) for agent in ("worker", "third") * 3]
    wait_until(s, 2, 6)
    quiet = Work(s, held=True, agent="other")
    wait_until(s, 2, 7)
    first.release()
    quiet.started()
    assert not running(behind)
    finish([quiet])
    assert [work.agent for work in wait_for(lambda: running(behind))] == ["worker"]
    finish([second, *behind])


def test_large_jobs_that_wait_are_fetched_again(stack):
    s = start(stack)
    held = [Work(s, held=True).started() for _ in range(SHARED)]
    scripts = [f"echo {n} # {secrets.token_hex(120_000)}" for n in range(90)]
    large = [s.ask("worker", "shell", {"script": script}) for script in scripts]
    wait_until(s, SHARED, len(large))
    assert Work(s, agent="other").status() == "succeeded"
    finish(held)
    printed = [s.result("worker", request_id)["output"]["stdout"] for request_id in large]
    assert printed == [f"{n}\n" for n in range(len(large))]


def test_the_last_of_the_busy_executors_stays_to_serve_others(stack):
    s = stack(RULES | {"agents": AGENTS}, {"executor.jobs": 3}, executors=2)
    noisy = [Work(s, held=True) for _ in range(24)]
    wait_for(lambda: len(running(noisy)) == 4)
    wait_for(lambda: any("every slot is busy" in executor.log() for executor in s.executors))
    assert [Work(s, agent="other").status() for _ in range(6)] == ["succeeded"] * 6
    assert len(running(noisy)) == 4
    finish(noisy)


def test_a_backlog_of_short_jobs_runs_once_and_is_reported_before_a_stop(stack):
    s = start(stack)
    held = [Work(s, held=True).started() for _ in range(SHARED)]
    short = [Work(s) for _ in range(150)]
    wait_until(s, SHARED, len(short))
    finish(held)
    short[20].started()
    assert s.executors[0].stop() == 0
    assert len(s.read("outcomes")) == len(held) + len(running(short))
    s.start_executor()
    finish(short)
