"""The client for threads."""

import base64
import functools
import inspect
import logging
import os
import re
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, Self, TypedDict, TypeVar, Unpack

from ._errors import StillPending, WardenError, checked
from ._follow import Follower
from ._guard import Attempt, Ledger, encode_output
from ._http import Http
from ._result import Result
from ._transport import Deadline, Transport, encode

P = ParamSpec("P")
T = TypeVar("T")
Parameters = Mapping[str, Any] | str | None

_MAX_BYTES = 256 * 1024
_log = logging.getLogger("warden_client")


class Options(TypedDict, total=False):
    """The keywords of a call."""

    request_id: str  # random by default. The same id and action never run twice
    session_id: str
    justification: str
    source_log_line: str
    traceparent: str  # of W3C Trace Context
    timeout: float | None  # seconds; by default, for as long as the warden lets it wait
    on_pending: Callable[[Result], object]  # called once, if the request waits for people
    on_output: Callable[[str, str], object]  # called with "stdout" or "stderr", and new text


def new_id() -> str:
    """Begins with the time, since ids that sort as they are made cost the database less."""
    return f"{time.time_ns() // 1_000_000:011x}{secrets.token_hex(10)}"


def check_id(request_id: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.:-]{1,128}", request_id):
        raise ValueError("a request_id is 1 to 128 characters of A-Z a-z 0-9 _ . : -")
    return request_id


class Request:
    """One call. Its message is fixed when it is made, so every resend asks for the same."""

    def __init__(self, tool: str, parameters: Parameters, options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword {min(unknown)!r}; pass parameters as a dict")
        self.id = check_id(options["request_id"]) if "request_id" in options else new_id()
        self.deadline = Deadline(options.get("timeout"))
        self._follower = None
        if on_output := options.get("on_output"):
            self._follower, self.deadline.look_every = Follower(on_output), 1
        self._options = options
        self._message: dict[str, Any] = {
            "tool_name": tool,
            "parameters": parameters if isinstance(parameters, str) else dict(parameters or {}),
            **{k: v for k, v in options.items() if k not in ("timeout", "on_pending", "on_output")},
        }

    def send(self, transport: Transport) -> Result:
        result = self._send(transport)
        # A signed request that lay in Kafka for too long has used up its id, and did not run.
        if result.status == "invalid" and result.retryable and "request_id" not in self._options:
            self.id = new_id()
            result = self._send(transport)
        return result

    def _send(self, transport: Transport) -> Result:
        message = self._message | {"request_id": self.id}
        if len(encode(message)) > _MAX_BYTES:
            return Result(self.id, "invalid", "The request is over 256 KiB; send less at a time.")
        return final_result(
            transport, message, self.deadline, self._options.get("on_pending"), self._follower
        )


def final_result(
    transport: Transport,
    message: Mapping[str, Any],
    deadline: Deadline,
    on_pending: Callable[[Result], object] | None = None,
    follower: Follower | None = None,
) -> Result:
    for result in transport.results(message, deadline):
        if follower:
            follower.take(result)
        if result.final:
            return result
        if on_pending and not result.stage:
            on_pending(result)
            on_pending = None
    request_id = message["request_id"]
    raise StillPending(f"the request {request_id} has no final result yet", request_id)


class Client:
    """Threads may share one. The default transport is Http().

    `ledger` is a folder in which guards note the ids that they have acted on, so that those count
    in other processes and after a restart.
    """

    def __init__(
        self,
        transport: Transport | None = None,
        *,
        session_id: str | None = None,
        ledger: str | os.PathLike[str] | None = None,
    ) -> None:
        self.transport = transport or Http()
        self.session_id = session_id
        self._ledger = Ledger(ledger)

    def call(self, tool: str, parameters: Parameters = None, **options: Unpack[Options]) -> Result:
        """The result, if it is `succeeded` or `allowed`. Any other raises a ResultError."""
        return checked(self.ask(tool, parameters, **options))

    def ask(self, tool: str, parameters: Parameters = None, **options: Unpack[Options]) -> Result:
        """The final result, whatever its status. `parameters` may be a model's JSON text."""
        return self._request(tool, parameters, options).send(self.transport)

    def cancel(self, request_id: str, *, timeout: float | None = None) -> Result:
        """Withdraws the request. Its result is `cancelled` unless it had started."""
        message = {"request_id": check_id(request_id), "cancel": True}
        return final_result(self.transport, message, Deadline(timeout))

    def read(self, request_id: str, part: str = "stdout") -> bytes:
        """All that is kept of a part that Result.kept names. It has no label."""
        whole, offset = bytearray(), 0
        while True:
            piece = self.transport.piece(check_id(request_id), part, offset)
            whole += (
                piece["text"].encode() if "text" in piece else base64.b64decode(piece["base64"])
            )
            if not (offset := piece.get("next_offset", 0)):
                return bytes(whole)

    def tools(self, format: str = "warden") -> list[dict[str, Any]]:
        """In the shape of "warden", "anthropic", "openai", "openai-responses" or "mcp"."""
        return self.transport.tools(format, self.session_id)

    def report(self, result: Result, output: object) -> None:
        """Tells the warden what an allowed call gave, if the rules have a use for that.

        Guards do this themselves. A failure is only logged, since the work is done: the output then
        vouches for nothing.
        """
        if not result.wants_output:
            return
        try:
            if not isinstance(self.transport, Http):
                raise WardenError("only HTTP carries reports")
            body = encode_output(output)
            if len(body) > _MAX_BYTES:
                raise WardenError("it is over 256 KiB")
            self.transport.report(result.request_id, body)
        except (WardenError, ValueError, TypeError, RecursionError) as error:
            _log.warning("the output of request %s is not reported: %s", result.request_id, error)

    def guard(self, tool: str | None = None) -> Callable[[Callable[P, T]], Callable[P, T]]:
        """Lets a function run only when the tool, which has no `run`, is allowed.

        Its arguments are the request's parameters, and it is called with those that were judged.
        The tool has the function's name by default. See using_id() for retries.
        """

        def decorate(function: Callable[P, T]) -> Callable[P, T]:
            if inspect.iscoroutinefunction(function):
                raise TypeError("guard a coroutine function with an AsyncClient")

            @functools.wraps(function)
            def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
                attempt = Attempt(self._ledger, function, args, kwargs)
                request = self._request_for(tool or function.__name__, attempt)
                result = request.send(self.transport)
                with attempt.allowed_by(result) as judged:
                    if judged:
                        attempt.value = function(*judged.args, **judged.kwargs)
                self.report(result, attempt.value)
                value: T = attempt.value
                return value

            return guarded

        return decorate

    def close(self) -> None:
        self.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(self, tool: str, parameters: Parameters, options: Options) -> Request:
        if self.session_id:
            options = {"session_id": self.session_id, **options}
        return Request(tool, parameters, options)

    def _request_for(self, tool: str, attempt: Attempt) -> Request:
        options: Options = {"request_id": attempt.request_id} if attempt.request_id else {}
        return self._request(tool, attempt.parameters, options)
