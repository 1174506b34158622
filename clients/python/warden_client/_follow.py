"""A job's output as it comes, put together from the results that overlap."""

from collections.abc import Callable

from ._result import Result


class Follower:
    def __init__(self, on_output: Callable[[str, str], object]) -> None:
        self._on_output = on_output
        self._passed = {"stdout": 0, "stderr": 0}  # bytes

    def take(self, result: Result) -> None:
        output = result.output if result.final else result.printed
        for stream in self._passed:
            text, cut = output.get(stream, ""), output.get("cut", {}).get(stream, 0)
            head = ""
            if result.final and cut:
                head, _, text = text.partition(_note(cut))
                self._pass_on(stream, 0, head)
            self._pass_on(stream, len(head.encode()) + cut, text)

    def _pass_on(self, stream: str, start: int, text: str) -> None:
        missed = start - self._passed[stream]
        new = text.encode()[max(-missed, 0) :]
        if new:
            self._passed[stream] += max(missed, 0) + len(new)
            self._on_output(
                stream, (_note(missed) if missed > 0 else "") + new.decode(errors="ignore")
            )


def _note(count: int) -> str:
    return f"\n[... {count} bytes cut ...]\n"
