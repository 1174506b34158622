"""Requests and results over Kafka. Needs the extra: pip install 'warden-client[kafka]'."""

import base64
import hashlib
import json
import logging
import os
import stat
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ._errors import Unauthorized, Unreachable, WardenError
from ._result import Result
from ._transport import Deadline, encode, trace_headers
from .tokens import TokenSource

__all__ = ["Kafka"]

_log = logging.getLogger("warden_client")
_STRAYS_KEPT = 256
_SEND_SECONDS = 0.02
_STEP_SECONDS = 0.25
_LOOK_UP_SECONDS = 2

T = TypeVar("T")


class Kafka:
    """Writes as `agent`, and reads that agent's results from the moment that it is made.

    With `key_file`, from `warden keygen`, it signs and writes to the shared topic. Without, it
    writes to the agent's own. `properties` are librdkafka's, for TLS and SASL. `brokers` defaults
    to WARDEN_KAFKA; for those brokers, the file that WARDEN_KAFKA_CONFIG names has further
    properties. `patience` is for how many seconds the brokers may be away. With `token`, from
    `warden_client.tokens`, it logs in by OAUTHBEARER over TLS, and sends `token_extensions` along.
    """

    def __init__(
        self,
        agent: str,
        brokers: str | None = None,
        *,
        key_file: str | os.PathLike[str] | None = None,
        topic_prefix: str = "warden",
        properties: Mapping[str, Any] | None = None,
        patience: float = 120,
        token: TokenSource | None = None,
        token_extensions: Mapping[str, str] | None = None,
    ) -> None:
        brokers = brokers or os.environ.get("WARDEN_KAFKA")
        if not brokers:
            raise ValueError("pass the brokers or set WARDEN_KAFKA, as in host:9092")
        self._agent = agent
        self._key = _load_key(Path(key_file)) if key_file else None
        self._topic = f"{topic_prefix}.requests" + ("" if self._key else f".{agent}")
        self._lock = threading.Lock()
        self._inboxes: dict[str, list[SimpleQueue[Result]]] = {}
        self._strays: OrderedDict[str, Result] = OrderedDict()  # those under a derived id
        self._closed = False

        # A caller waits for each request, so none is held back to fill a batch or a packet.
        at_once = {"socket.nagle.disable": True}
        login = _token_login(token, token_extensions or {}) if token else {}
        own = {**_login_for(brokers), **login, "bootstrap.servers": brokers, **(properties or {})}
        shared = at_once | own
        lingers = shared.keys() & {"linger.ms", "queue.buffering.max.ms"}
        self._producer = Producer(
            ({} if lingers else {"linger.ms": 0})
            | shared
            | {"enable.idempotence": True, "message.timeout.ms": int(patience * 1000)}
        )
        self._refusal: KafkaError | None = None
        self._consumer = Consumer(
            {"error_cb": self._note_refusal}
            | shared
            | {
                "group.id": f"{topic_prefix}.agents.{agent}.python",  # never joined
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
            }
        )
        try:
            self._consumer.assign(self._ends(f"{topic_prefix}.results.{agent}", patience))
        except KafkaException as error:
            self._consumer.close()
            raise _translated(error.args[0], f"reading the results of {agent}") from error
        self._threads = [
            threading.Thread(target=self._read, name="warden results", daemon=True),
            threading.Thread(target=self._serve_reports, name="warden reports", daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def results(self, message: Mapping[str, Any], deadline: Deadline) -> Iterator[Result]:
        """Kafka keeps the request while wardens are away, so it is sent only once."""
        inbox: SimpleQueue[Result] = SimpleQueue()
        with (
            self._listening(message["request_id"], inbox),
            self._listening(self._send(message, deadline), inbox),
        ):
            while result := self._next(inbox, deadline):
                yield result
                if result.final:
                    return

    def tools(self, format: str, session_id: str | None) -> list[dict[str, Any]]:
        raise WardenError("tools are listed over HTTP alone")

    def piece(self, request_id: str, part: str, offset: int) -> Mapping[str, Any]:
        raise WardenError("output that was kept is read over HTTP alone")

    def close(self) -> None:
        self._closed = True
        for thread in self._threads:
            thread.join()

    def _note_refusal(self, error: KafkaError) -> None:
        if error.code() == KafkaError._AUTHENTICATION:
            self._refusal = error

    def _look_up(self, topic: str, deadline: Deadline) -> Any:
        """A refused login comes as an event, while the call only times out."""
        while True:
            self._consumer.poll(0)
            if self._refusal:
                raise KafkaException(self._refusal)
            try:
                return self._consumer.list_topics(topic, _LOOK_UP_SECONDS).topics[topic]
            except KafkaException as error:
                is_late = error.args[0].code() in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT)
                if not (is_late and deadline.left(1)):
                    raise

    def _ends(self, topic: str, timeout: float) -> list[TopicPartition]:
        """As numbers: "the end" would be looked up only later, perhaps after a result had come."""
        found = self._look_up(topic, Deadline(timeout))
        if found.error:
            raise KafkaException(found.error)
        ends = [TopicPartition(topic, number) for number in found.partitions]
        for end in ends:
            end.offset = self._consumer.get_watermark_offsets(end, timeout)[1]
        return ends

    @contextmanager
    def _listening(self, request_id: str, inbox: SimpleQueue[Result]) -> Iterator[None]:
        with self._lock:
            self._inboxes.setdefault(request_id, []).append(inbox)
            if stray := self._strays.pop(request_id, None):
                inbox.put(stray)
        try:
            yield
        finally:
            with self._lock:
                if others := [each for each in self._inboxes.pop(request_id) if each is not inbox]:
                    self._inboxes[request_id] = others

    def _next(self, queue: SimpleQueue[T], deadline: Deadline) -> T | None:
        while deadline.left(1):
            if self._closed:
                raise WardenError("the client has been closed")
            with suppress(Empty):
                return queue.get(timeout=deadline.left(_STEP_SECONDS))
        return None

    def _serve_reports(self) -> None:
        while not self._closed:
            self._producer.poll(_STEP_SECONDS)

    def _read(self) -> None:
        try:
            while not self._closed:
                if (record := self._consumer.poll(_STEP_SECONDS)) is not None:
                    self._take(record)
        finally:
            self._closed = True
            self._consumer.close()

    def _take(self, record: Message) -> None:
        try:
            if record.error():
                raise ValueError(record.error())
            result = Result.from_message(json.loads(record.value() or b""))
            is_derived = result.request_id.startswith("k-")
        except (ValueError, TypeError, AttributeError) as error:
            _log.warning("reading results: %s", error)
            return
        with self._lock:
            inboxes = self._inboxes.get(result.request_id, ())
            for inbox in inboxes:
                inbox.put(result)
            if is_derived and not inboxes:  # it has overtaken the report that tells its id
                self._strays[result.request_id] = result
                if len(self._strays) > _STRAYS_KEPT:
                    self._strays.popitem(last=False)

    def _sign(self, body: bytes) -> dict[str, str | bytes | None]:
        if not self._key:
            return {}
        signature = self._key.sign(f"warden-request-v1\n{self._agent}\n".encode() + body)
        return {"warden-agent": self._agent, "warden-signature": base64.b64encode(signature)}

    def _send(self, message: Mapping[str, Any], deadline: Deadline) -> str:
        """Returns the id under which the warden answers if it cannot use the message's own."""
        now = datetime.now(UTC)
        body = encode({**message, "issued_at": now.isoformat(timespec="milliseconds")})
        reports: SimpleQueue[tuple[KafkaError | None, Message]] = SimpleQueue()
        self._producer.produce(
            self._topic,
            body,
            key=message["request_id"],  # so that a cancellation follows its request
            headers={**self._sign(body), **trace_headers(message)},
            on_delivery=lambda error, record: reports.put((error, record)),
        )
        # Even a caller that does not wait gives the request a moment to be written.
        report = self._next(reports, Deadline(_SEND_SECONDS)) or self._next(reports, deadline)
        if not report:
            raise Unreachable("Kafka has not acknowledged the request", message["request_id"])
        error, record = report
        if error:
            raise _translated(error, f"writing to {self._topic}", message["request_id"])
        offset = record.offset()
        if offset is None or offset < 0:  # inferred from a later batch
            raise Unreachable("Kafka has not acknowledged the request", message["request_id"])
        place = f"{self._topic}\n{record.partition()}\n{offset}\n{record.timestamp()[1]}\n"
        return "k-" + hashlib.sha256(place.encode() + body).hexdigest()[:32]


def _login_for(brokers: str) -> dict[str, str]:
    """Other brokers than the environment's must not be shown its login."""
    path = os.environ.get("WARDEN_KAFKA_CONFIG")
    if not path or brokers != os.environ.get("WARDEN_KAFKA"):
        return {}
    login = {}
    for number, line in enumerate(Path(path).read_text("utf-8-sig").splitlines(), 1):
        name, equals, value = (part.strip() for part in line.partition("="))
        if name.startswith("#") or not (name or equals):
            continue
        if not equals:
            raise ValueError(f"{path}:{number}: expected NAME=VALUE")
        login[name] = value
    return login


def _token_login(source: TokenSource, extensions: Mapping[str, str]) -> dict[str, Any]:
    """The first token is fetched here, so that a failure reaches the caller."""
    lock = threading.Lock()
    token, ends_at, ask_again_at = "", 0.0, 0.0

    def current(_config: str | None) -> tuple[str, float, str, dict[str, str]]:
        nonlocal token, ends_at, ask_again_at
        with lock:
            if (now := time.time()) >= ask_again_at:
                token, seconds = source()
                ends_at, ask_again_at = now + seconds, now + seconds / 2
            return token, ends_at, "agent", dict(extensions)

    current(None)
    return {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER", "oauth_cb": current}


def _translated(error: KafkaError, doing: str, request_id: str | None = None) -> WardenError:
    if "AUTH" in error.name():
        return Unauthorized(f"{doing}: {error.str()}")
    return Unreachable(f"{doing}: {error.str()}", request_id)


def _load_key(path: Path) -> Ed25519PrivateKey:
    if path.stat().st_mode & stat.S_IROTH:
        raise ValueError(f"every user can read {path}; chmod 600 it")
    kind, _, seed = path.read_text().strip().partition(":")
    if kind != "ed25519-secret":
        raise ValueError(f"{path} is no key from `warden keygen`")
    return Ed25519PrivateKey.from_private_bytes(base64.b64decode(seed, validate=True))
