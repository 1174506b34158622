#include "executor/sandbox/container/warm_pool.h"

#include "common/clock.h"
#include "executor/job_metrics.h"
#include "executor/system/await.h"
#include "executor/system/thread.h"

#include <pthread.h>
#include <stdlib.h>

enum { CALM_MS = 10 };

struct ring {
    struct container **boxes; /* oldest first */
    size_t size, first, count;
};

struct warm_pool {
    struct warm_pool_supplier supplier;
    bool refills, has_refill_thread;
    pthread_t refill_thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct ring spares, used;
    int64_t taken_at;
    bool hurries;
    bool is_stuck; /* making one failed, and is not tried again until one is asked for */
    bool closing;
    struct container *room[];
};

static bool ring_put(struct ring *ring, struct container *box)
{
    if (ring->count == ring->size)
        return false;
    ring->boxes[(ring->first + ring->count++) % ring->size] = box;
    return true;
}

static struct container *ring_take(struct ring *ring)
{
    if (!ring->count)
        return NULL;
    struct container *box = ring->boxes[ring->first];
    ring->first = (ring->first + 1) % ring->size;
    ring->count--;
    return box;
}

static int64_t time_to_calm(const struct warm_pool *warm_pool)
{
    return warm_pool->hurries ? 0 : warm_pool->taken_at + CALM_MS - clock_monotonic_ms();
}

/* These two let go of the lock meanwhile. */

static void add_spare(struct warm_pool *warm_pool)
{
    struct container *box = NULL;
    struct error ignored;
    pthread_mutex_unlock(&warm_pool->lock);
    const bool made = warm_pool->supplier.make(warm_pool->supplier.context, &box, &ignored);
    pthread_mutex_lock(&warm_pool->lock);
    warm_pool->is_stuck = !made;
    REQUIRE(!made || ring_put(&warm_pool->spares, box));
    job_metrics.spares += made;
}

static void clear_used(struct warm_pool *warm_pool)
{
    struct container *box = ring_take(&warm_pool->used);
    pthread_mutex_unlock(&warm_pool->lock);
    warm_pool->supplier.clear(box);
    pthread_mutex_lock(&warm_pool->lock);
}

static void *keep(void *argument)
{
    struct warm_pool *warm_pool = argument;
    pthread_mutex_lock(&warm_pool->lock);
    while (!warm_pool->closing) {
        const int64_t early_ms = time_to_calm(warm_pool);
        if (early_ms > 0)
            await_condition(&warm_pool->changed, &warm_pool->lock, await_deadline(early_ms));
        else if (warm_pool->refills && !warm_pool->is_stuck &&
                 warm_pool->spares.count < warm_pool->spares.size)
            add_spare(warm_pool);
        else if (warm_pool->used.count)
            clear_used(warm_pool);
        else
            pthread_cond_wait(&warm_pool->changed, &warm_pool->lock);
    }
    pthread_mutex_unlock(&warm_pool->lock);
    return NULL;
}

DEFINE_CLEANUP(struct warm_pool *, warm_pool_free)

bool warm_pool_new(struct warm_pool_supplier supplier, size_t size, bool refills,
                   struct warm_pool **out, struct error *err)
{
    REQUIRE(size > 0);
    CLEANUP(warm_pool_freep)
    struct warm_pool *warm_pool = malloc(sizeof *warm_pool + 2 * size * sizeof(struct container *));
    if (!warm_pool)
        return fail(err, ERR_RETRY, "no memory for sandboxes");
    *warm_pool = (struct warm_pool){.supplier = supplier,
                                    .refills = refills,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .changed = PTHREAD_COND_INITIALIZER,
                                    .spares = {.boxes = warm_pool->room, .size = size},
                                    .used = {.boxes = warm_pool->room + size, .size = size}};
    for (; warm_pool->spares.count < size; warm_pool->spares.count++, job_metrics.spares++)
        if (!supplier.make(supplier.context, &warm_pool->spares.boxes[warm_pool->spares.count],
                           err))
            return false;
    warm_pool->has_refill_thread =
        thread_start(&warm_pool->refill_thread, keep, warm_pool, "for spare sandboxes", err);
    if (!warm_pool->has_refill_thread)
        return false;
    *out = TAKE(warm_pool);
    return true;
}

void warm_pool_free(struct warm_pool *warm_pool)
{
    if (!warm_pool)
        return;
    pthread_mutex_lock(&warm_pool->lock);
    warm_pool->closing = true;
    pthread_cond_signal(&warm_pool->changed);
    pthread_mutex_unlock(&warm_pool->lock);
    if (warm_pool->has_refill_thread)
        pthread_join(warm_pool->refill_thread, NULL);
    while (warm_pool->used.count)
        warm_pool->supplier.clear(ring_take(&warm_pool->used));
    job_metrics.spares -= (int64_t)warm_pool->spares.count;
    while (warm_pool->spares.count)
        warm_pool->supplier.clear(ring_take(&warm_pool->spares));
    free(warm_pool);
}

struct container *warm_pool_first(const struct warm_pool *warm_pool)
{
    return warm_pool->spares.boxes[0];
}

struct container *warm_pool_take(struct warm_pool *warm_pool)
{
    const int64_t now = clock_monotonic_ms();
    pthread_mutex_lock(&warm_pool->lock);
    struct container *box = ring_take(&warm_pool->spares);
    job_metrics.spares -= box != NULL;
    warm_pool->hurries = !box || now - warm_pool->taken_at <= CALM_MS;
    warm_pool->taken_at = now;
    warm_pool->is_stuck = false;
    pthread_mutex_unlock(&warm_pool->lock);
    pthread_cond_signal(&warm_pool->changed);
    return box;
}

bool warm_pool_hurries(struct warm_pool *warm_pool)
{
    pthread_mutex_lock(&warm_pool->lock);
    const bool hurries = warm_pool->hurries;
    pthread_mutex_unlock(&warm_pool->lock);
    return hurries;
}

void warm_pool_retire(struct warm_pool *warm_pool, struct container *box)
{
    pthread_mutex_lock(&warm_pool->lock);
    const bool has_room = ring_put(&warm_pool->used, box);
    const bool is_early = time_to_calm(warm_pool) > 0; /* so the keeper will wake by itself */
    pthread_mutex_unlock(&warm_pool->lock);
    if (!has_room)
        warm_pool->supplier.clear(box);
    else if (!is_early)
        pthread_cond_signal(&warm_pool->changed);
}
