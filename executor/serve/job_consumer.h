/* job_consumer - read one pool's jobs as they come, so that the slots can serve agents in turn.
 *
 * Kafka gives a partition to one member of a group. So an executor that cannot take its jobs leaves
 * the group and lets the others have them: if the warden refuses it, or if it stays busy and there
 * are others.
 */
#pragma once
#include "executor/serve/worker_pool.h"

struct job_consumer {
    struct job_source source; /* must outlive the worker pool */
    struct worker_pool *workers;
};

/* Returns when the program stops. */
MUST_CHECK bool job_consumer_run(const struct job_consumer *consumer, struct error *err);
