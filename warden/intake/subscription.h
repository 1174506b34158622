/* subscription - keep a consumer subscribed to the topics that the rules call for.
 *
 * They are named one by one: librdkafka compiles a pattern anew for each topic of the cluster,
 * which with a pattern of thousands of names takes minutes.
 */
#pragma once
#include "common/digest.h"
#include "common/kafka.h"
#include "warden/policy/policy.h"

/* Adds the topics that are `needed`, and those that are read only if somebody has made them. */
typedef bool subscription_namer(const struct rules *rules, struct kafka_names *needed,
                                struct kafka_names *optional, struct error *err);

/* Zeroed but for the first three. */
struct subscription {
    const struct config *config;
    rd_kafka_t *consumer;
    subscription_namer *name_topics;

    rd_kafka_t *lister; /* the consumer's own questions would wait behind its fetches */
    struct digest rules, topics;
    int64_t next_listing; /* on the monotonic clock */
};

/* Cheap while nothing changes, so call it often. */
MUST_CHECK bool subscription_follow(struct subscription *subscription, const struct rules *rules,
                                    struct error *err);
void subscription_release(struct subscription *subscription);
