#include "warden/web/timeouts.h"
#include "common/clock.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

enum { ROUND_MS = 200 };

struct timeout {
    LIST_ENTRY(timeout) link;
    int socket;
    _Atomic int64_t deadline;
};

struct timeouts {
    pthread_t thread;
    atomic_bool stopping;
    pthread_mutex_t lock; /* of the list */
    LIST_HEAD(, timeout) list;
};

static void *cut_off_overdue(void *argument)
{
    struct timeouts *all = argument;
    while (!all->stopping) {
        clock_sleep(ROUND_MS);
        const int64_t now = clock_monotonic_ms();
        pthread_mutex_lock(&all->lock);
        for (struct timeout *t = LIST_FIRST(&all->list); t; t = LIST_NEXT(t, link))
            if (t->deadline < now)
                shutdown(t->socket, SHUT_RDWR);
        pthread_mutex_unlock(&all->lock);
    }
    return NULL;
}

bool timeouts_start(struct timeouts **out, struct error *err)
{
    CLEANUP(freep) struct timeouts *all = malloc(sizeof *all);
    if (!all)
        return fail(err, ERR_RETRY, "no memory for the HTTP server");
    *all = (struct timeouts){.lock = PTHREAD_MUTEX_INITIALIZER};
    errno = pthread_create(&all->thread, NULL, cut_off_overdue, all);
    if (errno != 0)
        return fail_errno(err, "cannot start a thread");
    *out = TAKE(all);
    return true;
}

void timeouts_stop(struct timeouts *all)
{
    if (!all)
        return;
    all->stopping = true;
    pthread_join(all->thread, NULL);
    free(all);
}

struct timeout *timeout_add(struct timeouts *all, int socket, int64_t ms)
{
    struct timeout *timeout = calloc(1, sizeof *timeout);
    if (!timeout)
        return NULL;
    timeout->socket = socket;
    timeout_reset(timeout, ms);
    pthread_mutex_lock(&all->lock);
    LIST_INSERT_HEAD(&all->list, timeout, link);
    pthread_mutex_unlock(&all->lock);
    return timeout;
}

void timeout_remove(struct timeouts *all, struct timeout *timeout)
{
    pthread_mutex_lock(&all->lock);
    LIST_REMOVE(timeout, link);
    pthread_mutex_unlock(&all->lock);
    free(timeout);
}

void timeout_reset(struct timeout *timeout, int64_t ms)
{
    timeout->deadline = clock_monotonic_ms() + ms;
}

void timeout_suspend(struct timeout *timeout)
{
    timeout->deadline = INT64_MAX;
}
