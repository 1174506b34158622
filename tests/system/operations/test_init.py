"""`warden init` writes what a warden and an executor run from, and overwrites nothing."""

import os
import re
import secrets
import stat

import pytest

from harness import BIN, Process, json_lines, run
from harness.programs import free_port
from harness.stack import healthy

FILES = [
    "warden.yaml",
    "warden.key",
    "executor.yaml",
    "executor.key",
    "rules.yaml",
    "assistant.key",
]


def test_the_printed_steps_lead_to_a_job(warden, servers, tmp_path):
    folder = tmp_path / "it's new"
    printed = warden("init", "--dir", folder, umask=0, check=True).stdout
    modes = {name: stat.S_IMODE((folder / name).stat().st_mode) for name in FILES}
    assert modes == dict.fromkeys(FILES, 0o600) | {"rules.yaml": 0o644}

    name, listen = "t" + secrets.token_hex(6), f"127.0.0.1:{free_port()}"
    for file in folder / "warden.yaml", folder / "executor.yaml":
        text = file.read_text().replace("localhost:9092", servers[0].address)
        text = text.replace("127.0.0.1:8480", listen) + f"topic_prefix: {name}\n"
        if file.name == "warden.yaml":
            database = servers[1].create_database(name)
            text = re.sub(r"(?m)^postgres: .*", f"postgres: {database}", text)
        elif os.geteuid() != 0:
            text = text.replace("#accept_missing", "accept_missing")
        file.write_text(text)

    once, start, ask = re.findall(r"(?m)(?:^    .*\n)+", printed)
    enter = "".join(once.splitlines(keepends=True)[:2])
    env = {"PATH": f"{BIN}:{os.environ['PATH']}"}
    run("sh", "-ec", once, env=env, check=True)
    started = [
        Process(["sh", "-ec", f"{enter} exec {line.rstrip('&')}"], tmp_path / f"{n}.log", env)
        for n, line in enumerate(start.splitlines())
    ]
    try:
        started[0].wait_until(lambda: healthy(listen), "the warden listens")
        *results, link = run("sh", "-ec", enter + ask, env=env, check=True).stdout.splitlines()
        assert json_lines(results[-1])[0]["output"]["stdout"] == "2\n"
        assert link.startswith(f"http://{listen}/")

        write = {"tool_name": "write_file", "parameters": {"path": "a", "content": "b"}}
        submit = "warden submit --agent assistant --key assistant.key --wait"
        run("sh", "-ec", enter + submit, input=write, env=env, check=True)
        assert (folder / "data/a").read_text() == "b"
    finally:
        for process in reversed(started):
            process.stop()
            print(process.log())


def test_each_setting_that_is_commented_out_is_one(warden, tmp_path):
    warden("init", cwd=tmp_path, check=True)
    for file in tmp_path / "warden.yaml", tmp_path / "executor.yaml":
        text, count = re.subn(r"(?m)^( *)#(?=\w)", r"\1", file.read_text())
        file.write_text(text)
        assert count >= 2
        warden(
            "topics", "--config", file, env={"WARDEN_RULES": tmp_path / "rules.yaml"}, check=True
        )


@pytest.mark.parametrize("name", FILES)
def test_it_writes_nothing_if_a_file_is_in_the_way(warden, tmp_path, name):
    (tmp_path / name).symlink_to("elsewhere")
    done = warden("init", "--dir", tmp_path)
    assert done.returncode == 1 and f"{name} exists" in done.stderr
    assert os.listdir(tmp_path) == [name]
