/* task - one job, from its message to its outcome.
 *
 * Trust:   a message is hostile until a warden's signature is found on it. Nothing runs unclaimed.
 * Errors:  are logged here. A job that cannot be claimed is given back, to be read again.
 * Threads: one at a time; a consumer reads it and a slot carries it out.
 */
#pragma once
#include "common/job.h"
#include "executor/serve/executor_context.h"
#include "executor/serve/offset_tracker.h"

struct task {
    struct arena arena;
    struct job job;
    struct offset_tracker *offsets;
    struct position position;
    struct task *next; /* for whoever holds it */
};

/* `message` is hostile. Enters it in the offset tracker. NULL, with the cause logged, unless it is
 * a job that a warden signed for this pool. */
struct task *task_read(const struct executor_context *executor, struct str pool,
                       struct offset_tracker *offsets, const rd_kafka_message_t *message);

/* Each of these closes the task's entry in the offset tracker, and frees it. */
void task_carry_out(const struct executor_context *executor, struct task *task);
void task_give_back(struct task *task);
