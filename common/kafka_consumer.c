#include "common/kafka_client.h"
#include "common/log.h"
#include "common/program.h"

#include <syslog.h>

bool kafka_consumer_new(const struct config *config, const char *group, rd_kafka_t **out,
                        struct error *err)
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
        {0},
    };
    if (!kafka_client_new(config, RD_KAFKA_CONSUMER, rd_kafka_conf_new(), properties, out, err))
        return false;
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
    rd_kafka_destroy(consumer);
}

bool kafka_subscribe(rd_kafka_t *consumer, struct str_list topics, struct error *err)
{
    CLEANUP(rd_kafka_topic_partition_list_destroyp)
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)topics.count);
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

rd_kafka_message_t *kafka_poll(rd_kafka_t *consumer, int wait_ms)
{
    CLEANUP(rd_kafka_message_destroyp)
    rd_kafka_message_t *message = rd_kafka_consumer_poll(consumer, wait_ms);
    if (!message || !message->err)
        return TAKE(message);
    if (message->err == RD_KAFKA_RESP_ERR__FATAL) {
        log_error("Kafka: %s", rd_kafka_message_errstr(message));
        program_fail();
    } else if (message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        log_warning("Kafka: %s", rd_kafka_message_errstr(message));
    }
    return NULL;
}

struct str kafka_body(const rd_kafka_message_t *message)
{
    return (struct str){message->payload, message->payload ? message->len : 0};
}

struct str kafka_header(const rd_kafka_message_t *message, const char *name)
{
    rd_kafka_headers_t *headers = NULL;
    const void *value = NULL;
    size_t size = 0;
    if (rd_kafka_message_headers(message, &headers) ||
        !rd_kafka_header_get(headers, 1, name, &value, &size) ||
        rd_kafka_header_get(headers, 0, name, &value, &size) || !value)
        return (struct str){0};
    return (struct str){value, size};
}
