#include "common/clock.h"
#include "common/kafka_client.h"
#include "common/kafka_watermarks.h"
#include "common/log.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { LOOKUP_MS = 5000 };

struct kafka_producer {
    rd_kafka_t *handle;
    bool is_shared;
    pthread_t
        reporter; /* if it is: serves delivery reports, so that any thread can wait for its own */
    atomic_bool closing;
    pthread_mutex_t lock;
    pthread_cond_t reported;
};

/* One call of kafka_send(). */
struct sending {
    size_t outstanding;
    rd_kafka_resp_err_t first_error;
    const char *failed_topic;
};

struct receipt {
    struct sending *sending;
    struct kafka_message *message;
};

static void settle(struct kafka_producer *producer, const struct receipt *receipt,
                   rd_kafka_resp_err_t code)
{
    pthread_mutex_lock(&producer->lock);
    struct sending *sending = receipt->sending;
    receipt->message->delivered = code == RD_KAFKA_RESP_ERR_NO_ERROR;
    if (code && !sending->first_error) {
        sending->first_error = code;
        sending->failed_topic = receipt->message->topic;
    }
    if (--sending->outstanding == 0)
        pthread_cond_broadcast(&producer->reported);
    pthread_mutex_unlock(&producer->lock);
}

static void on_report(rd_kafka_t *handle, const rd_kafka_message_t *report, void *producer)
{
    (void)handle;
    const struct receipt *receipt = report->_private;
    receipt->message->partition = report->partition;
    receipt->message->offset = report->offset;
    receipt->message->time_ms = rd_kafka_message_timestamp(report, NULL);
    /* With no offset, librdkafka only infers the delivery from that of a later batch. */
    const bool inferred = !report->err && report->offset < 0;
    settle(producer, receipt, inferred ? RD_KAFKA_RESP_ERR__INCONSISTENT : report->err);
}

static void *serve_reports(void *argument)
{
    struct kafka_producer *producer = argument;
    while (!producer->closing)
        rd_kafka_poll(producer->handle, 1000);
    return NULL;
}

struct producer_mode {
    bool may_repeat, is_shared;
    const char *linger_ms, *compression;
};

static bool producer_new(const struct config *config, struct producer_mode mode,
                         struct kafka_producer **out, struct error *err)
{
    const struct kafka_property properties[] = {
        {"acks", "all", true},
        {"delivery.report.only.error", "false", true},
        {"enable.idempotence", mode.may_repeat ? "false" : "true", mode.may_repeat},
        {"linger.ms", mode.linger_ms, false},
        {"compression.codec", mode.compression, false},
        {"partitioner", "murmur2_random", false},
        {"message.timeout.ms", "10000", false}, /* callers try again */
        {"topic.metadata.propagation.max.ms", "2000", false},
        {0},
    };
    CLEANUP(freep) struct kafka_producer *producer = calloc(1, sizeof *producer);
    if (!producer)
        return fail(err, ERR_RETRY, "out of memory");
    pthread_mutex_init(&producer->lock, NULL);
    pthread_cond_init(&producer->reported, NULL);

    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, producer);
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    if (!kafka_client_new(config, RD_KAFKA_PRODUCER, conf, properties, &producer->handle, err))
        return false;
    producer->is_shared = mode.is_shared;
    if (mode.is_shared && pthread_create(&producer->reporter, NULL, serve_reports, producer) != 0) {
        rd_kafka_destroy(producer->handle);
        return fail(err, ERR_RETRY, "cannot start a thread");
    }
    *out = TAKE(producer);
    return true;
}

bool kafka_producer_new(const struct config *config, struct kafka_producer **out, struct error *err)
{
    return producer_new(config, (struct producer_mode){false, true, "0", "none"}, out, err);
}

bool kafka_bulk_producer_new(const struct config *config, struct kafka_producer **out,
                             struct error *err)
{
    return producer_new(config, (struct producer_mode){false, false, "20", "lz4"}, out, err);
}

/* A broker takes any sequence number from a producer that is new to a partition. So if the first
 * batch is turned down and the second taken, an idempotent librdkafka reports both as delivered. */
bool kafka_repeating_producer_new(const struct config *config, struct kafka_producer **out,
                                  struct error *err)
{
    return producer_new(config, (struct producer_mode){true, true, "0", "none"}, out, err);
}

bool kafka_batching_producer_new(const struct config *config, struct kafka_producer **out,
                                 struct error *err)
{
    return producer_new(config, (struct producer_mode){true, false, "20", "none"}, out, err);
}

void kafka_producer_free(struct kafka_producer *producer)
{
    if (!producer)
        return;
    if (producer->is_shared) {
        producer->closing = true;
        rd_kafka_queue_t *queue = rd_kafka_queue_get_main(producer->handle);
        rd_kafka_queue_yield(queue);
        rd_kafka_queue_destroy(queue);
        pthread_join(producer->reporter, NULL);
    }
    rd_kafka_destroy(producer->handle);
    free(producer);
}

rd_kafka_t *kafka_producer_handle(const struct kafka_producer *producer)
{
    return producer->handle;
}

static bool fail_topic(struct error *err, const char *topic, rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
        return fail(err, ERR_INVALID,
                    "the topic %s does not exist; `warden topics --create` makes it", topic);
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
        return fail(err, ERR_INVALID, "topic %s: %s", topic, rd_kafka_err2str(code));
    default:
        return fail(err, ERR_RETRY, "cannot reach the topic %s: %s", topic, rd_kafka_err2str(code));
    }
}

bool kafka_find_topic(struct kafka_producer *producer, const char *topic, struct error *err)
{
    KAFKA_OWNED_LIST found = rd_kafka_topic_partition_list_new(1);
    const rd_kafka_resp_err_t code =
        kafka_add_partitions(producer->handle, topic, LOOKUP_MS, found);
    return !code || fail_topic(err, topic, code);
}

void kafka_find_topics(struct kafka_producer *producer, struct str_list topics)
{
    /* The producer remembers a topic once it has had a handle. */
    for (size_t i = 0; i < topics.count; i++) {
        rd_kafka_topic_t *topic = rd_kafka_topic_new(producer->handle, topics.items[i].ptr, NULL);
        if (topic)
            rd_kafka_topic_destroy(topic);
    }
    CLEANUP(rd_kafka_metadata_destroyp) const rd_kafka_metadata_t *known = NULL;
    const rd_kafka_resp_err_t code =
        rd_kafka_metadata(producer->handle, 0, NULL, &known, LOOKUP_MS);
    if (code)
        log_warning("cannot reach the topics: %s", rd_kafka_err2str(code));
    for (int i = 0; !code && i < known->topic_cnt; i++) {
        struct error err = {0};
        if (known->topics[i].err && !fail_topic(&err, known->topics[i].topic, known->topics[i].err))
            log_warning("%s", err.text);
    }
}

/* The body is not copied: kafka_send() outlasts its use. */
static rd_kafka_resp_err_t produce(rd_kafka_t *handle, struct receipt *receipt)
{
    const struct kafka_message *message = receipt->message;
    rd_kafka_headers_t *headers =
        message->headers[0].name ? rd_kafka_headers_new(ARRAY_LEN(message->headers)) : NULL;
    for (size_t i = 0; headers && i < ARRAY_LEN(message->headers); i++) {
        const struct kafka_header *header = &message->headers[i];
        if (header->name)
            rd_kafka_header_add(headers, header->name, -1, header->value.ptr,
                                (ssize_t)header->value.len);
    }
    const rd_kafka_resp_err_t code = rd_kafka_producev(
        handle, RD_KAFKA_V_TOPIC(message->topic),
        RD_KAFKA_V_KEY(message->key.ptr, message->key.len),
        RD_KAFKA_V_VALUE((void *)message->body.ptr, message->body.len), RD_KAFKA_V_HEADERS(headers),
        RD_KAFKA_V_TIMESTAMP(clock_now()), RD_KAFKA_V_OPAQUE(receipt), RD_KAFKA_V_END);
    if (code && headers)
        rd_kafka_headers_destroy(headers);
    return code;
}

bool kafka_send(struct kafka_producer *producer, struct kafka_message *messages, size_t count,
                struct error *err)
{
    CLEANUP(freep) struct receipt *receipts = calloc(count + 1, sizeof *receipts);
    if (!receipts)
        return fail(err, ERR_RETRY, "out of memory");
    struct sending sending = {.outstanding = count};
    if (!producer->is_shared)
        rd_kafka_poll(producer->handle, 0); /* for errors that came meanwhile */
    for (size_t i = 0; i < count; i++) {
        receipts[i] = (struct receipt){&sending, &messages[i]};
        const bool is_left_out = messages[i].is_left_out;
        const rd_kafka_resp_err_t code =
            is_left_out ? RD_KAFKA_RESP_ERR_NO_ERROR : produce(producer->handle, &receipts[i]);
        if (code || is_left_out)
            settle(producer, &receipts[i], code);
    }

    /* Flushing ends the lingering, so all go at once and in few requests. It serves the reports. */
    while (!producer->is_shared && sending.outstanding)
        rd_kafka_flush(producer->handle, LOOKUP_MS);
    pthread_mutex_lock(&producer->lock);
    while (sending.outstanding)
        pthread_cond_wait(&producer->reported, &producer->lock);
    pthread_mutex_unlock(&producer->lock);
    return !sending.first_error || fail_topic(err, sending.failed_topic, sending.first_error);
}
