"""What a way to the warden has to do."""

import json
import math
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from ._result import Result


class Deadline:
    """When a caller stops waiting. Another thread may bring that forward to now."""

    def __init__(self, seconds: float | None) -> None:
        self.look_every = 20  # seconds, at a request that is not final
        self._end = math.inf if seconds is None else time.monotonic() + seconds
        self._given_up = threading.Event()

    def left(self, at_most: float) -> float:
        if self._given_up.is_set():
            return 0
        return max(0, min(at_most, self._end - time.monotonic()))

    def sleep(self, seconds: float) -> None:
        self._given_up.wait(self.left(seconds))

    def give_up(self) -> None:
        self._given_up.set()


class Transport(Protocol):
    """Threads share one."""

    def results(self, message: Mapping[str, Any], deadline: Deadline) -> Iterator[Result]:
        """Sends the message, which has a request_id, as often as it takes. Yields its answers up to
        the final one, or until the deadline."""

    def tools(self, format: str, session_id: str | None) -> list[dict[str, Any]]: ...

    def piece(self, request_id: str, part: str, offset: int) -> Mapping[str, Any]:
        """As GET /v1/requests/ID/output gives it."""

    def close(self) -> None: ...


def trace_headers(message: Mapping[str, Any]) -> dict[str, str]:
    return {"traceparent": message["traceparent"]} if message.get("traceparent") else {}


def encode(message: Mapping[str, Any]) -> bytes:
    text = json.dumps(message, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")  # the warden names a lone surrogate
