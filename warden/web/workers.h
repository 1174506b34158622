/* workers - threads for handlers that may block. They are started as needed, and callers take
 * turns.
 *
 * Threads: any.
 */
#pragma once
#include "common/turn_queue.h"

struct workers;

struct work {
    void (*run)(void *context);
    void (*done)(void *context); /* after which the work is no longer touched */
    void *context;
    struct turn turn; /* the module's */
};

MUST_CHECK bool workers_new(struct workers **out, struct error *err);
void workers_free(struct workers *workers); /* once all work is done; NULL is fine */

/* A few of one key run at once, and the rest wait. */
MUST_CHECK bool workers_add(struct workers *workers, struct str key, struct work *work,
                            struct error *err);
