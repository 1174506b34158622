"""The browser and the stand-ins. harness/fixtures.py has warden, stack and module_stack."""

import pytest
from playwright.sync_api import expect

from harness.browser import chromium
from harness.programs import PATIENCE
from harness.sites import certify
from harness.slack import Slack

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser):
    """Each call gives a page with cookies of its own. Options are browser.new_context()'s."""
    contexts = []

    def make(**options):
        contexts.append(browser.new_context(**options))
        contexts[-1].set_default_timeout(PATIENCE * 1000)
        return contexts[-1].new_page()

    yield make
    for context in contexts:
        context.close()


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="module")
def slack():
    with Slack() as slack:
        yield slack


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """The file of a CA, and the TLS context of a server on loopback that it vouches for."""
    return certify(tmp_path_factory.mktemp("ca"), "site")
