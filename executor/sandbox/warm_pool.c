#include "executor/sandbox/warm_pool.h"

#include "common/clock.h"
#include "executor/job_metrics.h"
#include "executor/system/await.h"
#include "executor/system/thread.h"

#include <stdlib.h>

enum { CALM_MS = 10 };

struct ring {
    void **items; /* oldest first. NULL holds the place of one that could not be made */
    size_t size, first, count;
};

struct warm_pool {
    struct warm_pool_supplier supplier;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct ring spares, used;
    size_t replacing; /* retired, and not yet back among the spares */
    int64_t taken_at;
    bool is_busy, closing;
    bool is_stuck; /* making one failed, and is not tried again until one is asked for */
    size_t thread_count;
    pthread_t threads[];
};

static bool ring_put(struct ring *ring, void *item)
{
    if (ring->count == ring->size)
        return false;
    ring->items[(ring->first + ring->count++) % ring->size] = item;
    return true;
}

static void *ring_take(struct ring *ring)
{
    if (!ring->count)
        return NULL;
    void *item = ring->items[ring->first];
    ring->first = (ring->first + 1) % ring->size;
    ring->count--;
    return item;
}

static void put_spare(struct warm_pool *pool, void *item)
{
    REQUIRE(ring_put(&pool->spares, item));
    job_metrics.spares += item != NULL;
}

static void *take_spare(struct warm_pool *pool)
{
    void *item = ring_take(&pool->spares);
    job_metrics.spares -= item != NULL;
    return item;
}

static void clear(const struct warm_pool *pool, void *item)
{
    if (item)
        pool->supplier.clear(item);
}

static int64_t time_to_calm(const struct warm_pool *pool)
{
    return pool->is_busy ? 0 : pool->taken_at + CALM_MS - clock_monotonic_ms();
}

/* These two let go of the lock meanwhile. */

static void add_spare(struct warm_pool *pool)
{
    void *item = NULL;
    struct error ignored;
    pthread_mutex_unlock(&pool->lock);
    const bool made = pool->supplier.make(pool->supplier.context, &item, &ignored);
    pthread_mutex_lock(&pool->lock);
    pool->is_stuck = !made;
    if (made || pool->supplier.refill == REFILL_WHEN_RETIRED)
        put_spare(pool, item);
}

static void clear_used(struct warm_pool *pool)
{
    void *item = ring_take(&pool->used);
    pthread_mutex_unlock(&pool->lock);
    clear(pool, item);
    pthread_mutex_lock(&pool->lock);
    if (pool->supplier.refill == REFILL_WHEN_RETIRED && !pool->closing) {
        add_spare(pool);
        pool->replacing--;
        pthread_cond_broadcast(&pool->changed);
    }
}

static void *refill(void *argument)
{
    struct warm_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        const int64_t early_ms = time_to_calm(pool);
        if (early_ms > 0)
            await_condition(&pool->changed, &pool->lock, await_deadline(early_ms));
        else if (pool->supplier.refill == REFILL_WHEN_TAKEN && !pool->is_stuck &&
                 pool->spares.count < pool->spares.size)
            add_spare(pool);
        else if (pool->used.count)
            clear_used(pool);
        else
            pthread_cond_wait(&pool->changed, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

DEFINE_CLEANUP(struct warm_pool *, warm_pool_free)

bool warm_pool_new(struct warm_pool_supplier supplier, size_t size, struct warm_pool **out,
                   struct error *err)
{
    REQUIRE(size > 0);
    const bool is_slow = supplier.refill == REFILL_WHEN_RETIRED;
    const size_t threads = is_slow ? size : 1;
    CLEANUP(freep) void **items = calloc(2 * size, sizeof *items);
    CLEANUP(warm_pool_freep)
    struct warm_pool *pool = items ? malloc(sizeof *pool + threads * sizeof(pthread_t)) : NULL;
    if (!pool)
        return fail(err, ERR_RETRY, "no memory for sandboxes");
    *pool = (struct warm_pool){supplier, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                               .used = {.items = items + size, .size = size}};
    pool->spares = (struct ring){.items = TAKE(items), .size = size};
    /* If they are slow, the first comes alone: it is ready sooner, and all would fail alike. */
    const size_t await_at = is_slow ? 1 : size;
    for (void *item = NULL; pool->spares.count < size;) {
        if (!supplier.make(supplier.context, &item, err))
            return false;
        put_spare(pool, item);
        if (pool->spares.count == await_at && !supplier.await(pool->spares.items[0], err))
            return false;
    }
    for (; pool->thread_count < threads; pool->thread_count++)
        if (!thread_start(&pool->threads[pool->thread_count], refill, pool, "for spare sandboxes",
                          err))
            return false;
    *out = TAKE(pool);
    return true;
}

void warm_pool_free(struct warm_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    while (pool->thread_count)
        pthread_join(pool->threads[--pool->thread_count], NULL);
    while (pool->used.count)
        clear(pool, ring_take(&pool->used));
    while (pool->spares.count)
        clear(pool, take_spare(pool));
    free(pool->spares.items);
    free(pool);
}

bool warm_pool_take(struct warm_pool *pool, void **out)
{
    const int64_t now = clock_monotonic_ms();
    pthread_mutex_lock(&pool->lock);
    while (!pool->spares.count && pool->replacing)
        pthread_cond_wait(&pool->changed, &pool->lock);
    const bool has_place = pool->spares.count > 0;
    *out = take_spare(pool);
    pool->is_busy = !*out || now - pool->taken_at <= CALM_MS;
    pool->taken_at = now;
    pool->is_stuck = false;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->changed);
    return has_place;
}

bool warm_pool_is_busy(struct warm_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    const bool is_busy = pool->is_busy;
    pthread_mutex_unlock(&pool->lock);
    return is_busy;
}

void warm_pool_retire(struct warm_pool *pool, void *item)
{
    pthread_mutex_lock(&pool->lock);
    const bool has_room = ring_put(&pool->used, item);
    pool->replacing += pool->supplier.refill == REFILL_WHEN_RETIRED;
    const bool is_early = time_to_calm(pool) > 0; /* so the threads will wake by themselves */
    pthread_mutex_unlock(&pool->lock);
    if (!has_room)
        clear(pool, item);
    else if (!is_early)
        pthread_cond_broadcast(&pool->changed);
}
