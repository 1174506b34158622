"""Resident memory, shared libraries included, after one request."""

import time

from guards import resident
from rows import Row


def measure(lab):
    [warden], (opa, _) = lab.warden().processes["warden"], lab.opa_server()
    time.sleep(lab.seconds)
    row = "Memory of an idle `warden serve`", "bytes", [resident(warden)]
    yield Row(*row, "OPA alone", [resident(opa)], at_most=1, charted=True)
