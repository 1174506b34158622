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
#include "common/kafka.h"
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
};

struct consumer_spec {
    const char *group;    /* without the prefix */
    bool takes_requests;  /* the warden is ready only while it works */
    const char *withheld; /* what to mask whole in the event of a message that is passed, or NULL */
    /* Writes the topic or pattern to consume. It is asked again and again, since rules change. */
    void (*name_topics)(struct buf *out, const struct config *config, const struct rules *rules);
    /* May be NULL. Work that needs no database, done while earlier batches are being stored. */
    bool (*prepare)(const struct service *service, struct consumer_batch *batch, struct error *err);
    bool (*handle)(const struct service *service, struct txn *txn, struct consumer_batch *batch,
                   struct error *err);
};

/* Runs until the program stops. */
MUST_CHECK bool consumer_run(const struct consumer_spec *spec, const struct service *service,
                             struct error *err);
