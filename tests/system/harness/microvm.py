"""The image of the `microvm` level, and the settings with which tests use it."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.programs import BIN, ROOT, need

KERNEL = "linux-image-cloud-amd64"


@functools.cache
def image():
    """Built once, into the cache. WARDEN_TEST_KERNEL names the kernel's file where apt lacks it."""
    need("qemu-system-x86_64")
    argv = [ROOT / "deploy/local/microvm-image.sh"]
    if kernel := os.environ.get("WARDEN_TEST_KERNEL"):
        argv += ["--kernel", kernel]
    built = subprocess.run(argv, capture_output=True, text=True)
    if f"apt does not know {KERNEL}" in built.stderr:
        pytest.skip(f"apt does not know {KERNEL}, and WARDEN_TEST_KERNEL is not set")
    assert built.returncode == 0, built.stderr
    return Path(built.stdout.strip())


def settings(folder=None):
    return {
        "WARDEN_EXECUTOR_MICROVM_IMAGE": str(folder or image()),
        "WARDEN_EXECUTOR_MICROVM_EMULATION": "true",
    }


def prepare(host):
    shutil.copy(BIN / "warden-guest", host.home)
    # Another user cannot enter our cache.
    return settings(host.switch and shutil.copytree(image(), host.home / "image"))
