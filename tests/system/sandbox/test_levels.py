"""What is particular to a level, and which levels an executor offers."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import BIN, ROOT, json_lines, microvm, run, wasm
from harness.jobs import USERS, command, descendants, mount, shell, status_of, stdout
from harness.programs import need

TRUE = command("true")
PROBE = Path(__file__).with_name("probe.c")
STRICT = {"WARDEN_EXECUTOR_TRUST_RULES": "false", "WARDEN_EXECUTOR_ACCEPT_MISSING": "cgroups"}


def at(level):
    return pytest.mark.parametrize("host", [(USERS[0], level)], ids=[level], indirect=True)


def refusal(report):
    assert report["status"] == "failed" and "output" not in report, report
    return report["reason"]


@at("container")
def test_a_level_that_is_absent_refuses_the_job(host):
    executor = host.start(STRICT)
    assert "does not offer isolation: gvisor" in refusal(executor.run(TRUE, isolation="gvisor"))
    absent = {"WARDEN_EXECUTOR_OCI_RUNTIME": "absent", "WARDEN_EXECUTOR_WASM_RUNTIME": "/absent"}
    trusting = host.start(absent)
    assert "executor.oci_runtime" in refusal(trusting.run(TRUE, isolation="gvisor"))
    assert "executor.wasm_runtime" in refusal(trusting.run(TRUE, isolation="wasm"))
    stdout(trusting.run(TRUE))
    listed = host.start(STRICT | absent | {"WARDEN_EXECUTOR_ISOLATION": "[container, gvisor]"})
    assert "gvisor is not available" in refusal(listed.run(TRUE))


def test_the_doctor_tries_each_level_that_is_offered():
    need("runsc")

    def doctor(levels, wasmer):
        env = {"WARDEN_EXECUTOR_ISOLATION": levels, "WARDEN_EXECUTOR_WASM_RUNTIME": wasmer}
        done = run(BIN / "warden", "doctor", env=env | microvm.settings())
        return done.returncode, dict(re.findall(r"^  (\w+) +(\w+)", done.stdout, re.MULTILINE))

    untried = dict.fromkeys(["container", "gvisor", "microvm", "wasm"], "untried")
    assert doctor("[gvisor, wasm]", "/bin/false") == (
        1,
        untried | {"gvisor": "works", "wasm": "FAILED"},
    )
    assert doctor("[container, microvm, wasm]", wasm.wasmer()) == (
        0,
        untried | dict.fromkeys(["container", "microvm", "wasm"], "works"),
    )


@at("gvisor")
def test_the_runtime_is_confined_and_ordinary_programs_work(executor):
    assert stdout(executor.run(shell("ls -d /work; stat -c %u /work"))) == "/work\n1000\n"
    runtime = [s for s in map(status_of, descendants(executor.pid)) if len(s.get("NSpid", [])) > 1]
    assert runtime and not any("0" in status["Uid"] for status in runtime)


@at("gvisor")
def test_another_runtime_does_not_pass_for_gvisor(host):
    runtime = json.dumps([need("crun"), "--cgroup-manager=disabled"])
    executor, data = host.start({"WARDEN_EXECUTOR_OCI_RUNTIME": runtime}), host.folder(f="shown")
    report = executor.run(shell("cat /data/f; touch /data/g /g || id -u"), mounts=[mount(data)])
    assert stdout(report) == "shown1000\n" and report["output"]["stderr"].count("Read-only") == 2
    assert "oci" in report["output"]["layers"] and "gvisor" not in report["output"]["layers"]


@at("gvisor")
def test_a_listed_device_is_the_runtime_s_and_not_the_job_s(host):
    script = """grep ' /dev/ptmx ' /proc/mounts | grep -qv nodev && test -c /dev/ptmx && exec "$@"
                echo no device >&2"""
    words = ["sh", "-c", script, "sh", need("crun"), "--cgroup-manager=disabled"]

    def run_with(devices):
        env = {"OCI_RUNTIME": json.dumps(words), "OCI_DEVICES": devices}
        executor = host.start({f"WARDEN_EXECUTOR_{name}": value for name, value in env.items()})
        return executor.run(shell("grep -c /dev/ptmx /proc/mounts || true"))

    assert stdout(run_with("[/dev/ptmx]")) == "0\n"
    assert "no device" in refusal(run_with("[]"))
    for wrong in "/dev/shm", "/dev/absent", "/dev/../dev/ptmx", "/etc/passwd":
        assert "no character device in /dev" in refusal(run_with(f"[{wrong}]"))


@at("gvisor")
@pytest.mark.parametrize(
    "runtime, words",
    [
        (["crun"], "must be an absolute path"),
        (["/absent"], "cannot run the program in executor.oci_runtime"),
        (["/bin/sh", "-c", "echo no hypervisor >&2"], "did not boot: no hypervisor"),
    ],
)
def test_an_unconfined_runtime_that_does_not_work_refuses_the_job(host, runtime, words):
    shutil.copy(BIN / "warden-guest", host.home)
    bundles = host.folder()
    env = {"OCI_RUNTIME": json.dumps(runtime), "OCI_UNCONFINED": "true"}
    env = {f"WARDEN_EXECUTOR_{name}": value for name, value in env.items()}
    assert words in refusal(host.start(env | {"TMPDIR": str(bundles)}).run(TRUE))
    assert not list(bundles.iterdir())


@pytest.mark.every_level
def test_a_root_can_be_a_folder(host):
    root = host.folder(note="pinned")
    (root / "link").symlink_to("note")
    libraries = [word for word in run("ldd", "/bin/cat").stdout.split() if word.startswith("/")]
    for path in "/bin/cat", *libraries:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    host.own(root)

    def image():
        return {
            "folder": str(root),
            "sha256": run(BIN / "warden-executor", "digest", root).stdout.strip(),
        }

    first, executor = image(), host.start({"TMPDIR": str(host.folder())})
    (root / "note").write_text("changed")
    second = image()
    assert f"its SHA-256 is {second['sha256']}" in refusal(executor.run(TRUE, image=first))
    (root / "note").write_text("pinned")
    output = executor.run(command("/bin/cat", "/link", "/usr/bin/id"), image=first)["output"]
    assert output["stdout"] == "pinned" and "No such file" in output["stderr"]


@at("wasm")
def test_a_module_is_checked_and_compiled_once(host):
    executor, folder = host.start(), host.folder(bad="\0asm, and no more")
    file = Path(shutil.copy(wasm.module(PROBE)["file"], folder))
    module, job = wasm.pinned(file), command("probe", "read /bin/sh", "read /job/module")
    assert "its SHA-256 is" in refusal(executor.run(job, module=module | {"sha256": "0" * 64}))
    assert "cannot compile" in refusal(executor.run(job, module=wasm.pinned(folder / "bad")))
    assert stdout(executor.run(job, module=module)) == "refused\nrefused\n"
    file.write_text("swapped")
    assert (
        stdout(executor.run(command("probe", "--net", "hog 1"), module=module)) == "unknown\nok\n"
    )


@at("wasm")
def test_what_a_module_cannot_do_is_refused(host, executor):
    module, file = wasm.module(PROBE), host.folder(f="") / "f"
    assert "needs a sandbox.module" in refusal(executor.run(TRUE))
    assert "is for isolation: wasm" in refusal(
        executor.run(TRUE, module=module, isolation="container")
    )
    assert "one command of plain words" in refusal(executor.run(shell("true"), module=module))
    assert "no network" in refusal(executor.run(TRUE, module=module, network=["a.invalid:1"]))
    assert "only folders" in refusal(executor.run(TRUE, module=module, mounts=[mount(file)]))


def test_the_example_validates_csv(tmp_path):
    example = ROOT / "examples/wasm"
    built = wasm.module(example / "check_csv.c")
    shutil.copy(built["file"], tmp_path)
    rules = (example / "rules.template.yaml").read_text().replace("DIGEST", built["sha256"])
    (tmp_path / "rules.yaml").write_text(rules)
    cases = {
        'a,b\r\n-1.5,"x ""y"",\nz"\n': "valid: 2 rows of 2 fields",
        "a,b\n1\n": "row 2: 1 fields, but the first row has 2",
        'a\n"open': "row 2: a quote is never closed",
        'a\n"x"y\n': "row 2: text follows a closing quote",
        "a\n=1+1\n": "row 2: a spreadsheet would take a field for a formula",
        "a\n-1+cmd\n": "row 2: a spreadsheet would take a field for a formula",
        "a\n\x1b[2J\n": "row 2: a control character",
    }
    requests = [{"tool_name": "check_csv", "parameters": {"csv": text}} for text in cases]
    done = run(
        *(BIN / "warden", "exec", "--rules", tmp_path / "rules.yaml", "--agent", "importer"),
        input="\n".join(map(json.dumps, requests)),
        env={"WARDEN_EXECUTOR_WASM_RUNTIME": str(wasm.wasmer())},
    )
    results = json_lines(done.stdout)
    assert [result["output"]["stdout"].strip() for result in results] == list(cases.values())
    assert [result["status"] for result in results] == ["succeeded"] + ["failed"] * 6
