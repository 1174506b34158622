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

/* Moves past these, which were dealt with in this order. If that fails they come again. */
void kafka_offsets_pass(struct kafka_offsets *offsets, rd_kafka_message_t *const *records,
                        size_t count);
