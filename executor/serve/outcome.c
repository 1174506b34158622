#include "executor/serve/outcome.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "executor/job_metrics.h"
#include "executor/system/await.h"
#include "executor/system/thread.h"

#include <stdlib.h>
#include <string.h>

/* Tries, before an outcome that the broker itself turns down gives up its slot and its lease. */
enum { REFUSALS = 60 };
enum { LINGER_MS = 25, BATCH_JOBS = 32 };
#define BATCH_ARENA_BYTES (JOB_MESSAGE_BYTES * 2 * BATCH_JOBS)

struct outcome_sender {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct claimed_job *waiting[BATCH_JOBS];
    size_t count;
    bool closing;
    pthread_t thread;
};

void claimed_job_free(struct claimed_job *claimed)
{
    lease_end(&claimed->lease);
    buf_release(&claimed->report);
    arena_release(&claimed->arena);
    free(claimed);
}

static bool make_message(const struct claimed_job *claimed, struct arena *arena,
                         struct kafka_message *out, struct error *err)
{
    const struct executor_context *executor = claimed->lease.executor;
    const struct str self = str_from(executor->key.public_text);
    CLEANUP(buf_release) struct buf body = buf_with_limit(JOB_MESSAGE_BYTES);
    struct signature *signature = ARENA_NEW(arena, struct signature, 1, err);
    struct str report;
    if (!signature || !buf_finish(&claimed->report, &report, err))
        return false;
    job_put_outcome(&body, &claimed->outcome, report);
    *out = (struct kafka_message){.topic = executor->outcomes.text, .key = claimed->job.name.id};
    if (!arena_copy_buf(arena, &body, &out->body, err) ||
        !sign_message(&executor->key, SIGN_OUTCOME, self, out->body, signature, err))
        return false;
    out->headers[0] = (struct kafka_header){HEADER_EXECUTOR, self};
    out->headers[1] = (struct kafka_header){HEADER_SIGNATURE, str_from(signature->text)};
    return true;
}

static bool send_together(struct claimed_job *const *jobs, size_t count, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(BATCH_ARENA_BYTES);
    struct kafka_message *messages = ARENA_NEW(&arena, struct kafka_message, count, err);
    for (size_t i = 0; messages && i < count; i++)
        if (!make_message(jobs[i], &arena, &messages[i], err))
            return false;
    if (!messages || !kafka_send(jobs[0]->lease.executor->producer, messages, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct job *job = &jobs[i]->job;
        LOG_ABOUT(.id = job->name.id, .request_id = job->request_id,
                  .traceparent = job->traceparent);
        log_info("job %.*s: reported", STR_ARG(job->name.id));
    }
    return true;
}

static void deliver(struct claimed_job *claimed)
{
    const struct str id = claimed->job.name.id;
    LOG_ABOUT(.id = id, .request_id = claimed->job.request_id,
              .traceparent = claimed->job.traceparent);
    for (int tries = 1;; tries++) {
        const bool last = program_stopping() || claimed->report.state != BUF_OK;
        struct error err = {0};
        if (send_together(&claimed, 1, &err))
            return;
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

/* After a failure each goes alone, so that one which is turned down loses no other. */
static void deliver_all(struct claimed_job *const *jobs, size_t count)
{
    const bool are_sent = send_together(jobs, count, &(struct error){0});
    for (size_t i = 0; i < count; i++) {
        if (!are_sent)
            deliver(jobs[i]);
        claimed_job_free(jobs[i]);
    }
}

static void *send_batches(void *argument)
{
    struct outcome_sender *sender = argument;
    pthread_mutex_lock(&sender->lock);
    while (sender->count || !sender->closing) {
        if (!sender->count) {
            pthread_cond_wait(&sender->changed, &sender->lock);
            continue;
        }
        const struct timespec end = await_deadline(LINGER_MS);
        while (sender->count < BATCH_JOBS && await_condition(&sender->changed, &sender->lock, end))
            continue;
        struct claimed_job *jobs[BATCH_JOBS];
        memcpy(jobs, sender->waiting, sizeof jobs);
        const size_t count = TAKE_LEAVING(sender->count, 0);
        pthread_mutex_unlock(&sender->lock);
        deliver_all(jobs, count);
        pthread_mutex_lock(&sender->lock);
    }
    pthread_mutex_unlock(&sender->lock);
    return NULL;
}

bool outcome_sender_new(struct outcome_sender **out, struct error *err)
{
    CLEANUP(freep) struct outcome_sender *sender = malloc(sizeof *sender);
    if (!sender)
        return fail(err, ERR_RETRY, "out of memory");
    *sender = (struct outcome_sender){.lock = PTHREAD_MUTEX_INITIALIZER,
                                      .changed = PTHREAD_COND_INITIALIZER};
    if (!thread_start(&sender->thread, send_batches, sender, "for outcomes", err))
        return false;
    *out = TAKE(sender);
    return true;
}

void outcome_sender_free(struct outcome_sender *sender)
{
    if (!sender)
        return;
    pthread_mutex_lock(&sender->lock);
    sender->closing = true;
    pthread_cond_signal(&sender->changed);
    pthread_mutex_unlock(&sender->lock);
    pthread_join(sender->thread, NULL);
    free(sender);
}

static bool leave_to_wait(struct outcome_sender *sender, struct claimed_job *claimed)
{
    pthread_mutex_lock(&sender->lock);
    const bool has_room = sender->count < BATCH_JOBS;
    if (has_room)
        sender->waiting[sender->count++] = claimed;
    if (sender->count == 1 || sender->count == BATCH_JOBS)
        pthread_cond_signal(&sender->changed);
    pthread_mutex_unlock(&sender->lock);
    return has_room;
}

void outcome_send(struct outcome_sender *sender, struct claimed_job *claimed, bool may_wait)
{
    if (may_wait && leave_to_wait(sender, claimed))
        return;
    deliver(claimed);
    claimed_job_free(claimed);
}
