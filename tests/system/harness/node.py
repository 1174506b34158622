"""Node, and the packages that deploy/npm pins."""

from harness.programs import fetched


def node(major=20):
    """The program, of that version or later."""
    return fetched("npm/node.sh", str(major)) / "node"


def node_modules(name="mcp"):
    return fetched("npm/fetch.sh", name) / "node_modules"
