/* erasure - taking requests' content out of every table. warden/audit/erase.h signs for it.
 *
 * An erased event keeps its place, its labels and the digests that its hash covers, and loses its
 * payload and its salt. An erased request keeps its row, with its names and its status. The SQL
 * function erase() does the work: a new table or column with content has to be added there.
 */
#pragma once
#include "warden/store/pruning.h"
#include "warden/store/search.h"

/* As `before`: whatever its age. */
#define ERASURE_ANY_AGE INT64_C(253402300800000)

struct erasure_plan {
    struct str_list requests;    /* ids */
    struct event_numbers events; /* that belong to no request; rising */
    int64_t before;              /* only what is older goes */
};

/* Waits for other erasures and prunings, and gives the number that this one will have. */
MUST_CHECK bool erasure_begin(struct txn *txn, int64_t *number, struct error *err);
/* The number of the latest, or 0. */
MUST_CHECK bool erasure_latest(struct txn *txn, int64_t *number, struct error *err);

/* The rows with this id or, if there is none, this request_id. Either text may be hostile. */
MUST_CHECK bool erasure_find_named(struct txn *txn, struct str name, struct str agent,
                                   struct str_list *ids, struct error *err);
/* Pruned requests whose rows match the filter, as their events no longer can. */
MUST_CHECK bool erasure_find_pruned(struct txn *txn, const struct search_filter *filter,
                                    struct str_list *ids, struct error *err);
/* Plans the next of what is older than plan->before, looking no further than the event `settled`.
 * *more: there may be more after that. It counts as done once the transaction commits. */
MUST_CHECK bool erasure_find_expired(struct txn *txn, int64_t settled, struct erasure_plan *plan,
                                     bool *more, struct error *err);

/* Leaves out the requests that are open or too young, and adds the others' side jobs. *left_out
 * counts the former. */
MUST_CHECK bool erasure_complete(struct txn *txn, struct erasure_plan *plan, int64_t *left_out,
                                 struct error *err);
/* Whether a result of theirs, or a batch from before `since` that names one, is still to be sent.
 */
MUST_CHECK bool erasure_is_unsent(struct txn *txn, const struct erasure_plan *plan, int64_t since,
                                  bool *is, struct error *err);
/* The prunings whose rows it would change, by their `through`. */
MUST_CHECK bool erasure_find_prunings(struct txn *txn, const struct erasure_plan *plan,
                                      struct event_numbers *out, struct error *err);

struct erasure_counts {
    int64_t requests, events; /* that were not erased before */
};
/* With ERASURE_ANY_AGE it needs the owner. */
MUST_CHECK bool erasure_apply(struct txn *txn, int64_t number, const struct erasure_plan *plan,
                              struct erasure_counts *out, struct error *err);
/* Adds an event to the story of each request that this erasure has taken. */
MUST_CHECK bool erasure_audit_requests(struct txn *txn, int64_t number, struct str actor,
                                       struct error *err);
MUST_CHECK bool erasure_add_record(struct txn *txn, int64_t number, struct str record,
                                   struct error *err);
/* What stays of the rows that one erasure, or with 0 every one, has taken: by erasure and id. */
MUST_CHECK bool erasure_each_row(struct txn *txn, int64_t number, pruning_row_visitor *visit,
                                 void *context, struct error *err);

/* As the owner: lets wardens erase what is this old; 0 for nothing. */
MUST_CHECK bool erasure_allow_retention(struct txn *txn, int64_t keep_ms, struct error *err);
/* What the owner has allowed; 0 for nothing. */
MUST_CHECK bool erasure_allowed_retention(struct txn *txn, int64_t *keep_ms, struct error *err);
