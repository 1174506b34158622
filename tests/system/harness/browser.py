"""Chromium, kept off the network."""

import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import Error, sync_playwright

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def chromium(*flags):
    """The one on PATH, or else Playwright's own. Playwright cannot drive a snap.

    The headless shell comes first: the whole browser also builds a window for every context.
    """
    path = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if path and Path(path).is_relative_to("/snap"):
        path = None
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=path, args=[*OFFLINE, *flags])
        except Error as error:
            if "Executable doesn't exist" in error.message:
                pytest.skip("chromium is not installed")
            raise
        with closing(browser):
            yield browser


def slow_down(page, latency_ms=150):
    """Puts the page on a slow line."""
    line = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", line | {"latency": latency_ms})
    return page
