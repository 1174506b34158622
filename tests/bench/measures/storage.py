"""What a decided request leaves in Postgres, with its audit events and indexes, and in Kafka."""

from rows import Row

SIZES = """SELECT pg_database_size(current_database()) AS tables,
    (pg_current_wal_insert_lsn() - '0/0')::bigint AS wal"""


def sizes(stack):
    stack.sql("VACUUM")
    logs = (stack.kafka.folder / "kafka/data").glob(f"{stack.prefix}.*/*.log")
    return stack.sql(SIZES)[0] | {"kafka": sum(path.stat().st_size for path in logs)}


def measure(lab):
    warden, count = lab.warden(), lab.size(50_000)
    warden.drain(count // 10)
    before = sizes(warden.stack)
    warden.drain(count)
    each = {name: (size - before[name]) / count for name, size in sizes(warden.stack).items()}
    lab.notes["bytes"] = each
    sent = lab.calls.stat().st_size / len(lab.statuses)
    yield Row("Stored in Postgres for a request", "bytes", [each["tables"]], "the call", [sent])
    yield Row("Written to its log (WAL)", "bytes", [each["wal"]])
    yield Row("Stored in Kafka for a request", "bytes", [each["kafka"]])
