"""The warden's HTTP API. No proxy is used and no redirect followed: the token goes nowhere else."""

import http.client
import json
import logging
import math
import os
import random
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any
from urllib.parse import urlencode, urlsplit

from ._errors import Unauthorized, Unreachable, WardenError
from ._result import Result
from ._transport import Deadline, encode, trace_headers

_log = logging.getLogger("warden_client")
_REPLY_SECONDS = 15  # on top of the wait
_PASSING = (408, 429, 500, 502, 503, 504)


class Http:
    """The defaults are WARDEN_URL, WARDEN_AGENT_TOKEN and WARDEN_TLS_CA. A cell needs no token.

    `patience` is for how many seconds on end the warden may be away before a call gives up.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca_file: str | None = None,
        patience: float = 120,
    ) -> None:
        self._url = urlsplit(url or os.environ.get("WARDEN_URL", ""))
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError("pass the warden's address or set WARDEN_URL, as in https://host:8480")
        token = (token or os.environ.get("WARDEN_AGENT_TOKEN", "")).strip()
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._tls: ssl.SSLContext | None = None
        if self._url.scheme == "https":
            self._tls = ssl.create_default_context(cafile=ca_file or os.getenv("WARDEN_TLS_CA"))
        self._patience = patience

    def results(self, message: Mapping[str, Any], deadline: Deadline) -> Iterator[Result]:
        request_id = message["request_id"]
        path = "/v1/requests"
        body: bytes | None = encode(message)
        wait = math.ceil(deadline.left(1))  # short, so that a wait for people is soon told of
        while True:
            try:
                answer = self._send(
                    f"{path}?wait={wait}", body, wait, deadline, trace_headers(message)
                )
            except Unreachable as error:
                error.request_id = request_id
                raise
            result = Result.from_message(answer)
            yield result
            wait = math.ceil(deadline.left(deadline.look_every))
            if result.final or not wait:
                return
            path, body = f"/v1/requests/{request_id}", None

    def tools(self, format: str, session_id: str | None) -> list[dict[str, Any]]:
        query = {"format": format} | ({"session": session_id} if session_id else {})
        return list(self._send(f"/v1/tools?{urlencode(query)}", None, 0, Deadline(None))["tools"])

    def piece(self, request_id: str, part: str, offset: int) -> Mapping[str, Any]:
        path = f"/v1/requests/{request_id}/output?" + urlencode({"part": part, "offset": offset})
        return dict(self._send(path, None, 0, Deadline(None)))

    def report(self, request_id: str, body: bytes) -> None:
        self._send(f"/v1/requests/{request_id}/report", body, 0, Deadline(_REPLY_SECONDS))

    def close(self) -> None:
        """Each exchange has a connection of its own, so none is open."""

    def _send(
        self,
        path: str,
        body: bytes | None,
        wait: int,
        deadline: Deadline,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """All of our messages are safe to repeat, since each has an id."""
        outage, pause = None, 0.1
        while True:
            try:
                return self._send_once(
                    path, body, wait, deadline, {**self._headers, **(headers or {})}
                )
            except ssl.SSLCertVerificationError as error:
                raise Unreachable(f"the warden's certificate is not trusted: {error}") from error
            except (OSError, http.client.HTTPException) as error:
                trouble = f"no answer from the warden at {self._url.geturl()}: {error}"
                if outage is None:
                    outage = Deadline(self._patience)
                    _log.warning("%s", trouble)
                deadline.sleep(outage.left(pause * random.uniform(0.5, 1)))
                if not (outage.left(1) and deadline.left(1)):
                    raise Unreachable(trouble) from error
            pause = min(2 * pause, 2)

    def _connect(self, timeout: float) -> http.client.HTTPConnection:
        if self._tls:
            return http.client.HTTPSConnection(self._url.netloc, timeout=timeout, context=self._tls)
        return http.client.HTTPConnection(self._url.netloc, timeout=timeout)

    def _send_once(
        self,
        path: str,
        body: bytes | None,
        wait: int,
        deadline: Deadline,
        headers: Mapping[str, str],
    ) -> Any:
        with closing(self._connect(wait + _REPLY_SECONDS)) as connection:
            target = self._url.path.rstrip("/") + path
            connection.request("POST" if body else "GET", target, body, headers)
            reply = connection.getresponse()
            text = reply.read()
        if retry_after := reply.headers.get("Retry-After", ""):
            deadline.sleep(int(retry_after) if retry_after.isdecimal() else 1)
        if reply.status in _PASSING:
            raise http.client.HTTPException(f"{reply.status} {reply.reason}")
        try:
            answer = json.loads(text)
        except ValueError:
            answer = None
        if not (isinstance(answer, dict) and answer.keys() & {"request_id", "tools", "error"}):
            raise WardenError(f"{self._url.geturl()} answered {reply.status}, and not as a warden")
        if reply.status not in (200, 202):
            raise (Unauthorized if reply.status in (401, 403) else WardenError)(answer.get("error"))
        return answer
