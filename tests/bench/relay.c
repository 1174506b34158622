/* usage: relay BROKERS FROM TO POSTGRES
 *
 * The floor under any guard that keeps a record: Kafka, one binary COPY for each batch into a table
 * with a primary key, Kafka. It judges nothing. While Postgres stores one batch, the one before is
 * answered. FROM has one partition.
 */
#include "common/buf.h"
#include "tests/bench/kit.h"

#include <arpa/inet.h>
#include <libpq-fe.h>

enum { BATCH = 2000, POLL_MS = 100 };

struct batch {
    rd_kafka_message_t *requests[BATCH];
    struct str ids[BATCH];
    size_t count;
};

static void expect(PGconn *db, PGresult *result, ExecStatusType status)
{
    if (PQresultStatus(result) != status)
        errx(EXIT_FAILURE, "Postgres: %s", PQerrorMessage(db));
    PQclear(result);
}

static void gather(rd_kafka_queue_t *queue, int wait_ms, struct batch *batch)
{
    batch->count = 0;
    if (rd_kafka_consume_batch_queue(queue, wait_ms, batch->requests, 1) < 1)
        return;
    const ssize_t more = rd_kafka_consume_batch_queue(queue, 0, batch->requests + 1, BATCH - 1);
    batch->count = 1 + (more > 0 ? (size_t)more : 0);
}

static void put_field(struct buf *rows, struct str bytes)
{
    const uint32_t length = htonl((uint32_t)bytes.len);
    buf_add(rows, (struct str){(const char *)&length, sizeof length});
    buf_add(rows, bytes);
}

static void begin_storing(PGconn *db, struct buf *rows, struct batch *batch)
{
    REQUIRE(PQsendQueryPrepared(db, "store", 0, NULL, NULL, NULL, 0));
    buf_clear(rows);
    buf_add(rows, STR("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"));
    for (size_t i = 0; i < batch->count; i++) {
        const rd_kafka_message_t *request = batch->requests[i];
        if (request->err)
            errx(EXIT_FAILURE, "Kafka: %s", rd_kafka_message_errstr(request));
        const struct str body = {request->payload, request->len};
        batch->ids[i] = kit_member(body, STR("\"request_id\":\""));
        buf_add(rows, STR("\0\2"));
        put_field(rows, batch->ids[i]);
        put_field(rows, body);
    }
    buf_add(rows, STR("\377\377"));
    struct str bytes = {0};
    struct error err = {0};
    kit_check(buf_finish(rows, &bytes, &err), &err);
    expect(db, PQgetResult(db), PGRES_COPY_IN);
    REQUIRE(PQputCopyData(db, bytes.ptr, (int)bytes.len) == 1 && PQputCopyEnd(db, NULL) == 1);
}

static void await_commit(PGconn *db)
{
    expect(db, PQgetResult(db), PGRES_COMMAND_OK);
    REQUIRE(!PQgetResult(db));
}

/* The last answer of a batch carries its request, whose offset may then be stored. */
static void on_report(rd_kafka_t *producer, const rd_kafka_message_t *report, void *unused)
{
    (void)producer, (void)unused;
    if (report->err)
        errx(EXIT_FAILURE, "Kafka: %s", rd_kafka_err2str(report->err));
    rd_kafka_message_t *request = report->_private;
    if (request) {
        rd_kafka_offset_store(request->rkt, request->partition, request->offset);
        rd_kafka_message_destroy(request);
    }
}

static void answer(rd_kafka_topic_t *topic, struct buf *text, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct str id = batch->ids[i];
        buf_clear(text);
        buf_add(text, STR("{\"request_id\":\""));
        buf_add(text, id);
        buf_add(text, STR("\",\"status\":\"relayed\"}"));
        rd_kafka_message_t *last = i + 1 == batch->count ? batch->requests[i] : NULL;
        REQUIRE(rd_kafka_produce(topic, 0, RD_KAFKA_MSG_F_COPY, text->ptr, text->len, id.ptr,
                                 id.len, last) == 0);
        if (!last)
            rd_kafka_message_destroy(batch->requests[i]);
    }
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(EXIT_FAILURE, "usage: relay BROKERS FROM TO POSTGRES");
    PGconn *db = PQconnectdb(argv[4]);
    expect(db, PQexec(db, "CREATE TABLE requests (id text COLLATE \"C\" PRIMARY KEY, body bytea)"),
           PGRES_COMMAND_OK);
    expect(db, PQprepare(db, "store", "COPY requests FROM STDIN (FORMAT binary)", 0, NULL),
           PGRES_COMMAND_OK);

    rd_kafka_t *producer = kit_producer(argv[1], "0", on_report);
    rd_kafka_topic_t *results = rd_kafka_topic_new(producer, argv[3], NULL);
    kit_partitions(producer, results);
    rd_kafka_t *consumer = kit_consumer(argv[1], argv[2]);
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, argv[2], RD_KAFKA_PARTITION_UA);
    REQUIRE(rd_kafka_subscribe(consumer, topics) == 0);
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(consumer);

    static struct batch batches[2];
    struct buf scratch = buf_with_limit(1024 * MIB);
    for (size_t turn = 0;; turn++) {
        struct batch *fresh = &batches[turn % 2], *stored = &batches[(turn + 1) % 2];
        gather(queue, stored->count ? 0 : POLL_MS, fresh);
        if (fresh->count)
            begin_storing(db, &scratch, fresh);
        answer(results, &scratch, stored);
        rd_kafka_poll(producer, 0);
        if (fresh->count)
            await_commit(db);
    }
}
