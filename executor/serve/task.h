/* task - one job, from its message to its outcome.
 *
 * Trust:   a message is hostile until a warden's signature is found on it. Nothing runs unclaimed.
 * Errors:  are logged here. A job that cannot be claimed is given back, to be read again.
 * Threads: one at a time; a consumer reads it and a slot carries it out.
 */
#pragma once
#include "common/job.h"
#include "common/turn_queue.h"
#include "executor/serve/executor_context.h"
#include "executor/serve/offset_tracker.h"

/* Where a pool's jobs come from. It outlives its tasks. */
struct job_source {
    const struct executor_context *executor;
    struct str pool;
    struct offset_tracker *offsets;
};

/* Many may wait, so it keeps only the job's text until it starts. */
struct task {
    const struct job_source *source;
    struct open_job place;
    int64_t deadline;
    char agent[65];
    char *text; /* NULL: it has to be fetched from Kafka again */
    size_t len;

    /* For whoever holds it. */
    struct turn turn;
    LIST_ENTRY(task) link;
};

/* `message` is hostile. Enters it in the offset tracker. NULL, with the cause logged, unless it is
 * a job that a warden signed for this pool. */
struct task *task_read(const struct job_source *source, const rd_kafka_message_t *message);
size_t task_size(const struct task *task); /* in memory */
void task_drop_text(struct task *task);

/* Closes the task's entry in the offset tracker. `has_backlog`: more of its agent's jobs wait. */
void task_carry_out(struct task *task, bool has_backlog);
/* Once that entry is closed. */
void task_free(struct task *task);
