#include "common/kafka.h"
#include "common/kafka_client.h"
#include "common/kafka_unpack.h"
#include "common/kafka_watermarks.h"
#include "common/log.h"
#include "common/program.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <syslog.h>

enum { MAX_HEADERS = 64, ASK_MS = 5000 };

/* A consumer's opaque. */
struct reader {
    const struct config *config;
    struct kafka_name group;
    bool has_group; /* else that is only a name */
    struct kafka_allowance allowance;
    size_t polls_to_renewal; /* of the allowance; 0 unless a batch was deferred */
    struct kafka_rebalance rebalance;
};

static void on_rebalance(rd_kafka_t *consumer, rd_kafka_resp_err_t event,
                         rd_kafka_topic_partition_list_t *partitions, void *opaque)
{
    const struct reader *reader = opaque;
    const bool is_gain = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    reader->rebalance.tell(reader->rebalance.context, is_gain, partitions);
    if (str_is(str_from(rd_kafka_rebalance_protocol(consumer)), "COOPERATIVE"))
        rd_kafka_error_destroy((is_gain ? rd_kafka_incremental_assign
                                        : rd_kafka_incremental_unassign)(consumer, partitions));
    else
        rd_kafka_assign(consumer, is_gain ? partitions : NULL);
}

bool kafka_consumer_new(const struct config *config, const char *group, rd_kafka_t **out,
                        struct error *err)
{
    return kafka_member_new(config, group, (struct kafka_rebalance){0}, out, err);
}

bool kafka_member_new(const struct config *config, const char *group,
                      struct kafka_rebalance rebalance, rd_kafka_t **out, struct error *err)
{
    /* librdkafka wants a group's name even where none is joined. */
    const struct kafka_name no_group = kafka_name(config, "reader", STR(""));
    const struct kafka_property properties[] = {
        {"group.id", group ? group : no_group.text, true},
        {"enable.auto.offset.store", "false", true},
        {"auto.offset.reset", "earliest", true},
        {"enable.auto.commit", group ? "true" : "false", false},
        {"auto.commit.interval.ms", "1000", false},
        {"session.timeout.ms", "10000", false}, /* how long a crash stalls its partitions */
        {"heartbeat.interval.ms", "1000", false},
        {"max.poll.interval.ms", "60000", false}, /* and a member that cannot do its work */
        {"fetch.wait.max.ms", "100", false},      /* how long a resumed partition may wait */
        {"queued.min.messages", "64000", false},  /* read ahead: two seconds' work, in memory */
        {"fetch.error.backoff.ms", "100", false},
        {"fetch.max.bytes", "4194304", false}, /* snappy can make 22 times as much of it */
        {0},
    };
    CLEANUP(freep) struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return fail(err, ERR_RETRY, "out of memory");
    reader->config = config;
    reader->has_group = group;
    snprintf(reader->group.text, sizeof reader->group.text, "%s", group ?: no_group.text);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, reader);
    reader->rebalance = rebalance;
    if (rebalance.tell)
        rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    kafka_unpack_within(conf, &reader->allowance);
    if (!kafka_client_new(config, RD_KAFKA_CONSUMER, conf, properties, out, err))
        return false;
    (void)TAKE(reader);
    rd_kafka_poll_set_consumer(*out);
    return true;
}

void kafka_consumer_free(rd_kafka_t *consumer)
{
    if (!consumer)
        return;
    /* Closing cuts a connection that is still logging in, which it would report as a failure. */
    rd_kafka_set_log_level(consumer, LOG_CRIT);
    const rd_kafka_resp_err_t code = rd_kafka_consumer_close(consumer);
    if (code)
        log_warning("Kafka: closing a consumer: %s", rd_kafka_err2str(code));
    CLEANUP(freep) struct reader *reader = rd_kafka_opaque(consumer);
    rd_kafka_destroy(consumer);
}

bool kafka_subscribe(rd_kafka_t *consumer, struct str_list topics, struct error *err)
{
    KAFKA_OWNED_LIST list = rd_kafka_topic_partition_list_new((int)topics.count);
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    for (size_t i = 0; i < topics.count; i++) {
        struct str topic = {0};
        if (!arena_copy(&arena, topics.items[i], &topic, err))
            return false;
        rd_kafka_topic_partition_list_add(list, topic.ptr, RD_KAFKA_PARTITION_UA);
    }
    const rd_kafka_resp_err_t code = rd_kafka_subscribe(consumer, list);
    return !code || fail(err, ERR_INTERNAL, "cannot subscribe: %s", rd_kafka_err2str(code));
}

/* The allowance is renewed when all that was unpacked with it has been taken. */
static void await_renewal(rd_kafka_t *consumer, struct reader *reader)
{
    if (reader->polls_to_renewal)
        return;
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(consumer);
    reader->polls_to_renewal = rd_kafka_queue_length(queue);
    rd_kafka_queue_destroy(queue);
    if (!reader->polls_to_renewal)
        reader->allowance.spent = 0;
}

/* Only the error's text names the codec. Snappy, which is 2, is never deferred. */
static bool is_deferred(const struct reader *reader, const rd_kafka_message_t *error)
{
    return reader->allowance.has_deferred && !strstr(rd_kafka_message_errstr(error), "codec 0x2");
}

static rd_kafka_topic_partition_list_t *place_at(const rd_kafka_message_t *error, int64_t offset)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(error->rkt), error->partition)
        ->offset = offset;
    return list;
}

static rd_kafka_resp_err_t probe(rd_kafka_t *prober, const rd_kafka_message_t *error,
                                 int64_t offset, bool *is_inside)
{
    KAFKA_OWNED_LIST place = place_at(error, offset);
    const rd_kafka_resp_err_t code = rd_kafka_assign(prober, place);
    if (code)
        return code;
    CLEANUP(rd_kafka_message_destroyp)
    rd_kafka_message_t *first = rd_kafka_consumer_poll(prober, ASK_MS);
    if (!first)
        return RD_KAFKA_RESP_ERR__TIMED_OUT;
    *is_inside = first->offset == error->offset;
    return first->err == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ? RD_KAFKA_RESP_ERR_NO_ERROR
                                                            : first->err;
}

/* The error names the batch's first offset but not its last, and a fetch from any offset in between
 * fails in the same way. So the end is found by trying offsets, with a consumer of its own. */
static bool seek_past_batch(rd_kafka_t *consumer, rd_kafka_t *prober,
                            const rd_kafka_message_t *error, struct error *err)
{
    KAFKA_OWNED_LIST place = place_at(error, 0);
    rd_kafka_resp_err_t code = kafka_find_offsets(consumer, RD_KAFKA_OFFSET_END, ASK_MS, place);
    int64_t inside = error->offset, beyond = place->elems->offset;
    /* Most batches are short, so the steps start small. */
    for (int64_t step = 1; !code && beyond - inside > 1; step = MIN(2 * step, INT32_MAX)) {
        const int64_t offset = inside + MIN(step, (beyond - inside) / 2);
        bool is_inside = false;
        code = probe(prober, error, offset, &is_inside);
        *(is_inside ? &inside : &beyond) = offset;
    }
    if (!code) {
        place->elems->offset = beyond;
        rd_kafka_error_t *failure = rd_kafka_seek_partitions(consumer, place, ASK_MS);
        code = rd_kafka_error_code(failure) ?: place->elems->err;
        rd_kafka_error_destroy(failure);
    }
    return !code || fail(err, ERR_RETRY, "cannot pass over it: %s", rd_kafka_err2str(code));
}

static bool skip_batch(rd_kafka_t *consumer, const struct reader *reader,
                       const rd_kafka_message_t *error)
{
    struct error err = {0};
    CLEANUP(kafka_consumer_freep) rd_kafka_t *prober = NULL;
    if (kafka_consumer_new(reader->config, reader->group.text, &prober, &err) &&
        seek_past_batch(consumer, prober, error, &err))
        return true;
    log_warning("Kafka: %s; %s", rd_kafka_message_errstr(error), err.text);
    return false; /* the error comes again */
}

rd_kafka_message_t *kafka_poll(rd_kafka_t *consumer, int wait_ms)
{
    struct reader *reader = rd_kafka_opaque(consumer);
    CLEANUP(rd_kafka_message_destroyp)
    rd_kafka_message_t *message = rd_kafka_consumer_poll(consumer, wait_ms);
    if (reader->polls_to_renewal && !message)
        reader->polls_to_renewal = 1; /* a rebalance has emptied the queue */
    if (reader->polls_to_renewal && --reader->polls_to_renewal == 0)
        reader->allowance.spent = 0;
    if (!message || !message->err)
        return TAKE(message);
    if (message->err == RD_KAFKA_RESP_ERR__BAD_COMPRESSION) {
        if (is_deferred(reader, message))
            await_renewal(consumer, reader);
        else if (skip_batch(consumer, reader, message))
            return TAKE(message);
    } else if (message->err == RD_KAFKA_RESP_ERR__FATAL) {
        log_error("Kafka: %s", rd_kafka_message_errstr(message));
        program_fail();
    } else if (message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF &&
               (reader->has_group ||
                message->err != RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED)) {
        log_warning("Kafka: %s", rd_kafka_message_errstr(message));
    }
    return NULL;
}

struct str kafka_unreadable(const rd_kafka_message_t *message)
{
    if (message->err)
        return STR(KAFKA_DAMAGED);
    if (message->key_len + message->len > KAFKA_UNPACKED_BYTES)
        return STR(KAFKA_TOO_LARGE);
    return kafka_unpack_is_substitute(message) ? kafka_body(message) : (struct str){0};
}

/* NULL if it has none, or too many. */
static const rd_kafka_headers_t *headers_of(const rd_kafka_message_t *message)
{
    rd_kafka_headers_t *headers = NULL;
    if (message->err || rd_kafka_message_headers(message, &headers))
        return NULL;
    if (rd_kafka_header_cnt(headers) <= MAX_HEADERS)
        return headers;
    /* Once parsed, a header of two bytes takes thirty times that for as long as its message. */
    if (!rd_kafka_message_detach_headers((rd_kafka_message_t *)message, &headers))
        rd_kafka_headers_destroy(headers);
    return NULL;
}

size_t kafka_size(const rd_kafka_message_t *message)
{
    size_t size = message->key_len + message->len;
    rd_kafka_headers_t *headers = NULL;
    if (message->err || rd_kafka_message_headers(message, &headers))
        return size;
    const char *name = NULL;
    const void *value = NULL;
    for (size_t i = 0, len = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &len); i++)
        size += strlen(name) + len + 2; /* and their lengths */
    (void)headers_of(message);          /* which frees them again if they are too many */
    return size;
}

struct str kafka_body(const rd_kafka_message_t *message)
{
    return (struct str){message->payload, message->payload ? message->len : 0};
}

struct str kafka_header(const rd_kafka_message_t *message, const char *name)
{
    const rd_kafka_headers_t *headers = headers_of(message);
    const void *value = NULL;
    size_t size = 0;
    if (!headers || !rd_kafka_header_get(headers, 1, name, &value, &size) ||
        rd_kafka_header_get(headers, 0, name, &value, &size) || !value)
        return (struct str){0};
    return (struct str){value, size};
}
