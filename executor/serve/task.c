#include "executor/serve/task.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "executor/job_metrics.h"
#include "executor/report/report.h"
#include "executor/serve/lease.h"
#include "executor/serve/recheck.h"

#include <inttypes.h>
#include <stdlib.h>

#define TASK_ARENA_BYTES (128 * MIB)

/* Tries, before an outcome that the broker itself turns down gives up its slot and its lease. */
enum { REFUSALS = 60 };

static void task_free(struct task *task)
{
    arena_release(&task->arena);
    free(task);
}
DEFINE_CLEANUP(struct task *, task_free)

static bool read_job(const struct executor_context *executor, struct str pool,
                     const rd_kafka_message_t *message, struct task *task, struct error *err)
{
    const struct str body = kafka_body(message);
    if (body.len > JOB_MESSAGE_BYTES)
        return fail(err, ERR_INVALID, "it is too large to be a job");
    if (!sign_verify(executor->warden_keys, SIGN_JOB, pool, body,
                     kafka_header(message, HEADER_SIGNATURE), err))
        return fail_context(err, "no key in executor.warden_keys signed it for this pool");
    if (!job_read(&task->arena, body, &task->job, err))
        return false;
    return str_equal(task->job.pool, pool) || fail(err, ERR_INVALID, "it is for another pool");
}

struct task *task_read(const struct executor_context *executor, struct str pool,
                       struct offset_tracker *offsets, const rd_kafka_message_t *message)
{
    const struct position position = {message->partition, message->offset};
    struct error err = {ERR_RETRY, "out of memory"};
    if (!offset_tracker_open(offsets, position, &err)) {
        log_error("%s", err.text);
        return NULL;
    }
    CLEANUP(task_freep) struct task *task = malloc(sizeof *task);
    if (task) {
        *task = (struct task){
            .arena = arena_with_limit(TASK_ARENA_BYTES), .offsets = offsets, .position = position};
        if (read_job(executor, pool, message, task, &err))
            return TAKE(task);
    }
    const bool for_good = err.kind == ERR_INVALID;
    job_metrics.messages_dropped += for_good;
    log_warning("%s message %" PRId64 " of %s, partition %d: %s", for_good ? "dropped" : "put off",
                position.offset, rd_kafka_topic_name(message->rkt), position.partition, err.text);
    (for_good ? offset_tracker_settle : offset_tracker_give_back)(offsets, position);
    return NULL;
}

static bool send_outcome(const struct executor_context *executor, const struct job_outcome *outcome,
                         const struct buf *report, struct error *err)
{
    const struct str self = str_from(executor->key.public_text);
    CLEANUP(buf_release) struct buf body = buf_with_limit(JOB_MESSAGE_BYTES);
    struct kafka_message message = {.topic = executor->outcomes.text, .key = outcome->name.id};
    struct str text;
    struct signature signature;
    if (!buf_finish(report, &text, err))
        return false;
    job_put_outcome(&body, outcome, text);
    if (!buf_finish(&body, &message.body, err) ||
        !sign_message(&executor->key, SIGN_OUTCOME, self, message.body, &signature, err))
        return false;
    message.headers[0] = (struct kafka_header){HEADER_EXECUTOR, self};
    message.headers[1] = (struct kafka_header){HEADER_SIGNATURE, str_from(signature.text)};
    return kafka_send(executor->producer, &message, 1, err);
}

/* Outlasts a broker that is away, for as long as the program runs. */
static void deliver(const struct executor_context *executor, const struct job_outcome *outcome,
                    const struct buf *report)
{
    const struct str id = outcome->name.id;
    for (int tries = 1;; tries++) {
        const bool last = program_stopping() || report->state != BUF_OK;
        struct error err = {0};
        if (send_outcome(executor, outcome, report, &err)) {
            log_info("job %.*s: reported", STR_ARG(id));
            return;
        }
        if (last || (err.kind == ERR_INVALID && tries >= REFUSALS)) {
            job_metrics.outcomes_lost++;
            log_error("job %.*s: its outcome is lost: %s", STR_ARG(id), err.text);
            return;
        }
        if (tries == 1)
            log_warning("job %.*s: cannot report yet: %s", STR_ARG(id), err.text);
        program_pause(SECOND_MS);
    }
}

void task_carry_out(const struct executor_context *executor, struct task *task)
{
    CLEANUP(task_freep) struct task *owned = task;
    const struct job *job = &owned->job;
    LOG_ABOUT(.id = job->name.id, .request_id = job->request_id);
    CLEANUP(lease_end) struct lease lease = lease_for(executor, job);
    const enum claim claim = lease_claim(&lease);
    (claim == CLAIM_UNSETTLED ? offset_tracker_give_back : offset_tracker_settle)(task->offsets,
                                                                                  task->position);
    job_metrics.claims_won += claim == CLAIM_WON;
    job_metrics.claims_lost += claim == CLAIM_LOST;
    job_metrics.claims_unsettled += claim == CLAIM_UNSETTLED;
    if (claim != CLAIM_WON)
        return;

    log_info("job %.*s: running attempt %" PRId64, STR_ARG(job->name.id), job->name.attempt);
    CLEANUP(buf_release) struct buf report = buf_with_limit(REPORT_BYTES);
    const int64_t began_at = clock_monotonic_ms();
    const struct runner_task run = {.action = job->action,
                                    .id = job->name.id,
                                    .request_id = job->request_id,
                                    .changes = job->changes,
                                    .stop_fd = lease.stop_fd,
                                    .wants_findings = job->wants_findings};
    struct job_outcome outcome = {.name = job->name, .nonce = str_from(lease.nonce.hex)};
    if (job->preview)
        outcome.is_stale = !recheck_run(executor->runner, &run, job->preview, &report);
    else
        runner_run(executor->runner, &run, &report);
    outcome.interrupted = lease_interruption(&lease);
    histogram_add(&job_metrics.jobs, clock_monotonic_ms() - began_at, 1);
    deliver(executor, &outcome, &report);
}

void task_give_back(struct task *task)
{
    offset_tracker_give_back(task->offsets, task->position);
    task_free(task);
}
