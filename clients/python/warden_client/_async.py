"""The client for asyncio."""

import asyncio
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, ParamSpec, Self, TypeVar, Unpack

from ._client import Client, Options, Parameters, Request
from ._errors import WardenError, checked
from ._guard import Attempt
from ._result import Result
from ._transport import Transport

P = ParamSpec("P")
T = TypeVar("T")

_WITHDRAW_SECONDS = 10


async def _on_thread(work: Callable[[], T]) -> T:
    """Not in the loop's pool, which a few calls that wait for people would fill."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="warden call", daemon=True).start()
    return await asyncio.wrap_future(future)


class AsyncClient:
    """Client's methods, to be awaited. Cancelling a task withdraws its request."""

    def __init__(
        self,
        transport: Transport | None = None,
        *,
        session_id: str | None = None,
        ledger: str | os.PathLike[str] | None = None,
    ) -> None:
        self._client = Client(transport, session_id=session_id, ledger=ledger)

    async def call(
        self, tool: str, parameters: Parameters = None, **options: Unpack[Options]
    ) -> Result:
        return checked(await self.ask(tool, parameters, **options))

    async def ask(
        self, tool: str, parameters: Parameters = None, **options: Unpack[Options]
    ) -> Result:
        loop = asyncio.get_running_loop()
        if on_output := options.get("on_output"):
            options["on_output"] = lambda name, text: loop.call_soon_threadsafe(
                on_output, name, text
            )
        if on_pending := options.get("on_pending"):
            options["on_pending"] = lambda result: loop.call_soon_threadsafe(on_pending, result)
        return await self._send(self._client._request(tool, parameters, options))

    async def cancel(self, request_id: str, *, timeout: float | None = None) -> Result:
        return await _on_thread(lambda: self._client.cancel(request_id, timeout=timeout))

    async def read(self, request_id: str, part: str = "stdout") -> bytes:
        return await _on_thread(lambda: self._client.read(request_id, part))

    async def tools(self, format: str = "warden") -> list[dict[str, Any]]:
        return await _on_thread(lambda: self._client.tools(format))

    async def report(self, result: Result, output: object) -> None:
        if result.wants_output:
            await _on_thread(lambda: self._client.report(result, output))

    def guard(
        self, tool: str | None = None
    ) -> Callable[[Callable[P, Awaitable[T]]], Callable[P, Coroutine[Any, Any, T]]]:
        """Client.guard(), for a coroutine function."""

        def decorate(function: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
            @functools.wraps(function)
            async def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
                attempt = Attempt(self._client._ledger, function, args, kwargs)
                request = self._client._request_for(tool or function.__name__, attempt)
                result = await self._send(request)
                with attempt.allowed_by(result) as judged:
                    if judged:
                        attempt.value = await function(*judged.args, **judged.kwargs)
                await self.report(result, attempt.value)
                value: T = attempt.value
                return value

            return guarded

        return decorate

    async def close(self) -> None:
        await _on_thread(self._client.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send(self, request: Request) -> Result:
        try:
            return await _on_thread(lambda: request.send(self._client.transport))
        except asyncio.CancelledError:
            request.deadline.give_up()
            with suppress(WardenError):
                await self.cancel(request.id, timeout=_WITHDRAW_SECONDS)
            raise
