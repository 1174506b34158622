/* pruning - taking old events out of the database. warden/audit/prune.h says when that is safe.
 *
 * The signed records are in `audit_prunes`. A request is pruned with its first event. Its row
 * stays, with its result, so that its id is never used again; its body, action and whatever else
 * was there for people to read go.
 */
#pragma once
#include "warden/store/store.h"

/* Those of erasures follow. */
typedef bool pruning_record_visitor(struct str line, void *context, struct error *err);
MUST_CHECK bool pruning_each_record(struct txn *txn, pruning_record_visitor *visit, void *context,
                                    struct error *err);

/* `row` is one text of all that a repeat of the request is answered from. */
typedef void pruning_row_visitor(int64_t through, struct str row, void *context);
/* The requests of one pruning, or with 0 of every one: by their pruning and then by id. */
MUST_CHECK bool pruning_each_row(struct txn *txn, int64_t through, pruning_row_visitor *visit,
                                 void *context, struct error *err);
/* Those that a pruning through this event would add, as they would then be given. */
MUST_CHECK bool pruning_each_candidate(struct txn *txn, int64_t through, pruning_row_visitor *visit,
                                       void *context, struct error *err);
/* For warden/store/: the rows of the cursor `pruned`. */
MUST_CHECK bool pruning_visit_rows(struct txn *txn, pruning_row_visitor *visit, void *context,
                                   struct error *err);

/* ERR_INVALID if this connection's role could not delete events. */
MUST_CHECK bool pruning_check_role(struct txn *txn, struct error *err);
/* The number of the last event that may go, or 0. It ends a block. It and all before it are older
 * than `before`, and belong to no request that is still in use. */
MUST_CHECK bool pruning_find_end(struct txn *txn, int64_t before, bool spare_unsent,
                                 int64_t *through, struct error *err);

struct pruning_plan {
    int64_t through;
    int64_t events, requests; /* ERR_RETRY unless exactly so many go */
    int64_t latest_erasure;   /* and unless there was none since this */
    struct str record;
};
MUST_CHECK bool pruning_apply(struct txn *txn, const struct pruning_plan *plan, struct error *err);
