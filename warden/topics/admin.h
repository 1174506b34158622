/* admin - make a layout's topics and ACLs on the broker. Both only add, and are safe to repeat. */
#pragma once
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
