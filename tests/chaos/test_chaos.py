"""The one-minute run, and the proof that it can fail."""

import shutil
from contextlib import closing

from chaos.checker import violations
from chaos.claims import EveryClaimWins
from chaos.faults import DECK, plan, replay_latest
from chaos.load import RULES, Load
from chaos.people import People
from chaos.run import calm_down, figures, gather, run
from harness.programs import wait_for


def test_a_minute_of_faults_breaks_no_promise(tmp_path):
    evidence = run(tmp_path, seed=1, faults=11, requests=3000, gap=3)
    assert violations(evidence) == {}
    seen = figures(evidence)
    assert seen["faults"] == 11 and seen["requests acknowledged"] >= 3000
    assert seen.keys() >= {"allowed", "denied", "invalid", "succeeded", "cancelled"}
    assert seen["changes applied"] and seen["SQL writes committed"]
    for data in [tmp_path / "postgres", *tmp_path.glob("broker*/kafka")]:
        shutil.rmtree(data)


def test_without_the_claim_the_checker_finds_jobs_that_ran_twice(stack):
    s = stack(RULES, executors=0)
    with (
        EveryClaimWins(s, s.listen) as claims,
        closing(People(s, s.listen, seed=1, plans=[[("ann", "deny")]])) as people,
        closing(Load(s, seed=1)) as load,
    ):
        executor = s.start_executor({"url": f"http://{claims.address}"})
        load.send_up_to(300)
        calm_down(s, load)
        before = executor.log().count("reported")
        for condition in replay_latest(s, "jobs.default"):
            wait_for(condition)
        wait_for(lambda: executor.log().count("reported") > before, "a job to run again")
        executor.stop()
        assert "no_effect_twice" in violations(gather(s, load, people))


def test_the_seed_decides_the_plan():
    assert plan(1, 200) == plan(1, 200) != plan(2, 200)
    done = {(fault.kind, fault.target) for fault in plan(1, 200)}
    assert all(any((kind, target) in done for target in targets) for kind, targets, _ in DECK)
