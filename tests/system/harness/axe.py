"""axe-core, which finds what keeps people with disabilities from using a page."""

from functools import cache

from harness.node import node_modules

RUN = "axe.run({resultTypes: ['violations']}).then(found => found.violations)"


@cache
def _source():
    return (node_modules("axe") / "axe-core/axe.min.js").read_text()


def violations(page):
    """Each rule that the page breaks, however slightly, with the elements that do."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_source())
    return {v["id"]: [node["html"][:200] for node in v["nodes"]] for v in page.evaluate(RUN)}
