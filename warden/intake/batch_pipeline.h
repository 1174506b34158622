/* batch_pipeline - the messages that gathered while the last ones were being stored, cut into
 * batches.
 *
 * Several threads work on a large run, each on a batch, in three steps: judging, writing and
 * committing. For one partition only one batch writes at a time and only one commits, both in
 * order. So a batch may write before the last has committed, and then does not see its rows.
 * Whatever they share is behind a lock or a unique index, so the later one waits, or fails and
 * tries again in its turn.
 */
#pragma once
#include "common/kafka.h"

struct pipeline;
MUST_CHECK bool pipeline_new(struct pipeline **out, struct error *err); /* free() it */

struct pipeline_batch {
    rd_kafka_message_t *const *records;
    size_t count;
    size_t stored;    /* how many of the first; the worker counts them */
    bool is_followed; /* by another of its partitions */

    /* The rest is the pipeline's. */
    struct pipeline *pipeline;
    const struct pipeline_batch *before; /* in its partition group */
    enum pipeline_step {
        PIPELINE_WRITING,
        PIPELINE_COMMITTING,
        PIPELINE_RETRYING,
        PIPELINE_ENDED
    } step;
    bool is_early; /* it began to write before the one before had ended */
};

/* False if the batch must be left, since one before it was. */
MUST_CHECK bool pipeline_await_writing(struct pipeline_batch *batch);
/* Lets the next one write. One that is followed must have its locks by now: it would wait for the
 * next in Postgres, while that waits for it here. */
void pipeline_end_writing(struct pipeline_batch *batch);
/* False if the batch has to roll back, since the one before it did. */
MUST_CHECK bool pipeline_await_committing(struct pipeline_batch *batch);
/* After a failure, or before storing in parts: from now on it neither writes early nor lets the
 * next one. True if being early may have caused the failure. */
bool pipeline_retry(struct pipeline_batch *batch);
/* Lets the next one commit. The worker's return does that too. */
void pipeline_end(struct pipeline_batch *batch);

typedef void pipeline_worker(struct pipeline_batch *batch, const void *context);

/* The most that a run's messages may hold, without the last. */
#define PIPELINE_BYTES (8 * MIB)

/* Has each batch worked on. False unless all were stored. */
MUST_CHECK bool pipeline_run(struct pipeline *pipeline, rd_kafka_message_t *const *records,
                             size_t count, pipeline_worker *work, const void *context);
