"""What the client raises."""

from ._result import Result


class WardenError(Exception):
    """The base of all the others."""


class Unauthorized(WardenError):
    """The warden does not take the token, or the broker the credentials."""


class _Open(WardenError):
    def __init__(self, message: str, request_id: str | None = None) -> None:
        super().__init__(message)
        self.request_id = request_id


class Unreachable(_Open):
    """It may have been recorded. To find out, make the same call with this `request_id`."""


class StillPending(_Open):
    """The time is up, but the request is not withdrawn. Cancel its `request_id`, or call again."""


class AlreadyDone(WardenError):
    """A guarded function was called under this request id before, and its value is not at hand."""


class ResultError(WardenError):
    """A final result that is neither `succeeded` nor `allowed`. Its text is fit for a model."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result
        self.reason = result.reason


class Invalid(ResultError):
    """An unknown tool or wrong parameters. The reason says what would be right."""


class Denied(ResultError):
    """A rule, a limit or the lack of a rule said no."""


class Rejected(ResultError):
    """A person said no."""


class Expired(ResultError):
    """Nobody approved it, or no executor took it, in time."""


class Cancelled(ResultError):
    """It was withdrawn before it ran."""


class Failed(ResultError):
    """It ran and failed, or could not be started."""


class Unknown(ResultError):
    """Its executor was lost, so it may have run."""


_BY_STATUS = {kind.__name__.lower(): kind for kind in ResultError.__subclasses__()}


def checked(result: Result) -> Result:
    if not result.ok:
        raise _BY_STATUS.get(result.status, ResultError)(result)
    return result
