/* worker_pool - the slots of an executor: a thread each, which carries out one task at a time.
 *
 * Threads: any may offer.
 */
#pragma once
#include "executor/serve/task.h"

struct worker_pool;

MUST_CHECK bool worker_pool_new(const struct executor_context *executor, size_t size,
                                struct worker_pool **out, struct error *err);
/* Waits for the tasks that were taken. */
void worker_pool_free(struct worker_pool *pool);

/* True if a slot is free, or came free in time. It has then taken the task, if there is one. */
MUST_CHECK bool worker_pool_offer(struct worker_pool *pool, struct task *task, int64_t wait_ms);
