"""Running a function once, and with the parameters that were judged."""

import dataclasses
import hashlib
import inspect
import json
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ._errors import AlreadyDone, WardenError, checked
from ._result import Result

_VALUES_KEPT = 1024
_chosen_id: ContextVar[str | None] = ContextVar("warden request id", default=None)


@contextmanager
def using_id(request_id: str | None) -> Iterator[None]:
    """The guarded call in this block has this request id, so that repeating it is safe."""
    token = _chosen_id.set(request_id)
    try:
        yield
    finally:
        _chosen_id.reset(token)


def _as_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "model_dump"):  # pydantic's
        return value.model_dump(mode="json")
    return list(value) if isinstance(value, set | frozenset) else str(value)


def encode_output(value: object) -> bytes:
    text = json.dumps({"output": value}, default=_as_json, ensure_ascii=False, allow_nan=False)
    return text.encode(errors="replace")


class Ledger:
    """The ids that have been acted on, and what the latest of them returned."""

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self._folder = Path(folder) if folder else None
        self._lock = threading.Lock()
        self._claimed: set[str] = set()
        self._values: OrderedDict[str, Any] = OrderedDict()

    def claim(self, request_id: str) -> bool:
        """True for one caller. It is noted before the work, so a crash never leads to two runs."""
        if self._folder:
            return _claim_file(self._folder, hashlib.sha256(request_id.encode()).hexdigest())
        with self._lock:
            is_new = request_id not in self._claimed
            self._claimed.add(request_id)
            return is_new

    def keep(self, request_id: str, value: Any) -> None:
        with self._lock:
            self._values[request_id] = value
            if len(self._values) > _VALUES_KEPT:
                self._values.popitem(last=False)

    def recall(self, request_id: str) -> Any:
        with self._lock:
            if request_id not in self._values:
                raise AlreadyDone(f"the request {request_id} has been acted on already")
            return self._values[request_id]


def _claim_file(folder: Path, name: str) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        (folder / name).touch(exist_ok=False)
    except FileExistsError:
        return False
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
    return True


class Attempt:
    """One call of a guarded function. Every argument but `self` is judged, defaults too."""

    def __init__(
        self,
        ledger: Ledger,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self.request_id = _chosen_id.get()
        self.value: Any = None
        self._ledger = ledger
        self._bound = inspect.signature(function).bind(*args, **kwargs)
        self._bound.apply_defaults()
        self._names: list[str] = []
        self._rest: str | None = None  # the name of its **keywords
        for index, (name, declared) in enumerate(self._bound.signature.parameters.items()):
            if declared.kind is declared.VAR_KEYWORD:
                self._rest = name
            elif index or name not in ("self", "cls"):
                self._names.append(name)
        given = self._bound.arguments
        self.parameters = {name: given[name] for name in self._names}
        self.parameters |= given[self._rest] if self._rest else {}

    @contextmanager
    def allowed_by(self, result: Result) -> Iterator[inspect.BoundArguments | None]:
        """Gives the arguments to call it with, or None if `value` is that of an earlier call."""
        self._take_judged(checked(result))
        if self.request_id and not self._ledger.claim(self.request_id):
            self.value = self._ledger.recall(self.request_id)
            yield None
            return
        with using_id(None):  # the id is not that of guarded calls inside it
            yield self._bound
        if self.request_id:
            self._ledger.keep(self.request_id, self.value)

    def _take_judged(self, result: Result) -> None:
        if result.status != "allowed":
            raise WardenError("the tool has `run`, so warden ran it; the function was not called")
        if result.parameters is None:
            raise WardenError("the result does not say which parameters were judged")
        judged = dict(result.parameters)
        self._bound.arguments.update({name: judged.pop(name, None) for name in self._names})
        if self._rest:
            self._bound.arguments[self._rest] = judged
        elif judged:
            raise WardenError(f"the function does not take {min(judged)!r}, which was judged")
