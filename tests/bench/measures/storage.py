"""What a decided request leaves in Postgres, with its audit events and indexes, and in Kafka."""

import base64
import os

import calls
from rows import Row

SIZES = """SELECT pg_database_size(current_database()) AS tables,
    (pg_current_wal_insert_lsn() - '0/0')::bigint AS wal"""


def sizes(stack):
    stack.sql("VACUUM")
    logs = (stack.kafka.folder / "kafka/data").glob(f"{stack.prefix}.*/*.log")
    return stack.sql(SIZES)[0] | {"kafka": sum(path.stat().st_size for path in logs)}


def stored_for_each(warden, count):
    warden.drain(max(count // 10, 1))
    before = sizes(warden.stack)
    warden.drain(count)
    return {name: (size - before[name]) / count for name, size in sizes(warden.stack).items()}


def measure(lab):
    each = stored_for_each(lab.warden(), lab.size(50_000))
    lab.notes["bytes"] = each
    yield Row("Stored in Postgres for a recorded call", "bytes", [each["tables"]], at_most=700)
    yield Row("Written to its log (WAL)", "bytes", [each["wal"]])
    yield Row("Stored in Kafka for a recorded call", "bytes", [each["kafka"]])

    noise = [base64.b64encode(os.urandom(180_000)).decode() for _ in range(10)]
    some = lab.write_calls([calls.call("think", {"thought": text}) for text in noise])
    large = stored_for_each(lab.warden(some=some, statuses="a"), lab.size(400))
    row = "Stored in Postgres for a large request of random text", "bytes", [large["tables"]]
    yield Row(*row, "the request", [some.stat().st_size / len(noise)], at_most=1.3)
