/* feed - consume Kafka topics in batches, each in one transaction.
 *
 * Offsets are stored after the commit, so a crash repeats messages and loses none. A batch that
 * fails is tried again until it commits. A message that can never be stored is audited and passed.
 *
 * Threads: `handle` may run in several at once, for different partitions.
 */
#pragma once
#include "common/kafka.h"
#include "warden/intake/arrival.h"
#include "warden/service/service.h"

struct feed_message {
    const rd_kafka_message_t *record;
    struct arrival arrival;
};

struct feed {
    const char *group; /* without the prefix */
    /* Writes the topic or pattern to consume. It is asked again and again, since rules change. */
    void (*name_topics)(struct buf *out, const struct config *config, const struct rules *rules);
    bool (*handle)(const struct service *service, struct txn *txn,
                   const struct feed_message *messages, size_t count, struct error *err);
};

/* Runs until the program stops. */
MUST_CHECK bool feed_consume(const struct feed *feed, const struct service *service,
                             struct error *err);
