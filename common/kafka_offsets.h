/* kafka_offsets - keep a consumer's place in its partitions, also when a topic is made anew.
 *
 * librdkafka knows topics by name alone. If one is deleted, made again and filled between two
 * fetches, it goes on at the old offset and skips what lies before. But the broker forgets a
 * group's offsets with their topic, and so a partition for which it has none is read from its
 * start.
 */
#pragma once
#include "common/kafka.h"

/* Zeroed but for the consumer. */
struct kafka_offsets {
    rd_kafka_t *consumer;
    int64_t next_check; /* on the monotonic clock */
};

/* The messages from each of `firsts` to before the same of `nexts` have been dealt with. If moving
 * past them fails they come again. Adds to `restarted` those that are to be read from their start.
 */
void kafka_offsets_pass(struct kafka_offsets *offsets,
                        const rd_kafka_topic_partition_list_t *firsts,
                        rd_kafka_topic_partition_list_t *nexts,
                        rd_kafka_topic_partition_list_t *restarted);
/* Goes back to their start. The caller has dropped what it held of them, and they are not paused.
 */
void kafka_offsets_rewind(const struct kafka_offsets *offsets,
                          rd_kafka_topic_partition_list_t *restarted);
