#include "warden/intake/long_poll.h"
#include "common/clock.h"
#include "common/program.h"
#include "warden/runtime/backoff.h"
#include "warden/store/requests.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

/* Most jobs end within moments, and people take minutes: we look less often as a wait goes on. */
enum { SHORTEST_PAUSE_MS = 5, LONGEST_PAUSE_MS = 200, WAITED_PER_PAUSE = 8 };

struct waiter {
    LIST_ENTRY(waiter) link;
    struct str agent, id;
    int64_t since;
    int wake_fd;
};

struct long_poll {
    pthread_mutex_t lock;
    LIST_HEAD(, waiter) list; /* newest first */
    int arrivals;             /* readable when one has come since the task last looked */
};

bool long_poll_new(struct long_poll **out, struct error *err)
{
    CLEANUP(freep) struct long_poll *long_poll = malloc(sizeof *long_poll);
    if (!long_poll)
        return fail(err, ERR_RETRY, "out of memory");
    *long_poll = (struct long_poll){.lock = PTHREAD_MUTEX_INITIALIZER,
                                    .arrivals = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (long_poll->arrivals < 0)
        return fail_errno(err, "eventfd");
    *out = TAKE(long_poll);
    return true;
}

void long_poll_free(struct long_poll *long_poll)
{
    if (long_poll)
        closep(&long_poll->arrivals);
    free(long_poll);
}

static bool join(struct long_poll *long_poll, struct waiter *waiter)
{
    size_t all = 0, own = 0;
    pthread_mutex_lock(&long_poll->lock);
    for (struct waiter *w = LIST_FIRST(&long_poll->list); w; w = LIST_NEXT(w, link)) {
        all++;
        own += str_equal(w->agent, waiter->agent);
    }
    const bool room = all < LONG_POLL_MAX && own < LONG_POLL_MAX_PER_AGENT;
    if (room)
        LIST_INSERT_HEAD(&long_poll->list, waiter, link);
    pthread_mutex_unlock(&long_poll->lock);
    return room;
}

bool long_poll_wait(struct long_poll *long_poll, struct str agent, struct str id, int64_t ms,
                    int socket)
{
    CLEANUP(closep) const int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct waiter waiter = {
        .agent = agent, .id = id, .since = clock_monotonic_ms(), .wake_fd = wake_fd};
    if (wake_fd < 0 || !join(long_poll, &waiter))
        return false;
    eventfd_write(long_poll->arrivals, 1);

    struct pollfd ends[] = {
        {wake_fd, POLLIN, 0}, {program_stop_fd(), POLLIN, 0}, {socket, POLLRDHUP, 0}};
    poll(ends, ARRAY_LEN(ends), (int)ms);

    pthread_mutex_lock(&long_poll->lock);
    LIST_REMOVE(&waiter, link);
    pthread_mutex_unlock(&long_poll->lock);
    return true;
}

/* What is waited for, as it was at one moment. */
struct snapshot {
    struct row_id copies[LONG_POLL_MAX];
    struct str ids[LONG_POLL_MAX];
    size_t count;
    int64_t newest;
};

static void take_snapshot(struct long_poll *long_poll, struct snapshot *snapshot)
{
    snapshot->count = 0;
    pthread_mutex_lock(&long_poll->lock);
    for (struct waiter *w = LIST_FIRST(&long_poll->list); w; w = LIST_NEXT(w, link)) {
        char *copy = snapshot->copies[snapshot->count].text;
        snprintf(copy, sizeof(struct row_id), "%.*s", STR_ARG(w->id));
        if (snapshot->count == 0)
            snapshot->newest = w->since;
        snapshot->ids[snapshot->count++] = str_from(copy);
    }
    pthread_mutex_unlock(&long_poll->lock);
}

static bool wake_finished(const struct service *service, const struct snapshot *snapshot,
                          struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct str_list finished = {0};
    if (!txn_begin_snapshot(service->store, &txn, err) ||
        !requests_which_are_final(&txn, (struct str_list){snapshot->ids, snapshot->count},
                                  &finished, err) ||
        !txn_commit(&txn, err))
        return false;
    pthread_mutex_lock(&service->long_poll->lock);
    for (struct waiter *w = LIST_FIRST(&service->long_poll->list); w; w = LIST_NEXT(w, link)) {
        if (str_list_has(finished, w->id))
            eventfd_write(w->wake_fd, 1);
    }
    pthread_mutex_unlock(&service->long_poll->lock);
    return true;
}

static void pause_until_next_look(const struct long_poll *long_poll,
                                  const struct snapshot *snapshot)
{
    const int64_t share = (clock_monotonic_ms() - snapshot->newest) / WAITED_PER_PAUSE;
    const int ms = share < LONGEST_PAUSE_MS ? (int)share : LONGEST_PAUSE_MS;
    struct pollfd events[] = {{long_poll->arrivals, POLLIN, 0}, {program_stop_fd(), POLLIN, 0}};
    poll(events, ARRAY_LEN(events), snapshot->count ? ms : -1);
    eventfd_t count = 0;
    eventfd_read(long_poll->arrivals, &count);
}

bool long_poll_run(const struct service *service, struct error *err)
{
    struct backoff backoff = {.task = "waiting for results"};
    struct snapshot snapshot = {0};
    while (program_pause(SHORTEST_PAUSE_MS)) {
        take_snapshot(service->long_poll, &snapshot);
        if (snapshot.count && !wake_finished(service, &snapshot, err)) {
            backoff_wait(&backoff, err);
            continue;
        }
        backoff_over(&backoff);
        pause_until_next_look(service->long_poll, &snapshot);
    }
    return true;
}
