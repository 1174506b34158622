/* warm_pool - spare sandboxes or machines, and threads that replace them and free the used ones.
 *
 * So no job waits for either. A short job also has the processor to itself: that work starts 10 ms
 * after a spare was taken, unless they are being taken faster than that.
 *
 * Threads: any. The supplier's functions are called from several at once.
 */
#pragma once
#include "common/error.h"

struct warm_pool;

enum warm_pool_refill {
    REFILL_NEVER,
    REFILL_WHEN_TAKEN,
    /* For what is slow to make, and would compete with the job. Each has a thread of its own. */
    REFILL_WHEN_RETIRED,
};

struct warm_pool_supplier {
    void *context;
    bool (*make)(void *context, void **out, struct error *err); /* does not wait for it */
    bool (*await)(void *item, struct error *err);
    void (*clear)(void *item);
    enum warm_pool_refill refill;
};

/* Makes `size` spares, and returns when the first is ready. */
MUST_CHECK bool warm_pool_new(struct warm_pool_supplier supplier, size_t size,
                              struct warm_pool **out, struct error *err);
void warm_pool_free(struct warm_pool *pool); /* clears all that it holds. NULL is fine */

/* Gives the oldest spare, or NULL: the caller then makes its own, and learns what goes wrong.
 * Under REFILL_WHEN_RETIRED it waits for one that is being replaced, and returns whether the caller
 * holds one of the pool's places. Just then, warm_pool_retire() has to follow, be it with NULL. */
bool warm_pool_take(struct warm_pool *pool, void **out);
/* Whether they are being taken so fast that no calm moment will come. */
bool warm_pool_is_busy(struct warm_pool *pool);
/* Has it cleared soon, or clears it now if many wait for that. */
void warm_pool_retire(struct warm_pool *pool, void *item);
