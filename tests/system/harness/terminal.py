"""`warden exec` as a process, and on a terminal."""

import json
import os
import pty
import select
import subprocess

from harness.programs import BIN, PATIENCE, environment


def start(argv, asked, prefix=(), **options):
    path = argv[2].with_name("requests.jsonl")
    path.write_text("".join(json.dumps(each) + "\n" for each in asked))
    argv = [*prefix, BIN / "warden", *argv, path]
    return subprocess.Popen(argv, env=environment(), stdout=subprocess.PIPE, text=True, **options)


def read_question(near):
    shown = b""
    while not shown.endswith(b"[y/N] "):
        assert select.select([near], [], [], PATIENCE)[0], f"no question came: {shown}"
        shown += os.read(near, 65536)
    return shown


def on_terminal(argv, asked, answer, typed_ahead=b"", before=()):
    """Returns the result and what the terminal showed. With no answer, waits for no question."""
    near, far = pty.openpty()
    try:
        os.write(near, typed_ahead)
        if typed_ahead:
            os.read(near, 100)  # its echo, so it has arrived
        process = start(argv, [*before, asked], ["setsid", "--ctty"], stdin=far)
        shown = read_question(near) if answer else b""
        os.write(near, answer)
        results = process.communicate(timeout=PATIENCE)[0].split("\n", len(before))
        return json.loads(results[-1]), shown.decode()
    finally:
        os.close(near)
        os.close(far)
