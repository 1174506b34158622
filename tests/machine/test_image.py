"""The image, built and started by podman on a base that debootstrap has made."""

import os
import re
import secrets
from functools import partial

import pytest
import yaml
from guest import SLOW, debian
from service import PYTHON

from harness import ROOT, free_port, json_lines, need, run, wait_for
from harness.stack import healthy

# podman's own limits can be above those of the caller, which it cannot raise.
HOSTED = ["--pull=never", "--network=host", "--ulimit=nofile=4096", "--ulimit=nproc=4096"]
COMPOSED = yaml.safe_load((ROOT / "deploy/container/compose.yaml").read_text())["services"]


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    """With a store of its own, which has the image."""
    folder = tmp_path_factory.mktemp("podman")
    places = [f"--{name}={folder}/{name}" for name in ("root", "runroot", "tmpdir")]
    options = ["--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none"]
    podman = partial(run, need("podman"), *places, *options, timeout=SLOW, check=True)
    recipe = ROOT / "deploy/container/Containerfile"
    run(
        "tar", "--create", "--file", folder / "base", "-C", debian("base") / "root", ".", check=True
    )
    podman("import", folder / "base", re.search(r"FROM (\S+)", recipe.read_text())[1])
    podman("build", *HOSTED, "--file", recipe, "--tag", "warden", ROOT)
    yield podman
    podman("rm", "--all", "--force")
    podman("rmi", "--all", "--force")


def confined_as(service):
    """What compose.yaml says of it, in podman's words."""
    words = ["--read-only", *(f"--cap-drop={name}" for name in service["cap_drop"])]
    for option in service["security_opt"]:
        option = option.replace("systempaths=unconfined", "unmask=ALL").removesuffix(":true")
        words.append(f"--security-opt={option}")
    return words


def test_both_servers_start_from_the_image_and_run_a_job(podman, servers, tmp_path):
    kafka, postgres = servers
    name, listen = "t" + secrets.token_hex(6), f"127.0.0.1:{free_port()}"
    os.chown(tmp_path, 10001, 10001)
    settings = {"KAFKA": kafka.address, "TOPIC_PREFIX": name, "URL": f"http://{listen}"}
    common = [*HOSTED, f"--volume={tmp_path}:/etc/warden"]
    common += [f"--env=WARDEN_{key}={value}" for key, value in settings.items()]
    warden = [*common, *confined_as(COMPOSED["warden"]), f"--env=WARDEN_LISTEN={listen}"]
    warden += ["--env=WARDEN_CONFIG=/etc/warden/warden.yaml"]
    warden += [f"--env=WARDEN_POSTGRES={postgres.create_database(name)}"]

    def shell(script, **options):
        words = ["--rm", "--interactive", *warden, "warden", "sh", "-ec", script]
        return podman("run", *words, **options).stdout

    assert shell("id -u") == "10001\n"
    once, _, _ = re.findall(r"(?m)(?:^    .*\n)+", shell("warden init --dir /etc/warden"))
    shell(once)
    podman("run", "--detach", "--name=warden", *warden, "warden")
    executor = [*common, *confined_as(COMPOSED["executor"]), "--name=executor"]
    executor += ["--env=WARDEN_EXECUTOR_ACCEPT_MISSING=cgroups"]
    podman("run", "--detach", *executor, "warden", *COMPOSED["executor"]["command"])
    wait_for(lambda: healthy(listen), "the warden to listen")

    submit = "warden submit --agent assistant --key /etc/warden/assistant.key --wait --timeout 5m"
    results = json_lines(shell(submit, input=PYTHON, check=False))
    assert results, podman("logs", "executor").stderr
    assert results[-1]["output"]["stdout"] == "2\n"
    assert {"seccomp", "landlock"} <= set(results[-1]["output"]["layers"])

    podman("stop", "--time=30", "executor", "warden")
    assert podman("wait", "executor", "warden").stdout.split() == ["0", "0"]
