"""What all tests of `make machine` need."""

import os

import pytest

from harness import ROOT


@pytest.fixture(scope="session", autouse=True)
def as_root():
    if os.geteuid() != 0:
        pytest.skip("debootstrap and podman take root")


@pytest.fixture(scope="session")
def package():
    [path] = ROOT.glob("build/warden_*.deb")
    return path
