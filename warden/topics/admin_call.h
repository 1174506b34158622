/* admin_call - one request of Kafka's admin API, and its answer. */
#pragma once
#include "common/kafka.h"

struct admin_call {
    struct arena arena; /* owns the request's parts */
    rd_kafka_queue_t *queue;
    rd_kafka_AdminOptions_t *options;
    rd_kafka_event_t *answer;
};

struct admin_call admin_call_new(rd_kafka_t *kafka);
void admin_call_release(struct admin_call *call); /* for CLEANUP */
/* Once the request has been made with the call's options and queue. */
MUST_CHECK bool admin_call_wait(struct admin_call *call, struct error *err);
