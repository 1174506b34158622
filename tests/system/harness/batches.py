"""Kafka's record batches, packed and sent by hand, as no client library would."""

import gzip
import json
import socket
import struct
import time

from harness.programs import PATIENCE

CODECS = {"gzip": 1, "snappy": 2}
SNAPPY_HEADER = b"\x82SNAPPY\0" + struct.pack(">ii", 1, 1)


def _unsigned(number):
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def _sized(data):
    return _unsigned(len(data) * 2) + data


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def records(*bodies):
    """Each is bytes or a dict."""
    texts = [json.dumps(body).encode() if isinstance(body, dict) else body for body in bodies]
    return b"".join(
        _sized(b"\0\0" + _unsigned(2 * i) + b"\1" + _sized(text) + b"\0")
        for i, text in enumerate(texts)
    )


def _snappy(data):
    """One chunk, of one literal."""
    chunk = _unsigned(len(data)) + b"\xfc" + struct.pack("<I", len(data) - 1) + data
    return SNAPPY_HEADER + struct.pack(">i", len(chunk)) + chunk


def in_two_streams(codec, data):
    """Brokers read the second as well, and librdkafka by itself does not."""
    pack = {"gzip": gzip.compress, "snappy": _snappy}[codec]
    return pack(data[: len(data) // 2]) + pack(data[len(data) // 2 :])


def send(s, topic, codec, count, packed):
    """To partition 0, by version 7 of Produce."""
    now, name = int(time.time() * 1000), s.topic(topic).encode()
    tail = struct.pack(">hiqqqhii", CODECS[codec], count - 1, now, now, -1, -1, -1, count) + packed
    batch = struct.pack(">qiibI", 0, len(tail) + 9, -1, 2, _crc32c(tail)) + tail
    request = struct.pack(">hhihhhiih", 0, 7, 1, -1, -1, -1, 30000, 1, len(name)) + name
    request += struct.pack(">iii", 1, 0, len(batch)) + batch
    with socket.create_connection(("127.0.0.1", s.kafka.port), PATIENCE) as broker:
        broker.sendall(struct.pack(">i", len(request)) + request)
        answer = broker.makefile("rb").read(24 + len(name))
    assert answer[-2:] == b"\0\0", f"the broker's error code is {answer[-2:].hex()}"
