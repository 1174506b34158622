"""The fixtures of every test folder. pyproject.toml loads this as a plugin.

def test_an_allowed_request_runs(stack):
    s = stack(RULES)  # one warden and one executor, unless told otherwise
    request_id = s.ask("worker", "python", {"code": "print(1+1)"})
    assert s.result("worker", request_id)["output"]["stdout"] == "2\\n"
"""

import os
import shutil
import signal
from functools import partial

import pytest
from hypothesis import settings as hypothesis_settings

from harness.programs import BIN, run
from harness.servers import Kafka, Postgres
from harness.stack import Stack

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# A shell starts background jobs with SIGINT ignored, which the programs that we interrupt would
# inherit. A handler is not inherited.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Each of a broker's threads wakes a few times a second, and this one mostly idles.
FEW_THREADS = ["num.network.threads=1", "num.io.threads=2", "metadata.max.idle.interval.ms=0"]

_open_stacks = []


@pytest.fixture(scope="session")
def warden():
    """warden("check", "--rules", path, input=...) with no servers. See programs.run()."""
    return partial(run, BIN / "warden")


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """The Kafka and the Postgres that all stacks share, started when a test first needs them."""
    folder = tmp_path_factory.mktemp("servers")
    both = Kafka(folder, *FEW_THREADS), Postgres(folder)
    try:
        yield [server.wait() for server in both]
    finally:
        for server in both:
            server.stop()
        for data in ("kafka", "postgres"):
            shutil.rmtree(folder / data, ignore_errors=True)


def _stacks(servers, tmp_path_factory):
    made = []

    def make(rules, settings=None, wardens=1, executors=1, kafka=servers[0], postgres=servers[1]):
        stack = Stack(tmp_path_factory.mktemp("stack"), kafka, postgres, rules, settings)
        made.append(stack)
        _open_stacks.append(stack)
        for _ in range(wardens):
            stack.start_warden()
        for _ in range(executors):
            stack.start_executor()
        return stack

    yield make
    for stack in made:
        _open_stacks.remove(stack)
        stack.close()


@pytest.fixture
def stack(servers, tmp_path_factory):
    """stack(rules, settings={...}, wardens=1, executors=1) gives a Stack for this test."""
    yield from _stacks(servers, tmp_path_factory)


@pytest.fixture(scope="module")
def module_stack(servers, tmp_path_factory):
    """The same, for a fixture that the tests of a module share."""
    yield from _stacks(servers, tmp_path_factory)


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left alone with one at the end."""
    longest = {"test_chaos.py", "test_web_every_page.py", "test_every_level.py", "test_demo.py"}
    items.sort(key=lambda item: item.path.name not in longest)


def _fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI has to run every test. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    report = _fail_skip_in_ci((yield))
    if report.failed:
        for stack in _open_stacks:
            for process in stack.wardens + stack.executors:
                report.sections.append((str(process.log_path), process.log()[-6000:]))
    return report
