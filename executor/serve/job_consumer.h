/* job_consumer - read one pool's jobs, and hand each to a free slot.
 *
 * Kafka gives a partition to one member of a group. So an executor that cannot take its jobs,
 * because it stays full or the warden refuses it, leaves the group and lets the others have them.
 */
#pragma once
#include "executor/serve/worker_pool.h"

struct job_consumer {
    const struct executor_context *executor;
    struct worker_pool *workers;
    struct str pool;
    struct offset_tracker *offsets; /* must outlive the worker pool */
};

/* Returns when the program stops. */
MUST_CHECK bool job_consumer_run(const struct job_consumer *consumer, struct error *err);
