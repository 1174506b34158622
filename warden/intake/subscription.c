#include "warden/intake/subscription.h"
#include "common/clock.h"
#include "common/kafka_watermarks.h"

#define NAMES_BYTES (64 * MIB)
enum { LIST_EVERY_MS = 5000, ASK_MS = 1000 };

/* Adds those of `optional` that exist. *is_known is false if Kafka does not say. */
static bool add_existing(struct subscription *subscription, struct kafka_names *optional,
                         struct kafka_names *topics, bool *is_known, struct error *err)
{
    if (!subscription->lister &&
        !kafka_consumer_new(subscription->config, NULL, &subscription->lister, err))
        return false;
    for (rd_kafka_message_t *error; (error = rd_kafka_consumer_poll(subscription->lister, 0));)
        rd_kafka_message_destroy(error);
    KAFKA_OWNED_LIST found = rd_kafka_topic_partition_list_new(0);
    *is_known = !kafka_list_partitions(subscription->lister,
                                       str_sort(optional->items, optional->count), ASK_MS, found);
    for (int i = 0; *is_known && i < found->cnt; i++) {
        struct str *added = ARENA_PUSH(topics->arena, topics->items, topics->count, err);
        if (!added || !arena_copy(topics->arena, str_from(found->elems[i].topic), added, err))
            return false;
    }
    return true;
}

bool subscription_follow(struct subscription *subscription, const struct rules *rules,
                         struct error *err)
{
    const struct digest wanted = digest_of(rules_digest(rules));
    const bool is_new = !str_is(str_from(subscription->rules.hex), wanted.hex);
    if (!is_new && clock_monotonic_ms() < subscription->next_listing)
        return true;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(NAMES_BYTES);
    struct kafka_names topics = {.arena = &arena, .config = subscription->config};
    struct kafka_names optional = topics;
    bool is_known = true;
    if (!subscription->name_topics(rules, &topics, &optional, err) ||
        (optional.count && !add_existing(subscription, &optional, &topics, &is_known, err)))
        return false;
    subscription->rules = wanted;
    subscription->next_listing = optional.count ? clock_monotonic_ms() + LIST_EVERY_MS : INT64_MAX;

    const struct str_list sorted = str_sort(topics.items, topics.count);
    const struct digest digest = digest_of_lines(sorted.items, sorted.count);
    if ((!is_new && !is_known) || str_is(str_from(subscription->topics.hex), digest.hex))
        return true;
    subscription->topics = digest;
    return kafka_subscribe(subscription->consumer, sorted, err);
}

void subscription_release(struct subscription *subscription)
{
    kafka_consumer_freep(&subscription->lister);
}
