"""The levels of isolation, and what a test needs for each.

A test that takes `host` runs at `container`, as each user. Marked `every_level`, it runs at the
others too, as the first user (`every_user=True`: as each). What a level cannot express is named
there with the reason, and is no skip: `@pytest.mark.every_level(microvm="it has its own kernel")`.
`wasm` runs no Linux program, so it is left out unless the marker says `wasm=True`.

`unconfined` is `gvisor` with executor.oci_unconfined, which takes root. It has the guest and the
porter of `microvm`, and costs no boot.
"""

import json
import os
import shutil
from pathlib import Path

from harness import microvm, wasm
from harness.programs import BIN, need


def gvisor(host):
    need("runsc")
    return {}


def unconfined(host):
    need("crun")
    shutil.copy(BIN / "warden-guest", host.home)
    runtime = shutil.copy(Path(__file__).with_name("bytes_only.sh"), host.home)
    return {
        "WARDEN_EXECUTOR_ISOLATION": "gvisor",
        "WARDEN_EXECUTOR_OCI_UNCONFINED": "true",
        "WARDEN_EXECUTOR_OCI_RUNTIME": json.dumps([runtime]),
        "TMPDIR": str(host.home),
    }


# For each level: skips the test if a program is missing, else returns the executor's variables.
# It is given the Host, whose user has to be able to read what they name.
LEVELS = {
    "container": lambda host: {},
    "gvisor": gvisor,
    "wasm": lambda host: {"WARDEN_EXECUTOR_WASM_RUNTIME": str(wasm.wasmer())},
    "microvm": microvm.prepare,
} | ({"unconfined": unconfined} if os.geteuid() == 0 else {})


def cases(marker, users):
    """The (user, level) pairs for a test with this `every_level` marker, or with None."""
    pairs = [(user, "container") for user in users]
    if marker:
        chosen = users if marker.kwargs.get("every_user") else users[:1]
        wanted = {"container": False, "wasm": False} | marker.kwargs
        others = [level for level in LEVELS if wanted.get(level, True) is True]
        pairs += [
            (user, level)
            for user in chosen
            for level in others
            if level not in ("microvm", "unconfined") or user == users[0]  # see test_microvm.py
        ]
    return pairs
