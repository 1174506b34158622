"""Recorded data that is no part of the repository, in the folder that WARDEN_TEST_DATA names."""

import os
from pathlib import Path

import pytest

DATA = Path(folder).resolve() if (folder := os.environ.get("WARDEN_TEST_DATA")) else None

needs_data = pytest.mark.skipif(not DATA, reason="WARDEN_TEST_DATA names no data folder")


def data_file(name):
    """None without a folder. A folder that lacks the file is an error where that is read."""
    return DATA / name if DATA else None
