"""Settings come from one file, variables override them, and a mistake is named."""

import re

import pytest

from harness.programs import ROOT


def migrate(warden, tmp_path, text, **env):
    path = tmp_path / "warden.yaml"
    path.write_text(text)
    return warden("migrate", "--config", path, env=env)


@pytest.mark.parametrize(
    ("text", "env", "cause"),
    [
        ("postgress: x\n", {}, 'warden.yaml:1:1: unknown setting "postgress"; did you mean'),
        ("executor: {job: 2}\n", {}, 'did you mean "jobs"'),
        ("lease: 30\n", {}, "warden.yaml:1:8: expected a length of time"),
        ("lease: 30s\n", {"WARDEN_EXECUTOR_JOBS": "many"}, "WARDEN_EXECUTOR_JOBS"),
        ("lease: 30s\n", {}, "set WARDEN_POSTGRES"),
    ],
)
def test_a_mistake_is_named(warden, tmp_path, text, env, cause):
    refused = migrate(warden, tmp_path, text, **env)
    assert refused.returncode != 0
    assert cause in refused.stderr


def test_a_missing_setting_points_to_the_local_stack_if_there_is_one(warden, tmp_path):
    assert warden("approvals", "list", cwd=tmp_path).stderr.endswith("set WARDEN_URL\n")
    (tmp_path / ".warden").mkdir()
    (tmp_path / ".warden/env").touch()
    assert ". .warden/env" in warden("approvals", "list", cwd=tmp_path).stderr


def test_a_variable_overrides_the_file(warden, servers, tmp_path):
    text = f"postgres: host={tmp_path}\n"
    assert "cannot connect" in migrate(warden, tmp_path, text).stderr
    database = servers[1].create_database("settings")
    assert migrate(warden, tmp_path, text, WARDEN_POSTGRES=database).returncode == 0
    assert migrate(warden, tmp_path, f"postgres: {database}\n").returncode == 0


@pytest.mark.parametrize(
    ("start", "line_end", "encoding"), [("\ufeff", " \r\n\r\n", "utf-8"), ("", "\r\n", "utf-16")]
)
def test_settings_as_windows_saves_them(warden, tmp_path, start, line_end, encoding):
    rules = "version: 1\nagents: {a: {auth: topic, tools: [t]}}\ntools: {t: {}}\n"
    (tmp_path / "r.yaml").write_text(rules)
    text = f"{start}topic_prefix: shop{line_end}rules: r.yaml{line_end}"
    (tmp_path / "warden.yaml").write_bytes(text.encode(encoding))
    assert "shop.requests.a " in warden("topics", "--config", tmp_path / "warden.yaml").stdout


@pytest.mark.parametrize("prefix", ["sh\u00f6p", "a b", "x" * 101])
def test_a_prefix_that_kafka_would_refuse_is_refused_where_it_stands(warden, tmp_path, prefix):
    (tmp_path / "warden.yaml").write_text(f"topic_prefix: {prefix}\n")
    in_file = warden("topics", "--config", tmp_path / "warden.yaml")
    in_variable = warden("topics", env={"WARDEN_TOPIC_PREFIX": prefix})
    assert "warden.yaml:1:15: topic_prefix must be" in in_file.stderr
    assert "WARDEN_TOPIC_PREFIX:1:1: topic_prefix must be" in in_variable.stderr


def test_every_setting_is_read_and_documented():
    table = ROOT / "common/config.c"
    declared = set(re.findall(r'^    \{"([a-z_.]+)", [A-Z_]+,', table.read_text(), re.MULTILINE))
    sources = [
        path for top in ("common", "warden", "executor") for path in ROOT.glob(f"{top}/**/*.c")
    ]
    code = "".join(path.read_text() for path in sources if path != table)
    assert [name for name in declared if f'"{name}"' not in code] == []

    page = (ROOT / "docs/settings.md").read_text().partition("## Size and rate limits")[0]
    general, executor = page.split("## The executor")
    documented = {
        prefix + name
        for prefix, text in (("", general), ("executor.", executor))
        for cell in re.findall(r"^\| (`.*?) \|", text, re.MULTILINE)
        for name in re.findall("`(.*?)`", cell)
    }
    assert documented == declared
