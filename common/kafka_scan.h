/* kafka_scan - read topics up to their present ends, as no member of a group. */
#pragma once
#include "common/kafka.h"

struct kafka_scan {
    /* Only so many of each partition's last messages, and down to a tenth of that where hundreds
     * have some. 0 for all. */
    int64_t tail;
    int wait_ms; /* for each sign of life from the brokers */
    bool (*visit)(const rd_kafka_message_t *message, void *context, struct error *err);
    void *context;
};

/* The partitions of those topics, which str_sort() has sorted, that exist and that this login may
 * see. The caller frees *out. */
MUST_CHECK bool kafka_scan_partitions(rd_kafka_t *client, struct str_list topics, int wait_ms,
                                      rd_kafka_topic_partition_list_t **out, struct error *err);
/* Reads those partitions, each in order. ERR_RETRY if Kafka fails. */
MUST_CHECK bool kafka_scan(const struct config *config, struct str_list topics,
                           const struct kafka_scan *scan, struct error *err);
/* Visits the one message at this offset. ERR_INVALID if the partition no longer has it. */
MUST_CHECK bool kafka_scan_one(const struct config *config, const char *topic, int32_t partition,
                               int64_t offset, const struct kafka_scan *scan, struct error *err);
