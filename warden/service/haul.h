/* haul - the messages that gathered while the last ones were being stored, cut into batches.
 *
 * Several threads work on a large haul. A batch waits for its turn only when it is about to be
 * stored, and only for earlier batches of its own partitions. So a partition keeps its order, and
 * its next batch is judged while Postgres takes this one.
 */
#pragma once
#include "common/kafka_place.h"

struct haul;
MUST_CHECK bool haul_new(struct haul **out, struct error *err);
void haul_free(struct haul *haul);
DEFINE_CLEANUP(struct haul *, haul_free)

struct haul_batch {
    rd_kafka_message_t *const *records;
    size_t count;
    size_t stored; /* how many of the first; the worker counts them */

    /* The rest is the haul's. */
    struct haul *haul;
    const struct haul_batch *before; /* in its lane */
    bool has_ended;
};

/* Waits until the batch may be stored. False if it may not, since one before it was given up. */
MUST_CHECK bool haul_await_turn(const struct haul_batch *batch);
/* Lets the next one go on. The worker's return does that too. */
void haul_end_turn(struct haul_batch *batch);

typedef void haul_worker(struct haul_batch *batch, const void *context);

/* Takes what the consumer has, or waits a moment for one message. Has each batch worked on, and
 * then moves the place past what was stored. */
void haul_in(struct haul *haul, struct kafka_place *place, haul_worker *work, const void *context);
