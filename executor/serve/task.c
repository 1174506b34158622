#include "executor/serve/task.h"
#include "common/clock.h"
#include "common/kafka_scan.h"
#include "common/log.h"
#include "executor/job_metrics.h"
#include "executor/report/report.h"
#include "executor/serve/outcome.h"
#include "executor/serve/recheck.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TASK_ARENA_BYTES (128 * MIB)

enum { FETCH_MS = 5000, SHORT_JOB_MS = 100 };

void task_free(struct task *task)
{
    free(task->text);
    free(task);
}
DEFINE_CLEANUP(struct task *, task_free)

static bool read_job(const struct job_source *source, const rd_kafka_message_t *message,
                     struct arena *arena, struct job *job, struct error *err)
{
    const struct str body = kafka_body(message);
    if (body.len > JOB_MESSAGE_BYTES)
        return fail(err, ERR_INVALID, "it is too large to be a job");
    if (!sign_verify(source->executor->warden_keys, SIGN_JOB, source->pool, body,
                     kafka_header(message, HEADER_SIGNATURE), err))
        return fail_context(err, "no key in executor.warden_keys signed it for this pool");
    if (!job_read(arena, body, job, err))
        return false;
    return str_equal(job->pool, source->pool) || fail(err, ERR_INVALID, "it is for another pool");
}

static bool keep_job(struct task *task, const rd_kafka_message_t *message, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(TASK_ARENA_BYTES);
    struct job job;
    if (!read_job(task->source, message, &arena, &job, err))
        return false;
    task->deadline = job.deadline;
    snprintf(task->agent, sizeof task->agent, "%.*s",
             STR_ARG(json_get_string(job.action, "agent")));
    if (!(task->text = malloc(message->len)))
        return fail(err, ERR_RETRY, "out of memory");
    memcpy(task->text, message->payload, task->len = message->len);
    return true;
}

/* For a task that will not be claimed, after that error. */
static void pass_over(struct task *task, const struct error *err)
{
    const struct job_source *source = task->source;
    const struct position at = task->place.position;
    const bool for_good = err->kind == ERR_INVALID;
    job_metrics.messages_dropped += for_good;
    log_warning("%s message %" PRId64 " of %s, partition %d: %s", for_good ? "dropped" : "put off",
                at.offset, kafka_name(source->executor->config, "jobs", source->pool).text,
                at.partition, err->text);
    (for_good ? offset_tracker_settle : offset_tracker_give_back)(source->offsets, &task->place);
}

struct task *task_read(const struct job_source *source, const rd_kafka_message_t *message)
{
    struct error err = {ERR_RETRY, "out of memory"};
    CLEANUP(task_freep) struct task *task = malloc(sizeof *task);
    if (task)
        *task = (struct task){source, .place.position = {message->partition, message->offset}};
    if (!task || !offset_tracker_open(source->offsets, &task->place, &err)) {
        log_error("%s", err.text);
        offset_tracker_give_back(source->offsets, NULL);
        return NULL;
    }
    if (keep_job(task, message, &err))
        return TAKE(task);
    pass_over(task, &err);
    return NULL;
}

size_t task_size(const struct task *task)
{
    return sizeof *task + task->len;
}

void task_drop_text(struct task *task)
{
    free(TAKE(task->text));
    task->len = 0;
}

struct fetch {
    const struct job_source *source;
    struct arena *arena;
    struct job *job;
};

static bool take_fetched(const rd_kafka_message_t *message, void *context, struct error *err)
{
    const struct fetch *fetch = context;
    return read_job(fetch->source, message, fetch->arena, fetch->job, err);
}

static bool open_job(const struct task *task, struct arena *arena, struct job *job,
                     struct error *err)
{
    if (task->text)
        return job_read(arena, (struct str){task->text, task->len}, job, err);
    const struct job_source *source = task->source;
    const struct config *config = source->executor->config;
    const struct position at = task->place.position;
    const struct kafka_scan scan = {
        .wait_ms = FETCH_MS, .visit = take_fetched, .context = &(struct fetch){source, arena, job}};
    return kafka_scan_one(config, kafka_name(config, "jobs", source->pool).text, at.partition,
                          at.offset, &scan, err);
}

static bool claim_job(struct task *task, struct lease *lease)
{
    const enum claim claim = lease_claim(lease);
    (claim == CLAIM_UNSETTLED ? offset_tracker_give_back
                              : offset_tracker_settle)(task->source->offsets, &task->place);
    job_metrics.claims_won += claim == CLAIM_WON;
    job_metrics.claims_lost += claim == CLAIM_LOST;
    job_metrics.claims_unsettled += claim == CLAIM_UNSETTLED;
    return claim == CLAIM_WON;
}

static void run_job(const struct executor_context *executor, struct claimed_job *claimed)
{
    const struct job *job = &claimed->job;
    log_info("job %.*s: running attempt %" PRId64, STR_ARG(job->name.id), job->name.attempt);
    const struct keeper keeper = lease_keeper(&claimed->lease);
    const struct runner_task run = {.action = job->action,
                                    .id = job->name.id,
                                    .request_id = job->request_id,
                                    .traceparent = job->traceparent,
                                    .keeper = job->wants_findings ? NULL : &keeper,
                                    .changes = job->changes,
                                    .stop_fd = claimed->lease.stop_fd,
                                    .tail = &claimed->lease.tail,
                                    .wants_findings = job->wants_findings};
    struct job_outcome *outcome = &claimed->outcome;
    *outcome = (struct job_outcome){.name = job->name, .nonce = str_from(claimed->lease.nonce.hex)};
    if (job->preview)
        outcome->is_stale = !recheck_run(executor->runner, &run, job->preview, &claimed->report);
    else
        runner_run(executor->runner, &run, &claimed->report);
    outcome->interrupted = lease_interruption(&claimed->lease);
}

static struct claimed_job *begin_job(const struct task *task, struct error *err)
{
    CLEANUP(claimed_job_freep) struct claimed_job *claimed = malloc(sizeof *claimed);
    if (!claimed) {
        error_set(err, ERR_RETRY, "out of memory");
        return NULL;
    }
    *claimed = (struct claimed_job){.arena = arena_with_limit(TASK_ARENA_BYTES),
                                    .lease = lease_for(task->source->executor, &claimed->job),
                                    .report = buf_with_limit(REPORT_BYTES)};
    return open_job(task, &claimed->arena, &claimed->job, err) ? TAKE(claimed) : NULL;
}

void task_carry_out(struct task *task, bool has_backlog)
{
    const struct executor_context *executor = task->source->executor;
    if (!task->text && clock_now() > task->deadline) {
        offset_tracker_settle(task->source->offsets, &task->place);
        return;
    }
    struct error err = {0};
    CLEANUP(claimed_job_freep) struct claimed_job *claimed = begin_job(task, &err);
    if (!claimed) {
        pass_over(task, &err);
        return;
    }
    int64_t took_ms = 0;
    {
        LOG_ABOUT(.id = claimed->job.name.id, .request_id = claimed->job.request_id,
                  .traceparent = claimed->job.traceparent);
        if (!claim_job(task, &claimed->lease))
            return;
        const int64_t began_at = clock_monotonic_ms();
        run_job(executor, claimed);
        took_ms = clock_monotonic_ms() - began_at;
    }
    histogram_add(&job_metrics.jobs, took_ms, 1);
    outcome_send(executor->outcome_sender, TAKE(claimed), has_backlog && took_ms < SHORT_JOB_MS);
}
