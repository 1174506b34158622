#include "executor/mcp/roster.h"

#include "common/clock.h"
#include "executor/system/await.h"
#include "executor/system/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PATROL_MS = 100,
    WAIT_MS = 10,
    BRIEF_WAIT_MS = 3000, /* less than it takes an executor with no free slot to leave its pool */
};

struct seat {
    struct instance instance; /* first. It belongs to whoever made the seat busy */
    enum { SEAT_FREE, SEAT_IDLE, SEAT_BUSY } state;
    struct digest key, agent;
    int64_t busy_since, idle_since, expires_at;
};

struct waiter {
    struct roster *roster;
    bool has_place;
    int64_t brief_deadline; /* holds while it has none */
};

struct roster {
    pthread_mutex_t lock;
    pthread_t patrol;
    int closing_fd; /* -1 until there is a patrol */
    size_t capacity, free_places;
    struct seat seats[];
};

#define SEAT_EACH(seat, roster)                                                              \
    for (struct seat *seat = (roster)->seats; (seat) < (roster)->seats + (roster)->capacity; \
         (seat)++)

static bool same(const struct digest *a, const struct digest *b)
{
    return strcmp(a->hex, b->hex) == 0;
}

static void occupy(struct seat *seat)
{
    seat->state = SEAT_BUSY;
    seat->busy_since = clock_steady();
}

/* Ending takes a while, so it is done without the lock. */
static void inspect(struct roster *roster, struct seat *seat)
{
    pthread_mutex_lock(&roster->lock);
    const bool leaves = seat->state == SEAT_IDLE &&
                        (clock_steady() >= seat->expires_at || instance_is_spent(&seat->instance));
    if (leaves)
        occupy(seat);
    pthread_mutex_unlock(&roster->lock);
    if (leaves) {
        instance_end(&seat->instance);
        roster_give_back(roster, &seat->instance, 0);
    }
}

static void *patrol(void *argument)
{
    struct roster *roster = argument;
    while (!await_readable(roster->closing_fd, PATROL_MS))
        SEAT_EACH (seat, roster)
            inspect(roster, seat);
    return NULL;
}

/* Not before the first call, so that an executor without MCP tools has no such thread. */
static bool ensure_patrol(struct roster *roster, struct error *err)
{
    if (roster->closing_fd >= 0)
        return true;
    roster->closing_fd = eventfd(0, EFD_CLOEXEC);
    if (roster->closing_fd < 0)
        return fail_errno(err, "cannot watch MCP servers");
    if (thread_start(&roster->patrol, patrol, roster, "to watch MCP servers", err))
        return true;
    close(TAKE_FD(roster->closing_fd));
    return false;
}

bool roster_new(size_t capacity, size_t places, struct roster **out, struct error *err)
{
    *out = calloc(1, sizeof **out + capacity * sizeof(struct seat));
    if (!*out)
        return fail(err, ERR_RETRY, "no memory for executor.mcp_instances");
    pthread_mutex_init(&(*out)->lock, NULL);
    (*out)->closing_fd = -1;
    (*out)->capacity = capacity;
    (*out)->free_places = places;
    return true;
}

void roster_free(struct roster *roster)
{
    if (roster && roster->closing_fd >= 0) {
        eventfd_write(roster->closing_fd, 1);
        pthread_join(roster->patrol, NULL);
        closep(&roster->closing_fd);
        const int64_t deadline = clock_steady() + INSTANCE_FAREWELL_MS;
        SEAT_EACH (seat, roster)
            instance_end_by(&seat->instance, deadline);
    }
    free(roster);
}

static size_t count_held(struct roster *roster, const struct digest *agent)
{
    size_t count = 0;
    SEAT_EACH (seat, roster)
        count += seat->state != SEAT_FREE && same(&seat->agent, agent);
    return count;
}

/* The asker counts with the instance that it is about to have, and takes none from an agent that
 * would then have fewer, unless it has none at all. */
static struct seat *make_way(struct roster *roster, const struct digest *asker)
{
    const size_t own = count_held(roster, asker);
    struct seat *chosen = NULL;
    size_t most = 0;
    SEAT_EACH (seat, roster) {
        const bool is_own = same(&seat->agent, asker);
        const size_t held = is_own ? own + 1 : count_held(roster, &seat->agent);
        if (seat->state != SEAT_IDLE || (!is_own && own && held <= own + 1))
            continue;
        if (!chosen || held > most || (held == most && seat->idle_since < chosen->idle_since)) {
            chosen = seat;
            most = held;
        }
    }
    return chosen;
}

/* The seat may be busy, or hold another instance. */
static struct seat *find_seat(struct roster *roster, const struct digest *key,
                              const struct digest *agent)
{
    struct seat *vacant = NULL;
    SEAT_EACH (seat, roster) {
        if (seat->state == SEAT_FREE)
            vacant = vacant ?: seat;
        else if (same(&seat->key, key))
            return seat;
    }
    return vacant ?: make_way(roster, agent);
}

/* With the lock held. The time counts from the start of the call that is in the way, so that a
 * backlog behind a server that hangs is turned away at once. */
static void queue_up(struct waiter *waiter, const struct seat *busy)
{
    if (!waiter->has_place && waiter->roster->free_places) {
        waiter->roster->free_places--;
        waiter->has_place = true;
    }
    if (busy)
        waiter->brief_deadline = MIN(waiter->brief_deadline, busy->busy_since + BRIEF_WAIT_MS);
}

static void waiter_leave(struct waiter *waiter)
{
    pthread_mutex_lock(&waiter->roster->lock);
    waiter->roster->free_places += waiter->has_place;
    pthread_mutex_unlock(&waiter->roster->lock);
}

/* Leaves *out NULL, with the reason, if the order has to wait. */
static bool try_take(struct waiter *waiter, const struct roster_order *order, struct seat **out,
                     struct error *err)
{
    struct roster *roster = waiter->roster;
    const struct digest agent = digest_of(order->agent);
    pthread_mutex_lock(&roster->lock);
    const bool watched = ensure_patrol(roster, err);
    struct seat *seat = watched ? find_seat(roster, &order->key, &agent) : NULL;
    *out = seat && (seat->state == SEAT_FREE || seat->state == SEAT_IDLE) ? seat : NULL;
    const bool is_current =
        *out && same(&seat->key, &order->key) && clock_steady() < seat->expires_at;
    if (*out) {
        occupy(seat);
        seat->key = order->key;
        seat->agent = agent;
    } else {
        queue_up(waiter, seat);
    }
    pthread_mutex_unlock(&roster->lock);

    if (*out && (!is_current || instance_is_spent(&seat->instance)))
        instance_end(&seat->instance);
    if (watched && !*out)
        error_set(err, ERR_RETRY, "%s",
                  seat ? "the MCP server is still busy with the session's earlier call; try "
                         "again when that has ended"
                       : "this executor has no room for another MCP server; see "
                         "executor.mcp_instances");
    return watched;
}

bool roster_take(struct roster *roster, const struct roster_order *order, struct instance **out,
                 struct error *err)
{
    CLEANUP(waiter_leave)
    struct waiter waiter = {roster, .brief_deadline = clock_steady() + BRIEF_WAIT_MS};
    for (struct seat *seat = NULL; try_take(&waiter, order, &seat, err);) {
        if (seat) {
            *out = &seat->instance;
            return true;
        }
        if (await_readable(order->stop_fd, WAIT_MS))
            return fail(err, ERR_RETRY, "it was stopped first");
        const int64_t now = clock_steady();
        if (now >= order->deadline || (!waiter.has_place && now >= waiter.brief_deadline))
            break;
    }
    return false;
}

void roster_give_back(struct roster *roster, struct instance *instance, int64_t idle_ms)
{
    struct seat *seat = (struct seat *)instance;
    pthread_mutex_lock(&roster->lock);
    seat->state = instance->link.transport ? SEAT_IDLE : SEAT_FREE;
    seat->idle_since = clock_steady();
    seat->expires_at = seat->idle_since + idle_ms;
    pthread_mutex_unlock(&roster->lock);
}
