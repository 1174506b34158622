/* kafka - producers and consumers, set up so that nothing is lost.
 *
 * Both use the settings `kafka`, `kafka_token` and `kafka_properties`; the last override our
 * choices, but for those that would lose messages.
 */
#pragma once
#include "common/config.h"

#include <librdkafka/rdkafka.h>

/* The setting `topic_prefix`, a dot and `base`; then a dot and `name`, unless that is empty. */
struct kafka_name {
    char text[250];
};
struct kafka_name kafka_name(const struct config *config, const char *base, struct str name);

/* A list of such names, which grows in the arena. A NUL follows each. */
struct kafka_names {
    struct arena *arena;
    const struct config *config;
    struct str *items;
    size_t count;
};
MUST_CHECK bool kafka_names_add(struct kafka_names *names, const char *base, struct str name,
                                struct error *err);

/* What making a client would refuse, for a server to learn before it starts anything. */
MUST_CHECK bool kafka_check_settings(const struct config *config, struct error *err);

/* Threads may share a producer. */
struct kafka_producer;

MUST_CHECK bool kafka_producer_new(const struct config *config, struct kafka_producer **out,
                                   struct error *err);
/* For messages that must not be lost, and whose readers mind neither repeats nor their order. */
MUST_CHECK bool kafka_repeating_producer_new(const struct config *config,
                                             struct kafka_producer **out, struct error *err);
/* The same for one thread alone, which sends many at a time. */
MUST_CHECK bool kafka_batching_producer_new(const struct config *config,
                                            struct kafka_producer **out, struct error *err);
/* For one thread's stream that nobody waits for: it is sent in large, compressed batches. */
MUST_CHECK bool kafka_bulk_producer_new(const struct config *config, struct kafka_producer **out,
                                        struct error *err);
void kafka_producer_free(struct kafka_producer *producer);
DEFINE_CLEANUP(struct kafka_producer *, kafka_producer_free)
rd_kafka_t *kafka_producer_handle(const struct kafka_producer *producer); /* for admin calls */

/* Looks a topic up, which also spares its first message a wait of up to a second.
 * ERR_INVALID if it does not exist or is forbidden, ERR_RETRY if no broker answers. */
MUST_CHECK bool kafka_find_topic(struct kafka_producer *producer, const char *topic,
                                 struct error *err);
/* The same for many at once, each followed by a NUL. Logs what is wrong. */
void kafka_find_topics(struct kafka_producer *producer, struct str_list topics);

struct kafka_message {
    const char *topic;
    struct str key, body;
    struct kafka_header {
        const char *name; /* NULL: unused, and so are those after it */
        struct str value;
    } headers[2];
    bool is_left_out; /* it is not sent, and counts as delivered */

    /* Set by kafka_send(). A message that was not delivered may have been written all the same. */
    bool delivered;
    int64_t partition, offset, time_ms;
};

/* Waits for the broker's word on each. False, with the first cause, unless all were delivered. */
MUST_CHECK bool kafka_send(struct kafka_producer *producer, struct kafka_message *messages,
                           size_t count, struct error *err);

/* A member of the group, which starts at the oldest message and commits only the offsets that the
 * caller stores. Without a group, the caller assigns partitions and nothing is committed. The
 * config must outlive it, and one thread at a time may poll it. */
MUST_CHECK bool kafka_consumer_new(const struct config *config, const char *group, rd_kafka_t **out,
                                   struct error *err);
/* The same for a caller that has to know when partitions come or go. It is told from within
 * kafka_poll() and kafka_consumer_free(), before the change takes effect. */
struct kafka_rebalance {
    void (*tell)(void *context, bool is_gain, const rd_kafka_topic_partition_list_t *partitions);
    void *context;
};
MUST_CHECK bool kafka_member_new(const struct config *config, const char *group,
                                 struct kafka_rebalance rebalance, rd_kafka_t **out,
                                 struct error *err);
void kafka_consumer_free(rd_kafka_t *consumer); /* commits, and leaves the group */
DEFINE_CLEANUP(rd_kafka_t *, kafka_consumer_free)
/* A topic that starts with ^ is a pattern. Replaces the earlier subscription. */
MUST_CHECK bool kafka_subscribe(rd_kafka_t *consumer, struct str_list topics, struct error *err);
/* The next message, or NULL. Errors that librdkafka will mend by itself are logged; one that it
 * cannot mend stops the program. */
rd_kafka_message_t *kafka_poll(rd_kafka_t *consumer, int wait_ms);
DEFINE_CLEANUP(rd_kafka_message_t *, rd_kafka_message_destroy)
DEFINE_CLEANUP(rd_kafka_topic_partition_list_t *, rd_kafka_topic_partition_list_destroy)
/* Declares a list of partitions that is destroyed at the end of its scope. */
#define KAFKA_OWNED_LIST \
    CLEANUP(rd_kafka_topic_partition_list_destroyp) rd_kafka_topic_partition_list_t *

/* Why the message only stands for a batch that was passed over, being too large or damaged. Empty
 * for an ordinary one. A reader that does not ask finds a body that is no JSON. */
struct str kafka_unreadable(const rd_kafka_message_t *message);
size_t kafka_size(const rd_kafka_message_t *message); /* of its key, headers and body */
struct str kafka_body(const rd_kafka_message_t *message);
/* The zeroed str if the header is absent, there more than once, or among more than 64. */
struct str kafka_header(const rd_kafka_message_t *message, const char *name);
