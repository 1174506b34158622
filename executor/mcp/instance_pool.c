#include "executor/mcp/instance_pool.h"

#include "common/clock.h"
#include "executor/system/await.h"
#include "executor/system/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    REAP_EVERY_MS = 100,
    WAIT_MS = 10,
    BRIEF_WAIT_MS = 3000, /* less than it takes an executor with no free slot to leave its pool */
};

struct slot {
    struct instance instance; /* first. It belongs to whoever made the slot busy */
    enum { SLOT_FREE, SLOT_IDLE, SLOT_BUSY } state;
    struct digest key, agent;
    int64_t busy_since, idle_since, expires_at;
};

struct waiter {
    struct instance_pool *pool;
    bool has_place;
    int64_t brief_deadline; /* holds while it has none */
};

struct instance_pool {
    pthread_mutex_t lock;
    pthread_t reaper;
    int closing_fd; /* -1 until there is a reaper */
    size_t capacity, free_places;
    struct slot slots[];
};

#define SLOT_EACH(slot, pool) \
    for (struct slot *slot = (pool)->slots; (slot) < (pool)->slots + (pool)->capacity; (slot)++)

static bool same(const struct digest *a, const struct digest *b)
{
    return strcmp(a->hex, b->hex) == 0;
}

static void occupy(struct slot *slot)
{
    slot->state = SLOT_BUSY;
    slot->busy_since = clock_monotonic_ms();
}

/* Ending takes a while, so it is done without the lock. */
static void inspect(struct instance_pool *pool, struct slot *slot)
{
    pthread_mutex_lock(&pool->lock);
    const bool leaves = slot->state == SLOT_IDLE && (clock_monotonic_ms() >= slot->expires_at ||
                                                     instance_is_spent(&slot->instance));
    if (leaves)
        occupy(slot);
    pthread_mutex_unlock(&pool->lock);
    if (leaves) {
        instance_end(&slot->instance);
        instance_pool_give_back(pool, &slot->instance, 0);
    }
}

static void *reaper(void *argument)
{
    struct instance_pool *pool = argument;
    while (!await_readable(pool->closing_fd, REAP_EVERY_MS))
        SLOT_EACH (slot, pool)
            inspect(pool, slot);
    return NULL;
}

/* Not before the first call, so that an executor without MCP tools has no such thread. */
static bool ensure_reaper(struct instance_pool *pool, struct error *err)
{
    if (pool->closing_fd >= 0)
        return true;
    pool->closing_fd = eventfd(0, EFD_CLOEXEC);
    if (pool->closing_fd < 0)
        return fail_errno(err, "cannot watch MCP servers");
    if (thread_start(&pool->reaper, reaper, pool, "to watch MCP servers", err))
        return true;
    close(TAKE_FD(pool->closing_fd));
    return false;
}

bool instance_pool_new(size_t capacity, size_t places, struct instance_pool **out,
                       struct error *err)
{
    *out = calloc(1, sizeof **out + capacity * sizeof(struct slot));
    if (!*out)
        return fail(err, ERR_RETRY, "no memory for executor.mcp_instances");
    pthread_mutex_init(&(*out)->lock, NULL);
    (*out)->closing_fd = -1;
    (*out)->capacity = capacity;
    (*out)->free_places = places;
    return true;
}

void instance_pool_free(struct instance_pool *pool)
{
    if (pool && pool->closing_fd >= 0) {
        eventfd_write(pool->closing_fd, 1);
        pthread_join(pool->reaper, NULL);
        closep(&pool->closing_fd);
        const int64_t deadline = clock_monotonic_ms() + INSTANCE_CLOSE_MS;
        SLOT_EACH (slot, pool)
            instance_end_by(&slot->instance, deadline);
    }
    free(pool);
}

static size_t count_held(struct instance_pool *pool, const struct digest *agent)
{
    size_t count = 0;
    SLOT_EACH (slot, pool)
        count += slot->state != SLOT_FREE && same(&slot->agent, agent);
    return count;
}

/* The asker counts with the instance that it is about to have, and takes none from an agent that
 * would then have fewer, unless it has none at all. */
static struct slot *choose_victim(struct instance_pool *pool, const struct digest *asker)
{
    const size_t own = count_held(pool, asker);
    struct slot *chosen = NULL;
    size_t most = 0;
    SLOT_EACH (slot, pool) {
        const bool is_own = same(&slot->agent, asker);
        const size_t held = is_own ? own + 1 : count_held(pool, &slot->agent);
        if (slot->state != SLOT_IDLE || (!is_own && own && held <= own + 1))
            continue;
        if (!chosen || held > most || (held == most && slot->idle_since < chosen->idle_since)) {
            chosen = slot;
            most = held;
        }
    }
    return chosen;
}

/* The slot may be busy, or hold another instance. */
static struct slot *find_slot(struct instance_pool *pool, const struct digest *key,
                              const struct digest *agent)
{
    struct slot *vacant = NULL;
    SLOT_EACH (slot, pool) {
        if (slot->state == SLOT_FREE)
            vacant = vacant ?: slot;
        else if (same(&slot->key, key))
            return slot;
    }
    return vacant ?: choose_victim(pool, agent);
}

/* With the lock held. The time counts from the start of the call that is in the way, so that a
 * backlog behind a server that hangs is turned away at once. */
static void queue_up(struct waiter *waiter, const struct slot *busy)
{
    if (!waiter->has_place && waiter->pool->free_places) {
        waiter->pool->free_places--;
        waiter->has_place = true;
    }
    if (busy)
        waiter->brief_deadline = MIN(waiter->brief_deadline, busy->busy_since + BRIEF_WAIT_MS);
}

static void waiter_leave(struct waiter *waiter)
{
    pthread_mutex_lock(&waiter->pool->lock);
    waiter->pool->free_places += waiter->has_place;
    pthread_mutex_unlock(&waiter->pool->lock);
}

/* Leaves *out NULL, with the reason, if the request has to wait. */
static bool try_take(struct waiter *waiter, const struct instance_request *request,
                     struct slot **out, struct error *err)
{
    struct instance_pool *pool = waiter->pool;
    const struct digest agent = digest_of(request->agent);
    pthread_mutex_lock(&pool->lock);
    const bool watched = ensure_reaper(pool, err);
    struct slot *slot = watched ? find_slot(pool, &request->key, &agent) : NULL;
    *out = slot && (slot->state == SLOT_FREE || slot->state == SLOT_IDLE) ? slot : NULL;
    const bool is_current =
        *out && same(&slot->key, &request->key) && clock_monotonic_ms() < slot->expires_at;
    if (*out) {
        occupy(slot);
        slot->key = request->key;
        slot->agent = agent;
    } else {
        queue_up(waiter, slot);
    }
    pthread_mutex_unlock(&pool->lock);

    if (*out && (!is_current || instance_is_spent(&slot->instance)))
        instance_end(&slot->instance);
    if (watched && !*out)
        error_set(err, ERR_RETRY, "%s",
                  slot ? "the MCP server is still busy with the session's earlier call; try "
                         "again when that has ended"
                       : "this executor has no room for another MCP server; see "
                         "executor.mcp_instances");
    return watched;
}

bool instance_pool_take(struct instance_pool *pool, const struct instance_request *request,
                        struct instance **out, struct error *err)
{
    CLEANUP(waiter_leave)
    struct waiter waiter = {pool, .brief_deadline = clock_monotonic_ms() + BRIEF_WAIT_MS};
    for (struct slot *slot = NULL; try_take(&waiter, request, &slot, err);) {
        if (slot) {
            *out = &slot->instance;
            return true;
        }
        if (await_readable(request->stop_fd, WAIT_MS))
            return fail(err, ERR_RETRY, "it was stopped first");
        const int64_t now = clock_monotonic_ms();
        if (now >= request->deadline || (!waiter.has_place && now >= waiter.brief_deadline))
            break;
    }
    return false;
}

void instance_pool_give_back(struct instance_pool *pool, struct instance *instance, int64_t idle_ms)
{
    struct slot *slot = (struct slot *)instance;
    pthread_mutex_lock(&pool->lock);
    slot->state = instance->rpc.transport ? SLOT_IDLE : SLOT_FREE;
    slot->idle_since = clock_monotonic_ms();
    slot->expires_at = slot->idle_since + idle_ms;
    pthread_mutex_unlock(&pool->lock);
}
