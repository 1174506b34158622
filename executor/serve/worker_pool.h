/* worker_pool - the slots of an executor, a thread each, and the jobs that wait for them.
 *
 * A free slot goes to the agent that has the fewest jobs running, and among equals to the one whose
 * turn it is. An agent's own jobs start in the order read. Of three slots or more, the last free
 * one is reserved for an agent that has none.
 *
 * Threads: any.
 */
#pragma once
#include "executor/serve/task.h"

struct worker_pool;

MUST_CHECK bool worker_pool_new(size_t size, struct worker_pool **out, struct error *err);
/* Waits for the tasks that have started. None may be waiting. */
void worker_pool_free(struct worker_pool *pool);

/* Takes the task over. */
void worker_pool_add(struct worker_pool *pool, struct task *task);
/* Drops the source's tasks that have not started: those of a partition from an offset on or, if
 * `from` is NULL, all. Their entries in the offset tracker are closed with `close`. */
void worker_pool_withdraw(struct worker_pool *pool, const struct job_source *source,
                          const struct position *from,
                          void (*close)(struct offset_tracker *, struct open_job *));

/* Whether the waiting tasks leave memory for another. */
bool worker_pool_has_room(struct worker_pool *pool);
/* For how long no slot has been free for every agent. 0 if one is now. */
int64_t worker_pool_busy_ms(struct worker_pool *pool);
