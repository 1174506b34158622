/* topic_settings - min.insync.replicas and the retention of a layout's topics, which must exist.
 *
 * Kafka's default for the first is 1, with which `acks=all` can mean the leader alone.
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
/* Raises the minimum to MIN_ISR_WANTED, wherever it is less and the topic has as many replicas, and
 * sets the layout's retention, if it has one. A topic's other settings stay. Returns when the
 * brokers show it. */
MUST_CHECK bool topic_settings_apply(rd_kafka_t *kafka, const struct layout *layout,
                                     struct error *err);
