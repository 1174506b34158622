/* refusals - the first few connections of a job that were refused or failed, a sentence each.
 *
 * Trust:   a sentence quotes the job and the far end, so it is filtered like output.
 * Threads: any may add. Read once they have all ended.
 */
#pragma once
#include "executor/filter/filter.h"

#include <pthread.h>

struct refusals {
    pthread_mutex_t lock;
    struct error items[16];
    size_t count;
};

/* A repeat is left out. */
void refusals_add(struct refusals *refusals, const struct error *why);

/* In both, `refusals` is NULL for a job without a network. */

/* Writes the member "refused", if there is any. */
void refusals_put(const struct refusals *refusals, struct filter *filter, struct buf *out);
/* Adds a sentence to the reason of a failed job, if the network may be why. `complaint` is its
 * standard error, which alone shows that a program tried to go around the proxy. */
void refusals_explain(const struct refusals *refusals, struct filter *filter, struct str complaint,
                      struct buf *reason);
