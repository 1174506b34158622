"""Node, and the packages that deploy/npm pins."""

from functools import cache
from pathlib import Path

import pytest

from harness.programs import ROOT, run


def _folder(script, operand):
    done = run(ROOT / "deploy/npm" / script, operand, timeout=900)
    if done.returncode:
        pytest.skip(f"Node or its packages could not be fetched: {done.stderr[-300:]}")
    return Path(done.stdout.strip())


@cache
def node(major=20):
    """The program, of that version or later."""
    return _folder("node.sh", major) / "node"


@cache
def node_modules(name="mcp"):
    return _folder("fetch.sh", name) / "node_modules"
