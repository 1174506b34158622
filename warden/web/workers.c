#include "warden/web/workers.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum { MAX_THREADS = 256, THREADS_PER_KEY = 8, IDLE_SECONDS = 10 };

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_ended;
    struct turn_queue queue;
    size_t threads;
    size_t idle, called; /* those that wait for work; and how many of them are being woken */
    bool is_stopping;
};

bool workers_new(struct workers **out, struct error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return fail(err, ERR_RETRY, "no memory for the HTTP server");
    **out = (struct workers){.lock = PTHREAD_MUTEX_INITIALIZER,
                             .has_work = PTHREAD_COND_INITIALIZER,
                             .has_ended = PTHREAD_COND_INITIALIZER};
    turn_queue_init(&(*out)->queue, THREADS_PER_KEY);
    return true;
}

void workers_free(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->is_stopping = true;
    pthread_cond_broadcast(&workers->has_work);
    while (workers->threads)
        pthread_cond_wait(&workers->has_ended, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
    free(workers);
}

/* False if the thread is to end. */
static bool await_call(struct workers *workers)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_sec += IDLE_SECONDS;
    workers->idle++;
    for (int code = 0; !workers->called && !workers->is_stopping && code != ETIMEDOUT;)
        code = pthread_cond_clockwait(&workers->has_work, &workers->lock, CLOCK_MONOTONIC, &end);
    workers->idle--;
    if (!workers->called)
        return false;
    workers->called--;
    return true;
}

static void *take_work(void *argument)
{
    struct workers *workers = argument;
    pthread_detach(pthread_self());
    pthread_mutex_lock(&workers->lock);
    do {
        for (struct work *work; (work = turn_queue_take(&workers->queue));) {
            pthread_mutex_unlock(&workers->lock);
            work->run(work->context);
            pthread_mutex_lock(&workers->lock);
            turn_queue_release(&workers->queue, &work->turn);
            work->done(work->context);
        }
    } while (await_call(workers));
    workers->threads--;
    pthread_cond_signal(&workers->has_ended);
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

/* Where no further thread can be had, the work waits for a busy one. */
static bool call_thread(struct workers *workers, struct error *err)
{
    if (workers->idle > workers->called) {
        workers->called++;
        pthread_cond_signal(&workers->has_work);
    } else if (workers->threads < MAX_THREADS) {
        pthread_t thread;
        workers->threads += pthread_create(&thread, NULL, take_work, workers) == 0;
    }
    return workers->threads || fail(err, ERR_RETRY, "cannot start a thread");
}

bool workers_add(struct workers *workers, struct str key, struct work *work, struct error *err)
{
    work->turn = (struct turn){.item = work, .cost = TURN_COST};
    pthread_mutex_lock(&workers->lock);
    const bool has_its_threads =
        turn_queue_cost(&workers->queue, key) >= THREADS_PER_KEY * TURN_COST;
    const bool ok = turn_queue_add(&workers->queue, key, &work->turn, err) &&
                    (has_its_threads || call_thread(workers, err));
    if (!ok)
        turn_queue_release(&workers->queue, &work->turn);
    pthread_mutex_unlock(&workers->lock);
    return ok;
}
