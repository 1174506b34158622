"""Sources of a token with which `Kafka(..., token=...)` logs in by OAUTHBEARER."""

import base64
import json
import re
import subprocess
import urllib.request
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.client import HTTPException
from ssl import create_default_context
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urlsplit

from ._errors import Unauthorized, Unreachable

__all__ = ["TokenSource", "from_command", "from_provider"]

TokenSource = Callable[[], tuple[str, float]]
"""Returns a token, and for how many seconds it lasts."""

_PATIENCE_SECONDS = 10
_UNKNOWN_LIFE_SECONDS = 60


def from_provider(
    url: str,
    client_id: str,
    client_secret: str,
    *,
    scope: str | None = None,
    audience: str | None = None,
    ca_file: str | None = None,
) -> TokenSource:
    """By client credentials, at an OpenID provider's token endpoint. It obeys `https_proxy`."""
    parts = urlsplit(url)
    is_local = parts.hostname in ("127.0.0.1", "::1", "localhost")
    if parts.scheme != "https" and not (parts.scheme == "http" and is_local):
        raise ValueError("the token's URL has to use https, unless it is on this machine")
    fields = {"grant_type": "client_credentials", "scope": scope, "audience": audience}
    form = urlencode({name: value for name, value in fields.items() if value}).encode()
    login = base64.b64encode(f"{quote(client_id)}:{quote(client_secret)}".encode()).decode()
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({} if is_local else None),
        urllib.request.HTTPSHandler(context=create_default_context(cafile=ca_file)),
        _NoRedirects(),
    )

    def fetch() -> tuple[str, float]:
        request = urllib.request.Request(url, form, {"Authorization": f"Basic {login}"})
        try:
            with opener.open(request, timeout=_PATIENCE_SECONDS) as reply:
                return _read(reply.read().decode(errors="replace"), "the provider")
        except HTTPError as error:
            may_pass = error.code in (408, 429) or error.code >= 500
            kind = Unreachable if may_pass else Unauthorized
            raise kind(f"no token: the provider answered HTTP {error.code}") from error
        except (OSError, HTTPException) as error:
            raise Unreachable(f"no token from the provider: {error}") from error

    return fetch


def from_command(argv: Sequence[str]) -> TokenSource:
    """The command prints a token, or JSON with `access_token` and `expires_in`."""
    if isinstance(argv, str):
        raise ValueError("no shell reads the command; pass it as [PROGRAM, ARGUMENT, ...]")

    def fetch() -> tuple[str, float]:
        try:
            done = subprocess.run(
                argv,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Unreachable(f"no token: {argv[0]} took over {_PATIENCE_SECONDS} s") from None
        if done.returncode:
            said = done.stderr.strip().rpartition("\n")[2]
            raise Unauthorized(f"no token: {argv[0]} ended with code {done.returncode}: {said}")
        return _read(done.stdout, argv[0])

    return fetch


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """They would be sent the client's secret."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


def _read(answer: str, source: str) -> tuple[str, float]:
    answer = answer.strip()
    with suppress(ValueError, KeyError, TypeError):
        fields = json.loads(answer) if answer.startswith("{") else {"access_token": answer}
        seconds = float(fields.get("expires_in", _UNKNOWN_LIFE_SECONDS))
        if re.fullmatch(r"[\w.~+/=-]+", fields["access_token"], re.ASCII) and seconds > 0:
            return fields["access_token"], seconds
    raise Unauthorized(f"{source} gave neither a token nor JSON with an access_token")
