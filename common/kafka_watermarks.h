/* kafka_watermarks - a topic's partitions, where their logs start and end, and how much a group has
 * left.
 *
 * Any client will do, but for kafka_count_unread(). Each question to a broker waits up to
 * `wait_ms`.
 */
#pragma once
#include "common/kafka.h"

DEFINE_CLEANUP(const rd_kafka_metadata_t *, rd_kafka_metadata_destroy)

/* Also tells whether the topic exists, and whether this login may see it. */
MUST_CHECK rd_kafka_resp_err_t kafka_add_partitions(rd_kafka_t *client, const char *topic,
                                                    int wait_ms,
                                                    rd_kafka_topic_partition_list_t *list);
/* The same for many, in one request. `sorted` is from str_sort(). A topic that does not exist or
 * may not be seen is left out. */
MUST_CHECK rd_kafka_resp_err_t kafka_list_partitions(rd_kafka_t *client, struct str_list sorted,
                                                     int wait_ms,
                                                     rd_kafka_topic_partition_list_t *list);
/* Sets each offset by the word of the partition's leader. `edge` is RD_KAFKA_OFFSET_BEGINNING or
 * RD_KAFKA_OFFSET_END. */
MUST_CHECK rd_kafka_resp_err_t kafka_find_offsets(rd_kafka_t *client, int64_t edge, int wait_ms,
                                                  rd_kafka_topic_partition_list_t *list);

/* How many consumers have joined the group. 0 if no broker says. */
int kafka_count_members(rd_kafka_t *client, const char *group, int wait_ms);

/* These two fail with ERR_RETRY. */

/* Every partition, with the offset after its last message: a consumer that is assigned *out reads
 * whatever is written from now on. The caller frees it. */
MUST_CHECK bool kafka_find_ends(rd_kafka_t *client, const char *topic, int wait_ms,
                                rd_kafka_topic_partition_list_t **out, struct error *err);
/* The messages before `ends` that are still there and that a group has not passed. The consumer is
 * one of that group that has not subscribed, and so only looks on. */
MUST_CHECK bool kafka_count_unread(rd_kafka_t *consumer,
                                   const rd_kafka_topic_partition_list_t *ends, int wait_ms,
                                   int64_t *count, struct error *err);
