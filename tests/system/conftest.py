"""The browser and the stand-ins. harness/fixtures.py has warden, stack and module_stack."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from harness.programs import PATIENCE
from harness.sites import certify
from harness.slack import Slack

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
def browser():
    """The Chromium on PATH, or else Playwright's own. Playwright cannot drive a snap."""
    path = shutil.which("chromium")
    if path and Path(path).is_relative_to("/snap"):
        path = None
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=path, args=OFFLINE)
        except Error as error:
            if "Executable doesn't exist" in error.message:
                pytest.skip("chromium is not installed")
            raise
        yield chromium
        chromium.close()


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
