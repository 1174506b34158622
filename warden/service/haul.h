/* haul - the messages that gathered while the last ones were being stored, cut into batches.
 *
 * Several threads work on a large haul, each on a batch, in three steps: judging, writing and
 * committing. For one partition only one batch writes at a time and only one commits, both in
 * order. So a batch may write before the last has committed, and then does not see its rows.
 * Whatever they share is behind a lock or a unique index, so the later one waits, or fails and
 * tries again in its turn.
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
    size_t stored;    /* how many of the first; the worker counts them */
    bool is_followed; /* by another of its partitions */

    /* The rest is the haul's. */
    struct haul *haul;
    const struct haul_batch *before; /* in its lane */
    enum haul_step { HAUL_WRITING, HAUL_COMMITTING, HAUL_RETRYING, HAUL_ENDED } step;
    bool is_early; /* it began to write before the one before had ended */
};

/* False if the batch must be left, since one before it was. */
MUST_CHECK bool haul_await_writing(struct haul_batch *batch);
/* False if the batch has to roll back, since the one before it did. One that is followed must have
 * its locks by now: it would wait for the next in Postgres, while that waits for it here. */
MUST_CHECK bool haul_await_committing(struct haul_batch *batch);
/* After a failure, or before storing in parts: from now on it neither writes early nor lets the
 * next one. True if being early may have caused the failure. */
bool haul_retry(struct haul_batch *batch);
/* Lets the next one commit. The worker's return does that too. */
void haul_end(struct haul_batch *batch);

typedef void haul_worker(struct haul_batch *batch, const void *context);

/* Takes what the consumer has, or waits a moment for one message. Has each batch worked on, and
 * then moves the place past what was stored. */
void haul_in(struct haul *haul, struct kafka_place *place, haul_worker *work, const void *context);
