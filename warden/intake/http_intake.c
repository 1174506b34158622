#include "warden/intake/http_intake.h"
#include "common/clock.h"
#include "warden/runtime/quota.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 3, BATCH_CALLS = 512, CALLS_PER_AGENT = 384, CALL_COST = 400 };
#define BATCH_COST MIB
/* A second batch beside a running one halves both, unless it is large or that one is held up. */
enum { WORTH_A_THREAD = BATCH_CALLS / 2, HELD_UP_MS = 20 };

struct http_intake {
    const struct service *service;
    pthread_t threads[THREADS];
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct turn_queue calls;
    size_t running;
    int64_t last_began; /* on the monotonic clock */
    bool is_stopping;
};

static void wait_briefly(struct http_intake *intake)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_nsec += HELD_UP_MS * 1000000L;
    end.tv_sec += end.tv_nsec / 1000000000L;
    end.tv_nsec %= 1000000000L;
    pthread_cond_clockwait(&intake->changed, &intake->lock, CLOCK_MONOTONIC, &end);
}

static bool may_begin(const struct http_intake *intake)
{
    return intake->running == 0 || intake->calls.waiting >= WORTH_A_THREAD ||
           clock_monotonic_ms() - intake->last_began >= HELD_UP_MS;
}

/* With the lock held. 0 at the stop. */
static size_t await_batch(struct http_intake *intake, struct agent_call *calls[static BATCH_CALLS])
{
    size_t count = 0;
    while (count == 0 && !intake->is_stopping) {
        intake->calls.taken_per_key =
            quota_disk_is_low(intake->service->quota) ? 1 : CALLS_PER_AGENT;
        const bool is_due = may_begin(intake);
        for (size_t cost = 0; is_due && count < BATCH_CALLS && cost < BATCH_COST &&
                              (calls[count] = turn_queue_take(&intake->calls));)
            cost += calls[count++]->turn.cost;
        if (count == 0 && (intake->calls.waiting || intake->running))
            wait_briefly(intake);
        else if (count == 0)
            pthread_cond_wait(&intake->changed, &intake->lock);
    }
    return count;
}

static void *take_batches(void *argument)
{
    struct http_intake *intake = argument;
    struct agent_call *calls[BATCH_CALLS];
    pthread_mutex_lock(&intake->lock);
    for (size_t count; (count = await_batch(intake, calls));) {
        const bool is_slowed = intake->calls.taken_per_key == 1;
        intake->running++;
        intake->last_began = clock_monotonic_ms();
        if (intake->calls.waiting)
            pthread_cond_signal(&intake->changed);
        pthread_mutex_unlock(&intake->lock);
        if (is_slowed)
            clock_sleep(QUOTA_SLOW_MS);
        agent_calls_run(intake->service, calls, count);

        pthread_mutex_lock(&intake->lock);
        intake->running--;
        for (size_t i = 0; i < count; i++) {
            turn_queue_release(&intake->calls, &calls[i]->turn);
            calls[i]->waker.wake(calls[i]->waker.context);
        }
    }
    pthread_mutex_unlock(&intake->lock);
    return NULL;
}

bool http_intake_start(const struct service *service, struct http_intake **out, struct error *err)
{
    struct http_intake *intake = *out = malloc(sizeof *intake);
    if (!intake)
        return fail(err, ERR_RETRY, "out of memory");
    *intake = (struct http_intake){
        .service = service, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    turn_queue_init(&intake->calls, CALLS_PER_AGENT);
    for (; intake->thread_count < THREADS; intake->thread_count++) {
        errno = pthread_create(&intake->threads[intake->thread_count], NULL, take_batches, intake);
        if (errno)
            return fail_errno(err, "cannot start a thread");
    }
    return true;
}

void http_intake_stop(struct http_intake *intake)
{
    if (!intake)
        return;
    pthread_mutex_lock(&intake->lock);
    intake->is_stopping = true;
    pthread_cond_broadcast(&intake->changed);
    pthread_mutex_unlock(&intake->lock);
    for (size_t i = 0; i < intake->thread_count; i++)
        pthread_join(intake->threads[i], NULL);
    free(intake);
}

void http_intake_add(struct http_intake *intake, struct agent_call *call)
{
    call->turn = (struct turn){.item = call, .cost = call->body.len + CALL_COST};
    call->outcome = AGENT_CALL_FAILED;
    pthread_mutex_lock(&intake->lock);
    /* Until its token is known, a caller is told from others by that. */
    const struct str key =
        call->bearer->name.len ? call->bearer->name : str_from(call->bearer->token.hex);
    const bool is_queued = turn_queue_add(&intake->calls, key, &call->turn, &call->failure);
    if (intake->calls.waiting == 1 || intake->calls.waiting == WORTH_A_THREAD)
        pthread_cond_signal(&intake->changed);
    pthread_mutex_unlock(&intake->lock);
    if (!is_queued)
        call->waker.wake(call->waker.context);
}
