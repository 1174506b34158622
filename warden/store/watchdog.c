#include "warden/store/watchdog.h"
#include "common/clock.h"
#include "common/log.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

enum { ROUND_MS = 500 };

struct watchdog {
    int64_t limit_ms;
    int done_fd;
    pthread_t thread;
    pthread_mutex_t lock;
    struct watchdog_entry *posts;
};

static void *keep_watch(void *argument)
{
    struct watchdog *watchdog = argument;
    while (poll(&(struct pollfd){.fd = watchdog->done_fd, .events = POLLIN}, 1, ROUND_MS) <= 0) {
        pthread_mutex_lock(&watchdog->lock);
        for (struct watchdog_entry *post = watchdog->posts; post; post = post->next) {
            const int64_t since = post->waiting_since;
            if (since && clock_monotonic_ms() - since > watchdog->limit_ms) {
                log_warning("Postgres has been silent for longer than postgres_timeout; giving the "
                            "connection up");
                shutdown(post->fd, SHUT_RDWR);
            }
        }
        pthread_mutex_unlock(&watchdog->lock);
    }
    return NULL;
}

bool watchdog_new(int64_t limit_ms, struct watchdog **out, struct error *err)
{
    CLEANUP(freep) struct watchdog *watchdog = malloc(sizeof *watchdog);
    if (!watchdog)
        return fail(err, ERR_RETRY, "out of memory");
    *watchdog = (struct watchdog){.limit_ms = limit_ms,
                                  .done_fd = eventfd(0, EFD_CLOEXEC),
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    if (watchdog->done_fd < 0)
        return fail_errno(err, "eventfd");
    if (pthread_create(&watchdog->thread, NULL, keep_watch, watchdog) != 0) {
        closep(&watchdog->done_fd);
        return fail(err, ERR_RETRY, "cannot start a thread");
    }
    *out = TAKE(watchdog);
    return true;
}

void watchdog_free(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    eventfd_write(watchdog->done_fd, 1);
    pthread_join(watchdog->thread, NULL);
    closep(&watchdog->done_fd);
    free(watchdog);
}

bool watchdog_join(struct watchdog *watchdog, struct watchdog_entry *post, int socket,
                   struct error *err)
{
    if (!watchdog)
        return true;
    post->fd = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (post->fd < 0)
        return fail(err, ERR_RETRY, "out of file descriptors");
    post->watchdog = watchdog;
    pthread_mutex_lock(&watchdog->lock);
    post->next = watchdog->posts;
    watchdog->posts = post;
    pthread_mutex_unlock(&watchdog->lock);
    return true;
}

void watchdog_leave(struct watchdog_entry *post)
{
    struct watchdog *watchdog = TAKE(post->watchdog);
    if (!watchdog)
        return;
    pthread_mutex_lock(&watchdog->lock);
    struct watchdog_entry **link = &watchdog->posts;
    while (*link != post)
        link = &(*link)->next;
    *link = post->next;
    pthread_mutex_unlock(&watchdog->lock);
    closep(&post->fd);
}

struct watchdog_entry *watchdog_wait(struct watchdog_entry *post)
{
    if (post->waiting_since)
        return NULL;
    post->waiting_since = clock_monotonic_ms();
    return post;
}

void watchdog_wait_over(struct watchdog_entry **post)
{
    if (*post)
        (*post)->waiting_since = 0;
}
