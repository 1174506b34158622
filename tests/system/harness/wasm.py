"""WebAssembly modules, built from C, and the runtime for them."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from harness.programs import fetched, need, run


@functools.cache
def open_folder():
    """One that every user can read, for as long as the tests run."""
    folder = Path(tempfile.mkdtemp(prefix="warden-test-"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder)
    return folder


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


@functools.cache
def wasmer():
    for part in "bin", "lib":
        source = fetched("conda/fetch.sh", "wasmer").with_name(part)
        shutil.copytree(source, open_folder() / part, symlinks=True, copy_function=link_or_copy)
    return open_folder() / "bin/wasmer"


def pinned(file):
    return {"file": str(file), "sha256": hashlib.sha256(file.read_bytes()).hexdigest()}


@functools.cache
def module(source):
    """The `module` of a sandbox."""
    file = open_folder() / f"{source.stem}.wasm"
    clang = shutil.which("clang-14") or need("clang")
    run(
        clang, "--target=wasm32-wasi", "--sysroot=/usr", "-O1", "-s", "-o", file, source, check=True
    )
    file.chmod(0o644)
    return pinned(file)
