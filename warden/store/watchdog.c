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
    struct watchdog_entry *entries;
};

static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;
    while (poll(&(struct pollfd){.fd = watchdog->done_fd, .events = POLLIN}, 1, ROUND_MS) <= 0) {
        pthread_mutex_lock(&watchdog->lock);
        for (struct watchdog_entry *entry = watchdog->entries; entry; entry = entry->next) {
            const int64_t since = entry->waiting_since;
            if (since && clock_monotonic_ms() - since > watchdog->limit_ms) {
                log_warning("Postgres has been silent for longer than postgres_timeout; giving the "
                            "connection up");
                shutdown(entry->fd, SHUT_RDWR);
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
    if (pthread_create(&watchdog->thread, NULL, watch, watchdog) != 0) {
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

bool watchdog_join(struct watchdog *watchdog, struct watchdog_entry *entry, int socket,
                   struct error *err)
{
    if (!watchdog)
        return true;
    entry->fd = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (entry->fd < 0)
        return fail(err, ERR_RETRY, "out of file descriptors");
    entry->watchdog = watchdog;
    pthread_mutex_lock(&watchdog->lock);
    entry->next = watchdog->entries;
    watchdog->entries = entry;
    pthread_mutex_unlock(&watchdog->lock);
    return true;
}

void watchdog_leave(struct watchdog_entry *entry)
{
    struct watchdog *watchdog = TAKE(entry->watchdog);
    if (!watchdog)
        return;
    pthread_mutex_lock(&watchdog->lock);
    struct watchdog_entry **link = &watchdog->entries;
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    pthread_mutex_unlock(&watchdog->lock);
    closep(&entry->fd);
}

struct watchdog_entry *watchdog_wait(struct watchdog_entry *entry)
{
    if (entry->waiting_since)
        return NULL;
    entry->waiting_since = clock_monotonic_ms();
    return entry;
}

void watchdog_wait_over(struct watchdog_entry **entry)
{
    if (*entry)
        (*entry)->waiting_since = 0;
}
