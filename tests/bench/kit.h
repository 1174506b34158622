/* kit - what the benchmark's programs share. Any failure ends the program.
 *
 * They set up Kafka by themselves, so that a change to warden cannot move what it is measured by.
 */
#pragma once
#include "common/error.h"
#include "common/str.h"

#include <err.h>
#include <librdkafka/rdkafka.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { KIT_PATIENCE_MS = 90000 };

static inline double kit_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline void kit_check(bool holds, const struct error *err)
{
    if (!holds)
        errx(EXIT_FAILURE, "%s", err->text);
}

static inline size_t kit_number(const char *text)
{
    int64_t number = 0;
    if (!str_to_int(str_from(text), &number) || number < 0)
        errx(EXIT_FAILURE, "\"%s\" is not a count", text);
    return (size_t)number;
}

/* What stands between `opening` and the next quotation mark; the zeroed str if it is not there. */
static inline struct str kit_member(struct str json, struct str opening)
{
    const char *found = memmem(json.ptr, json.len, opening.ptr, opening.len);
    struct str value = {0}, rest = {0};
    if (found)
        str_cut(str_skip(json, (size_t)(found - json.ptr) + opening.len), '"', &value, &rest);
    return value;
}

/* `properties` has names and values by turns, and then NULL. */
static inline void kit_set(rd_kafka_conf_t *conf, const char *const *properties)
{
    char why[256];
    for (; *properties; properties += 2)
        if (rd_kafka_conf_set(conf, properties[0], properties[1], why, sizeof why))
            errx(EXIT_FAILURE, "%s", why);
}

static inline rd_kafka_t *kit_client(rd_kafka_type_t type, rd_kafka_conf_t *conf,
                                     const char *brokers)
{
    kit_set(conf,
            (const char *[]){"bootstrap.servers", brokers, "socket.nagle.disable", "true", NULL});
    char why[256];
    rd_kafka_t *client = rd_kafka_new(type, conf, why, sizeof why);
    if (!client)
        errx(EXIT_FAILURE, "%s", why);
    return client;
}

/* It fetches without bound, because a full queue would stall it for up to a second. */
static inline rd_kafka_t *kit_consumer(const char *brokers, const char *group)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    kit_set(conf, (const char *[]){"group.id", group, "auto.offset.reset", "earliest", NULL});
    kit_set(conf, (const char *[]){"enable.auto.offset.store", "false", NULL});
    kit_set(conf, (const char *[]){"fetch.wait.max.ms", "100", NULL});
    kit_set(conf, (const char *[]){"queued.min.messages", "10000000", NULL});
    kit_set(conf, (const char *[]){"queued.max.messages.kbytes", "2000000", NULL});
    rd_kafka_t *consumer = kit_client(RD_KAFKA_CONSUMER, conf, brokers);
    rd_kafka_poll_set_consumer(consumer);
    return consumer;
}

typedef void kit_report_fn(rd_kafka_t *producer, const rd_kafka_message_t *report, void *unused);

static inline rd_kafka_t *kit_producer(const char *brokers, const char *linger_ms,
                                       kit_report_fn *on_report)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    kit_set(conf, (const char *[]){"enable.idempotence", "true", "linger.ms", linger_ms, NULL});
    kit_set(conf, (const char *[]){"queue.buffering.max.messages", "10000000", NULL});
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    return kit_client(RD_KAFKA_PRODUCER, conf, brokers);
}

/* The topic's number of partitions. Asking also spares its first message a wait. */
static inline int kit_partitions(rd_kafka_t *client, rd_kafka_topic_t *topic)
{
    const struct rd_kafka_metadata *found = NULL;
    if (rd_kafka_metadata(client, 0, topic, &found, KIT_PATIENCE_MS) || found->topics[0].err)
        errx(EXIT_FAILURE, "there is no topic %s", rd_kafka_topic_name(topic));
    const int count = found->topics[0].partition_cnt;
    rd_kafka_metadata_destroy(found);
    return count;
}
