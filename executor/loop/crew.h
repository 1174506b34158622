/* crew - the slots of an executor: a thread each, which carries out one task at a time.
 *
 * Threads: any may offer.
 */
#pragma once
#include "executor/loop/task.h"

struct crew;

MUST_CHECK bool crew_new(const struct station *station, size_t size, struct crew **out,
                         struct error *err);
/* Waits for the tasks that were taken. */
void crew_free(struct crew *crew);

/* True if a slot is free, or came free in time. It has then taken the task, if there is one. */
MUST_CHECK bool crew_offer(struct crew *crew, struct task *task, int64_t wait_ms);
