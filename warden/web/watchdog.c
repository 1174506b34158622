#include "warden/web/watchdog.h"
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

struct watchdog {
    pthread_t thread;
    atomic_bool stopping;
    pthread_mutex_t lock; /* of the list */
    LIST_HEAD(, watch) watches;
};

static void *patrol(void *argument)
{
    struct watchdog *dog = argument;
    while (!dog->stopping) {
        clock_sleep(ROUND_MS);
        const int64_t now = clock_steady();
        pthread_mutex_lock(&dog->lock);
        for (struct watch *w = LIST_FIRST(&dog->watches); w; w = LIST_NEXT(w, link))
            if (w->deadline < now)
                shutdown(w->socket, SHUT_RDWR);
        pthread_mutex_unlock(&dog->lock);
    }
    return NULL;
}

bool watchdog_start(struct watchdog **out, struct error *err)
{
    CLEANUP(freep) struct watchdog *dog = malloc(sizeof *dog);
    if (!dog)
        return fail(err, ERR_RETRY, "no memory for the HTTP server");
    *dog = (struct watchdog){.lock = PTHREAD_MUTEX_INITIALIZER};
    const int code = pthread_create(&dog->thread, NULL, patrol, dog);
    if (code != 0) {
        errno = code;
        return fail_errno(err, "cannot start a thread");
    }
    *out = TAKE(dog);
    return true;
}

void watchdog_stop(struct watchdog *dog)
{
    if (!dog)
        return;
    dog->stopping = true;
    pthread_join(dog->thread, NULL);
    free(dog);
}

struct watch *watchdog_add(struct watchdog *dog, int socket, int64_t ms)
{
    struct watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    watch->socket = socket;
    watchdog_allow(watch, ms);
    pthread_mutex_lock(&dog->lock);
    LIST_INSERT_HEAD(&dog->watches, watch, link);
    pthread_mutex_unlock(&dog->lock);
    return watch;
}

void watchdog_remove(struct watchdog *dog, struct watch *watch)
{
    pthread_mutex_lock(&dog->lock);
    LIST_REMOVE(watch, link);
    pthread_mutex_unlock(&dog->lock);
    free(watch);
}

void watchdog_allow(struct watch *watch, int64_t ms)
{
    watch->deadline = clock_steady() + ms;
}

void watchdog_suspend(struct watch *watch)
{
    watch->deadline = INT64_MAX;
}
