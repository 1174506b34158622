"""Jobs that must not start: a missing layer, a mount that is not allowed, a malformed action."""

import json
import os
import tempfile
from pathlib import Path

import pytest

from harness.jobs import mount, python, shell, stdout

TRUE = shell("true")
STRICT = {"WARDEN_EXECUTOR_TRUST_RULES": "false"}


def refusal(report):
    assert report["status"] == "failed" and "output" not in report, report
    return report["reason"]


@pytest.mark.parametrize(
    ("layer", "call"), [("landlock", "landlock_create_ruleset"), ("seccomp", "seccomp")]
)
def test_a_missing_layer_refuses_jobs_unless_accepted(host, executor, layer, call):
    assert layer in executor.run(TRUE)["output"]["layers"]
    reason = refusal(host.start(without=call).run(TRUE))
    assert f'"{layer}" is missing' in reason and "executor.accept_missing" in reason

    lenient = host.start(without=call, env={"WARDEN_EXECUTOR_ACCEPT_MISSING": layer})
    report = lenient.run(TRUE)
    assert report["status"] == "succeeded" and layer not in report["output"]["layers"]
    assert f"without {layer}" in lenient.log_path.read_text()


def test_only_an_ordinary_user_who_trusts_the_rules_does_without_cgroups(host, executor):
    layers = executor.run(TRUE)["output"]["layers"]
    if "cgroups" in layers:
        assert "rlimits" not in layers
        assert '"cgroups" is missing' in refusal(host.start(STRICT, "mkdirat").run(TRUE))
    else:
        assert host.user == "ordinary" and "rlimits" in layers
        assert "rlimits stand in" in executor.log_path.read_text()
        assert '"cgroups" is missing' in refusal(host.start(STRICT).run(TRUE))
    if host.user == "root":
        assert '"cgroups" is missing' in refusal(host.start(without="mkdirat").run(TRUE))


def test_forbidden_namespaces_name_the_fix_and_cannot_be_waived(host):
    reason = refusal(host.start(without="namespaces").run(TRUE))
    assert "user namespaces" in reason and ("sysctl" in reason or "--security-opt" in reason)
    waived = host.start({"WARDEN_EXECUTOR_ACCEPT_MISSING": "namespaces"})
    assert "can only do without" in refusal(waived.run(TRUE))


def test_mounts_must_resolve_beneath_the_listed_folders(host):
    listed, other = host.folder(f="listed"), host.folder(f="other")
    (listed / "link").symlink_to(other)
    lookalike = listed.with_name(listed.name + "x")
    lookalike.mkdir()
    executor = host.start(
        STRICT | {"WARDEN_EXECUTOR_MOUNTS": listed, "WARDEN_EXECUTOR_ACCEPT_MISSING": "cgroups"}
    )
    assert stdout(executor.run(shell("cat /data/f"), mounts=[mount(listed)])) == "listed"
    for path in (other, listed / "link", listed / ".." / other.name, lookalike):
        assert "executor.mounts" in refusal(executor.run(TRUE, mounts=[mount(path)]))


def listing(host, *folders, trust=False):
    env = {"WARDEN_EXECUTOR_MOUNTS": json.dumps([str(folder) for folder in folders])}
    return host.start(
        env | ({} if trust else STRICT | {"WARDEN_EXECUTOR_ACCEPT_MISSING": "cgroups"})
    )


@pytest.mark.parametrize("settings", ["listed", "nested", "trusted", "trusted, target listed"])
def test_a_link_that_a_job_made_moves_nothing(host, settings):
    top = host.folder()
    project, part, sibling = top / "project", top / "project/part", top / "sibling"
    for folder in part, sibling:
        (folder / "deep").mkdir(parents=True)
        (folder / "f").write_text(folder.name)
    host.own(top)
    listed = {"listed": [top], "nested": [project, part], "trusted": []}.get(settings, [sibling])
    executor = listing(host, *listed, trust="trusted" in settings)
    read = shell("cat /data/f")
    assert stdout(executor.run(read, mounts=[mount(part)])) == "part"

    swap = shell("rm -r /data/part; ln -s ../sibling /data/part")
    stdout(executor.run(swap, mounts=[mount(project, write=True)]))
    digest = {"sha256": "0" * 64}
    for grant in [
        {"mounts": [mount(part)]},
        {"mounts": [mount(part / "deep", write=True)]},
        {"inputs": [{"name": "f", "host": str(part / "f")}]},
        {"image": {"folder": str(part)} | digest},
        {"image": {"file": str(part / "f")} | digest},
    ]:
        assert f"{part} is a symbolic link" in refusal(executor.run(read, **grant))
    if settings == "nested":
        assert "may not mount" in refusal(executor.run(read, mounts=[mount(sibling)]))


@pytest.mark.parametrize("trust", [False, True])
def test_a_link_that_leads_to_a_listed_folder_works_and_no_job_can_replace_it(host, trust):
    above, real = host.folder(), host.folder(f="real")
    (above / "srv").symlink_to(real)
    executor = listing(host, above / "srv", trust=trust)
    for path in above / "srv", real:
        assert (
            stdout(executor.run(shell("cat /data/f"), mounts=[mount(path, write=True)])) == "real"
        )
    assert "executor.mounts" in refusal(executor.run(TRUE, mounts=[mount(above, write=True)]))


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes a folder of another user's")
def test_a_link_works_where_the_executor_may_not_write(host):
    with tempfile.TemporaryDirectory(prefix="warden-test-") as name:
        top = Path(name)
        top.chmod(0o755)
        (top / "current").symlink_to("v2")
        (top / "v2").mkdir()
        (top / "v2").chmod(0o755)
        report = listing(host, top).run(TRUE, mounts=[mount(top / "current")])
    assert report["status"] == ("succeeded" if host.user == "ordinary" else "failed"), report


def test_somebody_else_s_folder_works_or_the_reason_names_the_fix(host, executor):
    data = host.folder()
    if host.user == "ordinary":
        data.chmod(0o500)
        assert "Give the executor's user" in refusal(
            executor.run(TRUE, mounts=[mount(data, write=True)])
        )
        stdout(executor.run(TRUE, mounts=[mount(data)]))
        return
    (data / "of-root").touch()
    os.chown(data, 4242, 4343)
    stdout(executor.run(shell("cd /data; touch f; rm of-root"), mounts=[mount(data, write=True)]))
    assert [(f.name, f.stat().st_uid, f.stat().st_gid) for f in data.iterdir()] == [
        ("f", 4242, 4343)
    ]


def command(**element):
    return {"kind": "command", "steps": [{"when": "always", "pipeline": [element]}]}


@pytest.mark.parametrize(
    ("run", "sandbox", "reason"),
    [
        (None, {}, "no `run`"),
        ({"kind": "ftp"}, {}, 'no tool kind "ftp"'),
        ({"kind": "code", "language": "perl", "source": ""}, {}, "python or shell"),
        (python("1\0"), {}, "NUL"),
        (command(words=["echo", "a\0b"]), {}, "well-formed"),
        (command(words=["true"], env=["A"]), {}, "well-formed"),
        (command(words=["true"], redirects=[{"fd": 3, "mode": "copy", "from": 1}]), {}, "formed"),
        (command(), {}, "well-formed"),
        (TRUE, {"isolation": "none"}, 'no isolation level "none"'),
        (TRUE, {"memory": 0}, "sandbox.memory"),
        (TRUE, {"time_ms": "5s"}, "sandbox.time_ms"),
        (TRUE, {"gpu": True}, 'key "gpu"'),
        (TRUE, {"mounts": [mount("/nonesuch")]}, "No such file"),
        (TRUE, {"mounts": [mount("usr")]}, "absolute"),
        (TRUE, {"mounts": [mount("/dev/null")]}, "neither a folder nor a plain file"),
        (TRUE, {"mounts": [mount("/usr/share", "/")]}, "nothing can be mounted"),
        (TRUE, {"mounts": [mount("/usr/share", "/proc/1")]}, "nothing can be mounted"),
        (TRUE, {"mounts": [mount("/usr/share"), mount("/usr/lib")]}, "two mounts"),
    ],
)
def test_a_malformed_action_is_refused_with_its_cause(executor, run, sandbox, reason):
    assert reason in refusal(executor.run(run, **sandbox))
    stdout(executor.run(TRUE))


def test_a_line_that_is_no_json_gets_a_report(executor):
    executor.send_line("{")
    assert "reading the action" in refusal(executor.report())
