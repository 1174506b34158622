#include "warden/intake/long_poll.h"
#include "common/clock.h"
#include "common/program.h"
#include "warden/runtime/backoff.h"
#include "warden/runtime/health.h"
#include "warden/store/counters.h"
#include "warden/store/mcp_calls.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* Most jobs end within moments, and people take minutes. The pauses are powers of two and the looks
 * fall on their multiples, so that waiters share queries. */
enum { SHORTEST_PAUSE_MS = 8, WAITED_PER_PAUSE = 8, LONGEST_PAUSE_MS = 256 };
enum { CROWD = 1000, LONGEST_PAUSE_IN_CROWD_MS = 1024 };
enum { ROUND_MS = 4, BUCKETS = 4096 };
#define ROUND_BYTES (64 * MIB)

LIST_HEAD(waiters, long_poll_waiter);

struct long_poll {
    int arrivals; /* readable when the task has to look sooner than it meant to */
    int hang_ups; /* an epoll of the waiters' sockets */

    pthread_mutex_t lock;
    struct waiters buckets[BUCKETS]; /* by id */
    size_t count, mcp_count;
    int64_t next_round;
    bool has_stopped;
};

static struct waiters *bucket_of(struct long_poll *long_poll, struct str id)
{
    size_t hash = 0;
    for (size_t i = 0; i < id.len; i++)
        hash = 31 * hash + (unsigned char)id.ptr[i];
    return &long_poll->buckets[hash % BUCKETS];
}

static void wake(struct long_poll *long_poll, struct long_poll_waiter *waiter)
{
    LIST_REMOVE(waiter, link);
    long_poll->mcp_count -= waiter->mcp_holder.len > 0;
    health_note_waiting(--long_poll->count);
    if (waiter->socket >= 0)
        epoll_ctl(long_poll->hang_ups, EPOLL_CTL_DEL, waiter->socket, NULL);
    waiter->waker.wake(waiter->waker.context);
}

static void wake_for(void *context, struct str id)
{
    struct long_poll *long_poll = context;
    pthread_mutex_lock(&long_poll->lock);
    for (struct long_poll_waiter *next = LIST_FIRST(bucket_of(long_poll, id)), *at; (at = next);) {
        next = LIST_NEXT(at, link);
        if (str_equal(at->id, id))
            wake(long_poll, at);
    }
    pthread_mutex_unlock(&long_poll->lock);
}

bool long_poll_new(struct long_poll **out, struct error *err)
{
    struct long_poll *long_poll = *out = calloc(1, sizeof *long_poll);
    if (!long_poll)
        return fail(err, ERR_RETRY, "out of memory");
    pthread_mutex_init(&long_poll->lock, NULL);
    long_poll->arrivals = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    long_poll->hang_ups = epoll_create1(EPOLL_CLOEXEC);
    if (long_poll->arrivals < 0 || long_poll->hang_ups < 0)
        return fail_errno(err, "cannot prepare for waiting calls");
    counters_tell_of_ends(wake_for, long_poll);
    return true;
}

void long_poll_free(struct long_poll *long_poll)
{
    if (!long_poll)
        return;
    counters_tell_of_ends(NULL, NULL);
    closep(&long_poll->arrivals);
    closep(&long_poll->hang_ups);
    free(long_poll);
}

static void plan_look(const struct long_poll *long_poll, struct long_poll_waiter *waiter,
                      int64_t now)
{
    const int64_t longest = long_poll->count > CROWD ? LONGEST_PAUSE_IN_CROWD_MS : LONGEST_PAUSE_MS;
    int64_t pause = SHORTEST_PAUSE_MS;
    while (pause < longest && 2 * pause * WAITED_PER_PAUSE <= now - waiter->since)
        pause *= 2;
    waiter->next_look = waiter->id.len ? (now / pause + 1) * pause : INT64_MAX;
}

void long_poll_wait(struct long_poll *long_poll, struct long_poll_waiter *waiter)
{
    pthread_mutex_lock(&long_poll->lock);
    LIST_INSERT_HEAD(bucket_of(long_poll, waiter->id), waiter, link);
    long_poll->mcp_count += waiter->mcp_holder.len > 0;
    health_note_waiting(++long_poll->count);
    plan_look(long_poll, waiter, clock_monotonic_ms());
    if (MIN(waiter->next_look, waiter->until) < long_poll->next_round) {
        long_poll->next_round = MIN(waiter->next_look, waiter->until);
        eventfd_write(long_poll->arrivals, 1);
    }
    /* If this fails, a hang-up is noticed when the time is up. */
    struct epoll_event event = {.events = EPOLLRDHUP, .data.ptr = waiter};
    if (waiter->socket >= 0)
        epoll_ctl(long_poll->hang_ups, EPOLL_CTL_ADD, waiter->socket, &event);
    if (long_poll->has_stopped)
        wake(long_poll, waiter);
    pthread_mutex_unlock(&long_poll->lock);
}

struct round {
    struct arena arena;
    struct str_list asked; /* the holders that owe a sign of life, sorted */
    struct str *ids;       /* to look at */
    size_t count;
};

static void wake_hung_up(struct long_poll *long_poll)
{
    for (struct epoll_event event; epoll_wait(long_poll->hang_ups, &event, 1, 0) == 1;)
        wake(long_poll, event.data.ptr);
}

/* Wakes those that need no look, and notes those that are due for one. A waiter for whose id there
 * is no memory gets the next. */
static void visit_all(struct long_poll *long_poll, struct round *round, int64_t now)
{
    struct error ignored = {0};
    pthread_mutex_lock(&long_poll->lock);
    wake_hung_up(long_poll);
    long_poll->next_round = INT64_MAX;
    for (size_t i = 0; i < BUCKETS && long_poll->count; i++) {
        for (struct long_poll_waiter *next = LIST_FIRST(&long_poll->buckets[i]), *at;
             (at = next);) {
            next = LIST_NEXT(at, link);
            const bool is_asked = str_sorted_has(round->asked, at->mcp_holder);
            if (is_asked || now >= at->until) {
                at->timed_out = !is_asked && !long_poll->has_stopped;
                wake(long_poll, at);
                continue;
            }
            struct str id = {0};
            if (now >= at->next_look && arena_copy(&round->arena, at->id, &id, &ignored) &&
                ARENA_PUSH(&round->arena, round->ids, round->count, &ignored)) {
                round->ids[round->count - 1] = id;
                plan_look(long_poll, at, now);
            }
            long_poll->next_round = MIN(long_poll->next_round, MIN(at->next_look, at->until));
        }
    }
    pthread_mutex_unlock(&long_poll->lock);
}

static bool wake_finished(const struct service *service, const struct round *round,
                          struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct str_list finished = {0};
    if (!txn_begin_snapshot(service->store, &txn, err) ||
        !requests_which_are_final(&txn, str_sort(round->ids, round->count), &finished, err) ||
        !txn_commit(&txn, err))
        return false;
    for (size_t i = 0; i < finished.count; i++)
        wake_for(service->long_poll, finished.items[i]);
    return true;
}

static void release_round(struct round *round)
{
    arena_release(&round->arena);
}

static bool take_round(const struct service *service, bool asks_of_mcp, struct error *err)
{
    CLEANUP(release_round) struct round round = {.arena = arena_with_limit(ROUND_BYTES)};
    CLEANUP(txn_end) struct txn txn = {0};
    const bool ok =
        !asks_of_mcp || (txn_begin_snapshot(service->store, &txn, err) &&
                         mcp_calls_list_asked(&txn, &round.asked, err) && txn_commit(&txn, err));
    visit_all(service->long_poll, &round, clock_monotonic_ms());
    txn_end(&txn);
    return ok && (round.count == 0 || wake_finished(service, &round, err));
}

/* Returns whether MCP calls are waiting. */
static bool await_round(struct long_poll *long_poll)
{
    struct pollfd events[] = {{long_poll->arrivals, POLLIN, 0},
                              {long_poll->hang_ups, POLLIN, 0},
                              {program_stop_fd(), POLLIN, 0}};
    for (;;) {
        eventfd_read(long_poll->arrivals, &(eventfd_t){0});
        pthread_mutex_lock(&long_poll->lock);
        wake_hung_up(long_poll);
        const int64_t left = long_poll->next_round - clock_monotonic_ms();
        const bool has_mcp = long_poll->mcp_count > 0;
        pthread_mutex_unlock(&long_poll->lock);
        if (left <= 0 || program_stopping())
            return has_mcp;
        poll(events, ARRAY_LEN(events), (int)MIN(left, HOUR_MS));
    }
}

bool long_poll_run(const struct service *service, struct error *err)
{
    struct long_poll *long_poll = service->long_poll;
    struct backoff backoff = {.task = "waiting for results"};
    for (int64_t asked_at = 0; program_pause(ROUND_MS);) {
        const bool asks_of_mcp =
            await_round(long_poll) && clock_monotonic_ms() - asked_at >= LONGEST_PAUSE_MS / 2;
        asked_at = asks_of_mcp ? clock_monotonic_ms() : asked_at;
        if (!program_stopping())
            backoff_after(&backoff, take_round(service, asks_of_mcp, err), err);
    }
    pthread_mutex_lock(&long_poll->lock);
    long_poll->has_stopped = true;
    pthread_mutex_unlock(&long_poll->lock);
    visit_all(long_poll, &(struct round){0}, INT64_MAX);
    return true;
}
