/* consumer - consume Kafka topics in batches, each in one transaction.
 *
 * Offsets are stored after the commit, so a crash repeats messages and loses none. A batch that
 * fails is tried again until it commits. A message that can never be stored is passed over, with
 * an audit event and an alert, and so is a batch of Kafka's that cannot be unpacked.
 *
 * Threads: `prepare` may run in several at once, and so may `handle` for different partitions. It
 *          may run before the last batch has committed: see batch_pipeline.h.
 */
#pragma once
#include "warden/intake/subscription.h"
#include "warden/request/raw_message.h"
#include "warden/runtime/service.h"

struct consumer_message {
    const rd_kafka_message_t *record;
    struct raw_message raw;
};

struct consumer_batch {
    struct arena arena; /* outlasts the transaction */
    struct consumer_message *messages;
    size_t count;
    void *prepared; /* from `prepare`, for `handle` */
    /* `handle` need not look for what is seldom there, if the transaction fails where it is. */
    bool optimistic;
    bool is_followed; /* by another, which waits for `handle` to end */
};

struct consumer_spec {
    const char *group;    /* without the prefix */
    bool takes_requests;  /* the warden is ready only while it works */
    const char *withheld; /* what to mask whole in the event of a message that is passed, or NULL */
    subscription_namer *name_topics;
    /* Who seems to have sent it. Senders are served in turn. NULL: the topic. */
    struct str (*sender)(const struct rules *rules, const rd_kafka_message_t *record,
                         struct str shared_topic);
    /* May be NULL. Work that needs no database, done while earlier batches are being stored. */
    bool (*prepare)(const struct service *service, struct consumer_batch *batch, struct error *err);
    bool (*handle)(const struct service *service, struct txn *txn, struct consumer_batch *batch,
                   struct error *err);
    /* May be NULL. What `handle` has left to be done while the next batch is being handled. It must
     * not wait long for a lock, which that batch may hold until this one has committed. */
    bool (*finish)(struct txn *txn, struct consumer_batch *batch, struct error *err);
};

/* What stores one consumer's runs of messages. consumer_loop.h feeds it. */
struct consumer_context {
    const struct consumer_spec *spec;
    const struct service *service;
    struct pipeline *pipeline;
    _Atomic int64_t *careful_until; /* on the monotonic clock */
};

/* False, with some of them stored, only if the program is stopping. */
MUST_CHECK bool consumer_store(const struct consumer_context *context,
                               rd_kafka_message_t *const *records, size_t count);
