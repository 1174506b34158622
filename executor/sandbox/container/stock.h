/* stock - spare sandboxes, and a thread that replaces them and clears away the used ones.
 *
 * So no job waits for either. The thread also lets a short job have the processor to itself: it
 * starts 10 ms after a spare was taken, unless they are being taken faster than that.
 *
 * Threads: any. The supplier's functions are called from several at once.
 */
#pragma once
#include "common/error.h"

struct container;
struct stock;

struct stock_supplier {
    void *context;
    bool (*make)(void *context, struct container **out, struct error *err);
    void (*clear)(struct container *box);
};

/* Makes `size` spares. Without `refills` there will be no more. */
MUST_CHECK bool stock_new(struct stock_supplier supplier, size_t size, bool refills,
                          struct stock **out, struct error *err);
void stock_free(struct stock *stock); /* clears all that it holds. NULL is fine */

/* The oldest spare, which stays in the stock. Only before the first stock_take(). */
struct container *stock_first(const struct stock *stock);
/* The oldest spare, or NULL: the caller then makes its own, and learns what goes wrong. */
struct container *stock_take(struct stock *stock);
/* Whether they are being taken so fast that no calm moment will come. */
bool stock_hurries(struct stock *stock);
/* Has it cleared soon, or clears it now if many wait for that. */
void stock_retire(struct stock *stock, struct container *box);
