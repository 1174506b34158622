/* warm_pool - spare sandboxes, and a thread that replaces them and clears away the used ones.
 *
 * So no job waits for either. The thread also lets a short job have the processor to itself: it
 * starts 10 ms after a spare was taken, unless they are being taken faster than that.
 *
 * Threads: any. The supplier's functions are called from several at once.
 */
#pragma once
#include "common/error.h"

struct container;
struct warm_pool;

struct warm_pool_supplier {
    void *context;
    bool (*make)(void *context, struct container **out, struct error *err);
    void (*clear)(struct container *box);
};

/* Makes `size` spares. Without `refills` there will be no more. */
MUST_CHECK bool warm_pool_new(struct warm_pool_supplier supplier, size_t size, bool refills,
                              struct warm_pool **out, struct error *err);
void warm_pool_free(struct warm_pool *warm_pool); /* clears all that it holds. NULL is fine */

/* The oldest spare, which stays in the warm pool. Only before the first warm_pool_take(). */
struct container *warm_pool_first(const struct warm_pool *warm_pool);
/* The oldest spare, or NULL: the caller then makes its own, and learns what goes wrong. */
struct container *warm_pool_take(struct warm_pool *warm_pool);
/* Whether they are being taken so fast that no calm moment will come. */
bool warm_pool_hurries(struct warm_pool *warm_pool);
/* Has it cleared soon, or clears it now if many wait for that. */
void warm_pool_retire(struct warm_pool *warm_pool, struct container *box);
