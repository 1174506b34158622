#include "executor/sandbox/container/stock.h"

#include "common/clock.h"
#include "executor/meters.h"
#include "executor/system/await.h"
#include "executor/system/thread.h"

#include <pthread.h>
#include <stdlib.h>

enum { CALM_MS = 10 };

struct ring {
    struct container **boxes; /* oldest first */
    size_t size, first, count;
};

struct stock {
    struct stock_supplier supplier;
    bool refills, has_keeper;
    pthread_t keeper;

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

static int64_t time_to_calm(const struct stock *stock)
{
    return stock->hurries ? 0 : stock->taken_at + CALM_MS - clock_steady();
}

/* These two let go of the lock meanwhile. */

static void add_spare(struct stock *stock)
{
    struct container *box = NULL;
    struct error ignored;
    pthread_mutex_unlock(&stock->lock);
    const bool made = stock->supplier.make(stock->supplier.context, &box, &ignored);
    pthread_mutex_lock(&stock->lock);
    stock->is_stuck = !made;
    REQUIRE(!made || ring_put(&stock->spares, box));
    meters.spares += made;
}

static void clear_used(struct stock *stock)
{
    struct container *box = ring_take(&stock->used);
    pthread_mutex_unlock(&stock->lock);
    stock->supplier.clear(box);
    pthread_mutex_lock(&stock->lock);
}

static void *keep(void *argument)
{
    struct stock *stock = argument;
    pthread_mutex_lock(&stock->lock);
    while (!stock->closing) {
        const int64_t early_ms = time_to_calm(stock);
        if (early_ms > 0)
            await_condition(&stock->changed, &stock->lock, await_deadline(early_ms));
        else if (stock->refills && !stock->is_stuck && stock->spares.count < stock->spares.size)
            add_spare(stock);
        else if (stock->used.count)
            clear_used(stock);
        else
            pthread_cond_wait(&stock->changed, &stock->lock);
    }
    pthread_mutex_unlock(&stock->lock);
    return NULL;
}

DEFINE_CLEANUP(struct stock *, stock_free)

bool stock_new(struct stock_supplier supplier, size_t size, bool refills, struct stock **out,
               struct error *err)
{
    REQUIRE(size > 0);
    CLEANUP(stock_freep)
    struct stock *stock = malloc(sizeof *stock + 2 * size * sizeof(struct container *));
    if (!stock)
        return fail(err, ERR_RETRY, "no memory for sandboxes");
    *stock = (struct stock){.supplier = supplier,
                            .refills = refills,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER,
                            .spares = {.boxes = stock->room, .size = size},
                            .used = {.boxes = stock->room + size, .size = size}};
    for (; stock->spares.count < size; stock->spares.count++, meters.spares++)
        if (!supplier.make(supplier.context, &stock->spares.boxes[stock->spares.count], err))
            return false;
    stock->has_keeper = thread_start(&stock->keeper, keep, stock, "for spare sandboxes", err);
    if (!stock->has_keeper)
        return false;
    *out = TAKE(stock);
    return true;
}

void stock_free(struct stock *stock)
{
    if (!stock)
        return;
    pthread_mutex_lock(&stock->lock);
    stock->closing = true;
    pthread_cond_signal(&stock->changed);
    pthread_mutex_unlock(&stock->lock);
    if (stock->has_keeper)
        pthread_join(stock->keeper, NULL);
    while (stock->used.count)
        stock->supplier.clear(ring_take(&stock->used));
    meters.spares -= (int64_t)stock->spares.count;
    while (stock->spares.count)
        stock->supplier.clear(ring_take(&stock->spares));
    free(stock);
}

struct container *stock_first(const struct stock *stock)
{
    return stock->spares.boxes[0];
}

struct container *stock_take(struct stock *stock)
{
    const int64_t now = clock_steady();
    pthread_mutex_lock(&stock->lock);
    struct container *box = ring_take(&stock->spares);
    meters.spares -= box != NULL;
    stock->hurries = !box || now - stock->taken_at <= CALM_MS;
    stock->taken_at = now;
    stock->is_stuck = false;
    pthread_mutex_unlock(&stock->lock);
    pthread_cond_signal(&stock->changed);
    return box;
}

bool stock_hurries(struct stock *stock)
{
    pthread_mutex_lock(&stock->lock);
    const bool hurries = stock->hurries;
    pthread_mutex_unlock(&stock->lock);
    return hurries;
}

void stock_retire(struct stock *stock, struct container *box)
{
    pthread_mutex_lock(&stock->lock);
    const bool has_room = ring_put(&stock->used, box);
    const bool is_early = time_to_calm(stock) > 0; /* so the keeper will wake by itself */
    pthread_mutex_unlock(&stock->lock);
    if (!has_room)
        stock->supplier.clear(box);
    else if (!is_early)
        pthread_cond_signal(&stock->changed);
}
