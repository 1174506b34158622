"""What system tests share. fixtures.py lists the fixtures, and stack.py what a stack can do."""

from harness.programs import BIN, ROOT, Process, free_port, json_lines, need, run, wait_for
from harness.stack import Stack

__all__ = ["BIN", "ROOT", "Process", "Stack", "free_port", "json_lines", "need", "run", "wait_for"]
