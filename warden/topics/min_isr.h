/* min_isr - min.insync.replicas of a layout's topics, which must exist.
 *
 * Kafka's default is 1, with which `acks=all` can mean the leader alone.
 */
#pragma once
#include "warden/topics/layout.h"

enum { MIN_ISR_WANTED = 2 };

/* The names point into the layout. */
struct min_isr_survey {
    int64_t lowest;
    const char *lowest_topic;
    const char *short_topic; /* one that takes no writes for lack of replicas, or NULL */
};

MUST_CHECK bool min_isr_survey(rd_kafka_t *kafka, const struct layout *layout,
                               struct min_isr_survey *out, struct error *err);
/* To MIN_ISR_WANTED, wherever it is less and the topic has as many replicas. Its other settings
 * stay. Returns when the brokers show it. */
MUST_CHECK bool min_isr_raise(rd_kafka_t *kafka, const struct layout *layout, struct error *err);
