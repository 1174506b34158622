"""`warden doctor`: the layers that hold, and the fix for each that does not."""

import re
import shutil

import pytest

from harness import BIN, run

LAYERS = ["namespaces", "seccomp", "landlock", "cgroups"]
STRICT = {"WARDEN_EXECUTOR_KEY": "executor.key"}


@pytest.fixture(scope="module")
def doctor(host):
    """Returns the exit code, each layer's state, and all that was said, on one line."""
    shutil.copy(BIN / "warden", host.home)
    user = {"user": host.uid, "group": host.uid, "extra_groups": []} if host.switch else {}

    def examine(without=None, env=None, within=()):
        hidden = ["/usr/bin/python3", host.home / "without_calls.py", without] if without else []
        done = run(*within, *hidden, host.home / "warden", "doctor", env=env, cwd=host.home, **user)
        states = dict(re.findall(r"^(\w+) {2,}(\w+) ", done.stdout, re.MULTILINE))
        return done.returncode, states, " ".join((done.stdout + done.stderr).split())

    return examine


def test_it_lists_the_layers_that_a_job_gets(doctor, executor):
    code, states, said = doctor()
    job = executor.run({"kind": "code", "language": "shell", "source": "true"})
    assert [name for name, state in states.items() if state == "holds"] == job["output"]["layers"]
    assert code == 0 and "Jobs can run" in said


def test_it_names_every_missing_layer_and_its_fix_in_one_run(doctor):
    code, states, said = doctor("namespaces,seccomp,landlock_create_ruleset,mkdirat", STRICT)
    assert code == 1 and states == dict.fromkeys(LAYERS, "MISSING") and "No job can run" in said
    assert "CONFIG_SECCOMP_FILTER" in said and "lsm=" in said
    assert "--security-opt" in said or "sysctl" in said
    assert "Delegate=yes" in said or "it takes root" in said


def test_no_layer_is_said_to_hold_when_no_job_ran(doctor):
    code, states, _ = doctor("namespaces")
    assert (code, states["namespaces"]) == (1, "MISSING") and "holds" not in states.values()


def test_a_missing_layer_fails_unless_accepted(doctor):
    code, states, said = doctor("landlock_create_ruleset")
    assert (code, states["landlock"], states["seccomp"]) == (1, "MISSING", "holds")
    assert "executor.accept_missing" in said
    accept = {"WARDEN_EXECUTOR_ACCEPT_MISSING": "landlock"}
    code, states, _ = doctor("landlock_create_ruleset", accept)
    assert (code, states["landlock"]) == (0, "accepted")


def test_only_an_ordinary_user_who_is_trying_warden_out_does_without_cgroups(host, doctor):
    code, states, said = doctor("mkdirat", STRICT)
    assert (code, states["cgroups"]) == (1, "MISSING")
    code, states, said = doctor("mkdirat")
    assert code == (host.user == "root")
    assert ("`warden-executor serve` needs cgroups" in said) == (host.user == "ordinary")


@pytest.mark.parametrize(
    ("folder", "file", "without", "fix"),
    [
        (
            "/proc/sys/kernel",
            "apparmor_restrict_unprivileged_userns",
            "namespaces",
            "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0",
        ),
        ("/proc/sys", "nothing", "namespaces", "--security-opt seccomp=unconfined"),
        ("/run", ".containerenv", "namespaces,mkdirat", "This is a container"),
    ],
)
def test_the_fix_fits_the_system(doctor, folder, file, without, fix):
    """The signs of AppArmor or a container are put up in a mount namespace of the test's own."""
    script = f"mount -t tmpfs none {folder} && echo 1 >{folder}/{file} && "
    script += 'exec unshare --map-user=1000 --map-group=1000 "$@"'
    code, _, said = doctor(without, within=["unshare", "-rm", "sh", "-c", script, "sh"])
    assert code == 1 and fix in said


def test_bad_settings_are_named(doctor):
    code, _, said = doctor(env={"WARDEN_EXECUTOR_ACCEPT_MISSING": "namespaces"})
    assert code == 2 and "can only do without" in said
