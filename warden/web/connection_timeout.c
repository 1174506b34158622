#include "warden/web/connection_timeout.h"
#include "common/clock.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

enum { ROUND_MS = 200 };

struct watch {
    LIST_ENTRY(watch) link;
    int socket;
    _Atomic int64_t deadline;
};

struct connection_timeout {
    pthread_t thread;
    atomic_bool stopping;
    pthread_mutex_t lock; /* of the list */
    LIST_HEAD(, watch) watches;
};

static void *patrol(void *argument)
{
    struct connection_timeout *dog = argument;
    while (!dog->stopping) {
        clock_sleep(ROUND_MS);
        const int64_t now = clock_monotonic_ms();
        pthread_mutex_lock(&dog->lock);
        for (struct watch *w = LIST_FIRST(&dog->watches); w; w = LIST_NEXT(w, link))
            if (w->deadline < now)
                shutdown(w->socket, SHUT_RDWR);
        pthread_mutex_unlock(&dog->lock);
    }
    return NULL;
}

bool connection_timeout_start(struct connection_timeout **out, struct error *err)
{
    CLEANUP(freep) struct connection_timeout *dog = malloc(sizeof *dog);
    if (!dog)
        return fail(err, ERR_RETRY, "no memory for the HTTP server");
    *dog = (struct connection_timeout){.lock = PTHREAD_MUTEX_INITIALIZER};
    const int code = pthread_create(&dog->thread, NULL, patrol, dog);
    if (code != 0) {
        errno = code;
        return fail_errno(err, "cannot start a thread");
    }
    *out = TAKE(dog);
    return true;
}

void connection_timeout_stop(struct connection_timeout *dog)
{
    if (!dog)
        return;
    dog->stopping = true;
    pthread_join(dog->thread, NULL);
    free(dog);
}

struct watch *connection_timeout_add(struct connection_timeout *dog, int socket, int64_t ms)
{
    struct watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    watch->socket = socket;
    connection_timeout_allow(watch, ms);
    pthread_mutex_lock(&dog->lock);
    LIST_INSERT_HEAD(&dog->watches, watch, link);
    pthread_mutex_unlock(&dog->lock);
    return watch;
}

void connection_timeout_remove(struct connection_timeout *dog, struct watch *watch)
{
    pthread_mutex_lock(&dog->lock);
    LIST_REMOVE(watch, link);
    pthread_mutex_unlock(&dog->lock);
    free(watch);
}

void connection_timeout_allow(struct watch *watch, int64_t ms)
{
    watch->deadline = clock_monotonic_ms() + ms;
}

void connection_timeout_suspend(struct watch *watch)
{
    watch->deadline = INT64_MAX;
}
