/* kafka_ends - where a topic ends, and whether a group has read that far.
 *
 * The consumer is one of that group that has not subscribed, and so only looks on.
 *
 * Errors: ERR_RETRY if the brokers do not say within a few seconds.
 */
#pragma once
#include "common/kafka.h"

/* The partitions that hold messages, each with the offset after its last. The caller frees it. */
MUST_CHECK bool kafka_find_ends(rd_kafka_t *onlooker, const char *topic,
                                rd_kafka_topic_partition_list_t **out, struct error *err);
MUST_CHECK bool kafka_group_reached(rd_kafka_t *onlooker,
                                    const rd_kafka_topic_partition_list_t *ends, bool *reached,
                                    struct error *err);

/* Asks a broker for the topic's partitions. Any client will do. */
MUST_CHECK rd_kafka_resp_err_t kafka_add_partitions(rd_kafka_t *onlooker, const char *topic,
                                                    int wait_ms,
                                                    rd_kafka_topic_partition_list_t *list);
