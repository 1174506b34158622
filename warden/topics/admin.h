/* admin - make a layout's topics and ACLs on the broker. Both only add, and are safe to repeat. */
#pragma once
#include "common/kafka.h"
#include "warden/topics/layout.h"

/* For new topics. 0 leaves the choice to the layout and the broker. */
struct topic_shape {
    int partitions, replicas;
};

/* Returns when every partition of every topic has a leader that answers. */
MUST_CHECK bool admin_create_topics(struct kafka_producer *producer, const struct layout *layout,
                                    struct topic_shape shape, size_t *created, struct error *err);
MUST_CHECK bool admin_apply_acls(struct kafka_producer *producer, const struct layout *layout,
                                 struct error *err);

/* True only if the broker says so itself. One that has an authorizer may refuse to say. */
bool admin_lacks_authorizer(rd_kafka_t *kafka, int broker);

/* Kafka's controller refuses a request that would write more than 10,000 records. */
enum { ADMIN_CHANGES = 500 };

/* For this folder: one request of the admin API, and its answer. */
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
/* NULL if the broker does not list it. */
const char *admin_setting(const rd_kafka_ConfigResource_t *resource, const char *name);
