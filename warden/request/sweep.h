/* sweep - take requests whose time has come a step further, so that no one of them stops the rest.
 *
 * A batch that fails is done again row by row. A row that then fails for good is cancelled, or
 * ends as `unknown` if its job had started. If it may work later, it is left aside for a while.
 *
 * Threads: a sweep belongs to one.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/requests.h"

struct sweep {
    const struct service *service;
    void *context;
    int64_t batch_rows;
    /* Locks the rows. */
    bool (*choose)(const struct sweep *sweep, struct txn *txn, struct request_choice choice,
                   struct request_rows *out, struct error *err);
    /* Moves one on. */
    bool (*step)(const struct sweep *sweep, struct txn *txn, struct request_row *row,
                 struct error *err);

    /* The rest is the module's, and starts out zeroed. */
    size_t single_rows; /* so many are still to be taken one by one */
    struct arena arena;
    struct str *failed;
    size_t failed_count;
    int64_t retry_at;
};

/* One transaction. *more: call it again at once. False only if no row is to blame. */
MUST_CHECK bool sweep_once(struct sweep *sweep, bool *more, struct error *err);
void sweep_release(struct sweep *sweep);
