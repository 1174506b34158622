#include "executor/serve/lease.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "executor/system/await.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/timerfd.h>

enum {
    ASK_MS = 5000,
    FIRST_RETRY_MS = 100,
    LAST_RETRY_MS = 2000,
    BEAT_MS = 1000, /* also how long a stop order may take to arrive */
    PIECE_TRIES = 3,
    GRACE_MS = 5000, /* for running jobs, when the program is told to stop */
};

#define EXCHANGE_BYTES MIB

enum answer {
    ANSWER_NONE,     /* worth asking again */
    ANSWER_UNUSABLE, /* what answers at `url` is not our warden */
    ANSWER_FORBIDDEN,
    ANSWER_STOP,
    ANSWER_RUN,
};

struct lease lease_for(const struct executor_context *executor, const struct job *job)
{
    return (struct lease){.nonce = digest_random(),
                          .stop_fd = -1,
                          .tail = TAIL_EMPTY,
                          .executor = executor,
                          .job = job,
                          .done_fd = -1};
}

static bool send_claim(const struct lease *lease, struct str printed, struct job_piece piece,
                       struct arena *arena, int64_t timeout_ms, struct digest *sent,
                       struct http_reply *reply, struct error *err)
{
    CLEANUP(buf_release) struct buf claim = buf_with_limit(JOB_CLAIM_BYTES);
    job_put_claim(&claim,
                  &(struct job_claim){lease->job->name, str_from(lease->nonce.hex), clock_now(),
                                      .workspaces = str_from(lease->workspaces.hex),
                                      .piece = piece},
                  printed);
    struct str text;
    if (!buf_finish(&claim, &text, err))
        return false;
    *sent = digest_of(text);
    return executor_context_post(lease->executor, JOB_CLAIM_PATH, SIGN_CLAIM, text, timeout_ms,
                                 arena, reply, err);
}

static bool read_lease(const struct executor_context *executor, struct arena *arena,
                       struct digest claim, const struct http_reply *reply, struct job_lease *out,
                       struct error *err)
{
    if (reply->status != 200) {
        const bool passing = reply->status >= 500 || reply->status == 408 || reply->status == 429;
        return fail(err, passing ? ERR_RETRY : ERR_INVALID, "HTTP %ld from %s: %.*s", reply->status,
                    executor->url, STR_ARG(str_trim(str_slice(reply->body, 0, 300))));
    }
    if (!sign_verify(executor->warden_keys, SIGN_LEASE, str_from(executor->key.public_text),
                     reply->body, reply->signature, err) ||
        !job_read_lease(arena, reply->body, out, err))
        return fail_context(err, "the lease from %s", executor->url);
    return str_is(out->claim, claim.hex) ||
           fail(err, ERR_INVALID, "the lease from %s answers another claim", executor->url);
}

/* One claim or heartbeat. Moves lease->ends_at for ANSWER_RUN, and fills in `why` for the rest. */
static enum answer ask(struct lease *lease, int64_t timeout_ms, struct error *why)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(EXCHANGE_BYTES);
    const int64_t sent_at = clock_monotonic_ms();
    struct digest claim;
    struct http_reply reply;
    struct job_lease granted = {0};
    /* After a heartbeat that failed with output comes one without: the lease matters more. */
    CLEANUP(buf_release) struct buf printed = buf_with_limit(JOB_CLAIM_BYTES);
    const uint64_t sent = TAKE_LEAVING(lease->tail_sent, UINT64_MAX);
    const uint64_t sending = sent == UINT64_MAX ? 0 : tail_read(&lease->tail, sent, &printed);
    if (!printed.len)
        lease->tail_sent = sending;
    if (!send_claim(lease, (struct str){printed.ptr, printed.len}, (struct job_piece){0}, &arena,
                    timeout_ms, &claim, &reply, why))
        return ANSWER_NONE;
    if (!read_lease(lease->executor, &arena, claim, &reply, &granted, why)) {
        if (reply.status == 403)
            return ANSWER_FORBIDDEN;
        return why->kind == ERR_INVALID ? ANSWER_UNUSABLE : ANSWER_NONE;
    }
    if (!granted.run) {
        error_set(why, ERR_INVALID, "%.*s", STR_ARG(granted.reason));
        return ANSWER_STOP;
    }
    /* The last tenth is for killing the job, which must be gone before the warden gives it up. */
    const int64_t ends_at = sent_at + granted.lease_ms - granted.lease_ms / 10;
    if (ends_at <= clock_monotonic_ms()) {
        error_set(why, ERR_RETRY, "the warden took longer to answer than its lease lasts");
        return ANSWER_NONE;
    }
    lease->ends_at = ends_at;
    lease->tail_sent = sending;
    lease->beat_ms = MIN(BEAT_MS, granted.lease_ms / 4);
    return ANSWER_RUN;
}

static void stop_job_at(const struct lease *lease, int64_t when)
{
    const int64_t ms = MAX(when - clock_monotonic_ms(), 0);
    /* A time of zero would switch the timer off. */
    const struct itimerspec timer = {.it_value = {ms / 1000, ms % 1000 * 1000000 + 1}};
    REQUIRE(timerfd_settime(lease->stop_fd, 0, &timer, NULL) == 0);
}

/* False when the lease is no longer needed. */
static bool wait_for_beat(const struct lease *lease, int64_t *grace_end)
{
    struct pollfd events[] = {{lease->done_fd, POLLIN, 0}, {program_stop_fd(), POLLIN, 0}};
    const bool in_grace = *grace_end != INT64_MAX;
    poll(events, in_grace ? 1 : 2, (int)lease->beat_ms);
    if (!in_grace && program_stopping()) {
        *grace_end = clock_monotonic_ms() + GRACE_MS;
        stop_job_at(lease, MIN(lease->ends_at, *grace_end));
    }
    return !events[0].revents;
}

static void *beat(void *argument)
{
    struct lease *lease = argument;
    const struct str id = lease->job->name.id;
    LOG_ABOUT(.id = id, .request_id = lease->job->request_id,
              .traceparent = lease->job->traceparent);
    int64_t grace_end = INT64_MAX;
    bool warned = false;
    while (wait_for_beat(lease, &grace_end)) {
        struct error why = {0};
        const enum answer answer = ask(lease, MIN(ASK_MS, 2 * lease->beat_ms + BEAT_MS), &why);
        /* Heartbeats go on after the kill, because the outcome still needs the lease. */
        if (await_readable(lease->stop_fd, 0))
            continue;
        if (answer == ANSWER_RUN) {
            stop_job_at(lease, MIN(lease->ends_at, grace_end));
        } else if (answer == ANSWER_STOP || answer == ANSWER_FORBIDDEN) {
            lease->was_told_to_stop = true;
            stop_job_at(lease, 0);
            log_info("job %.*s: told to stop: %s", STR_ARG(id), why.text);
        } else if (!warned) {
            log_warning("job %.*s: cannot renew its lease, and will kill it when that ends: %s",
                        STR_ARG(id), why.text);
        }
        warned = answer != ANSWER_RUN;
    }
    return NULL;
}

static enum claim start_beating(struct lease *lease)
{
    stop_job_at(lease, lease->ends_at);
    lease->beating = pthread_create(&lease->heartbeat, NULL, beat, lease) == 0;
    if (!lease->beating) {
        log_error("job %.*s: cannot start a thread for its heartbeat",
                  STR_ARG(lease->job->name.id));
        stop_job_at(lease, 0); /* so it is reported as not started */
    }
    return CLAIM_WON;
}

static enum claim conclude(struct lease *lease, enum answer answer, const struct error *why)
{
    const struct job *job = lease->job;
    switch (answer) {
    case ANSWER_RUN:
        return start_beating(lease);
    case ANSWER_STOP:
        log_info("job %.*s: not ours to run: %s", STR_ARG(job->name.id), why->text);
        return CLAIM_LOST;
    case ANSWER_FORBIDDEN:
        log_error("job %.*s: the warden refuses this executor (%s). If it is not enrolled, run: "
                  "warden executor enrol NAME --key %s --pool %.*s",
                  STR_ARG(job->name.id), why->text, lease->executor->key.public_text,
                  STR_ARG(job->pool));
        return CLAIM_UNSETTLED;
    default:
        log_error("job %.*s: %s; check the settings url and executor.warden_keys",
                  STR_ARG(job->name.id), why->text);
        return CLAIM_UNSETTLED;
    }
}

enum claim lease_claim(struct lease *lease)
{
    const struct job *job = lease->job;
    lease->stop_fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    lease->done_fd = eventfd(0, EFD_CLOEXEC);
    if (lease->stop_fd < 0 || lease->done_fd < 0) {
        log_error("job %.*s: out of file descriptors", STR_ARG(job->name.id));
        return CLAIM_UNSETTLED;
    }
    struct error no_folder; /* the warden then fails the job, and tells the agent */
    if (!runner_workspaces(lease->executor->runner, job->action, &lease->workspaces, &no_folder)) {
        log_error("job %.*s: %s", STR_ARG(job->name.id), no_folder.text);
        lease->workspaces = (struct digest){JOB_NO_WORKSPACES};
    }
    /* Even a job that looks late is claimed once: the warden's clock is the one that counts. */
    for (int64_t pause = FIRST_RETRY_MS; !program_stopping();
         pause = MIN(2 * pause, LAST_RETRY_MS)) {
        struct error why = {0};
        const enum answer answer = ask(lease, ASK_MS, &why);
        if (answer != ANSWER_NONE)
            return conclude(lease, answer, &why);
        if (clock_now() > job->deadline) {
            log_warning("job %.*s: its deadline has passed: %s", STR_ARG(job->name.id), why.text);
            return CLAIM_LOST;
        }
        if (pause == FIRST_RETRY_MS)
            log_warning("job %.*s: cannot claim it yet: %s", STR_ARG(job->name.id), why.text);
        program_pause(pause);
    }
    return CLAIM_UNSETTLED;
}

/* The heartbeat goes on meanwhile, so this leaves the lease's times alone. */
static bool send_piece(const struct lease *lease, struct job_piece piece, int64_t *until,
                       struct error *err)
{
    for (int tries = 1; !await_readable(lease->stop_fd, tries > 1 ? BEAT_MS : 0); tries++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(EXCHANGE_BYTES);
        struct digest claim;
        struct http_reply reply;
        struct job_lease answer = {0};
        if (send_claim(lease, STR(""), piece, &arena, ASK_MS, &claim, &reply, err) &&
            read_lease(lease->executor, &arena, claim, &reply, &answer, err)) {
            *until = *until ?: answer.kept_until;
            return answer.kept_until ||
                   fail(err, ERR_INVALID, "%.*s",
                        STR_ARG(answer.reason.len ? answer.reason
                                                  : STR("The warden did not take it.")));
        }
        if (tries == PIECE_TRIES) {
            log_warning("job %.*s: cannot hand its output over: %s", STR_ARG(lease->job->name.id),
                        err->text);
            return fail(err, ERR_RETRY, "The warden could not be reached.");
        }
    }
    return fail(err, ERR_RETRY, "The job was stopped.");
}

static bool keep_part(void *lease, struct str name, struct str bytes, int64_t *until,
                      struct error *err)
{
    CLEANUP(buf_release) struct buf base64 = buf_with_limit(JOB_CLAIM_BYTES);
    *until = 0;
    for (size_t at = 0; at < bytes.len; at += KEPT_PIECE_BYTES) {
        struct job_piece piece = {name, (int64_t)at, .size = (int64_t)bytes.len};
        buf_clear(&base64);
        digest_add_base64(&base64, str_slice(bytes, at, at + KEPT_PIECE_BYTES));
        if (!buf_finish(&base64, &piece.base64, err) || !send_piece(lease, piece, until, err))
            return false;
    }
    return *until || fail(err, ERR_INVALID, "Nothing of it passed the filter.");
}

struct keeper lease_keeper(struct lease *lease)
{
    return (struct keeper){keep_part, lease};
}

struct str lease_interruption(const struct lease *lease)
{
    if (!await_readable(lease->stop_fd, 0) || lease->was_told_to_stop)
        return STR("");
    return program_stopping() ? STR("The executor was shut down.")
                              : STR("The executor could not renew its lease: the warden or its "
                                    "database was away.");
}

void lease_end(struct lease *lease)
{
    if (lease->beating) {
        eventfd_write(lease->done_fd, 1);
        pthread_join(lease->heartbeat, NULL);
    }
    tail_release(&lease->tail);
    closep(&lease->stop_fd);
    closep(&lease->done_fd);
}
