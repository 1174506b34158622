/* refusals - the first few things that a job was refused, or connections that failed, in words.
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

/* In both, `of_proxy` is NULL for a job without a network. `of_sandbox` is from report/denied.h. */

/* Writes the member "refused", if there is any. */
void refusals_put(const struct refusals *of_proxy, const struct refusals *of_sandbox,
                  struct filter *filter, struct buf *out);
/* Adds them to the reason of a failed job: of the proxy's, only the first. */
void refusals_explain(const struct refusals *of_proxy, const struct refusals *of_sandbox,
                      struct filter *filter, struct buf *reason);
