/* request_search - find requests as they stand now. search.h has the filter, and counts them.
 *
 * The facets, but for `actor` and `kind`, and the times are held against a request's row. Those two
 * and `text` have to fit one of its events. No index is kept for this: ids start with the time, so
 * a search walks the primary key, and turns to the summaries if it meets no event that fits. Call
 * it in a snapshot.
 *
 * Trust:   a filter and a range may be hostile.
 */
#pragma once
#include "warden/store/requests.h"
#include "warden/store/search.h"

/* The ids between two, which are left out; an empty one is no bound. A search uses it up from one
 * end. */
struct request_range {
    struct row_id after, before;
    bool includes_after;
    bool oldest_first, is_over;
    bool has_many_pages; /* the search's own: the summaries are of no help */
};
void request_search_pass(struct request_range *range, struct str id);
/* Makes this id the oldest in the range. */
void request_search_start_at(struct request_range *range, struct str id);

/* The ids of the next matches. Its work is bounded, so it may find fewer than `limit`, or none,
 * before the search is over. */
MUST_CHECK bool request_search_find(struct txn *txn, const struct search_filter *filter,
                                    struct request_range *range, size_t limit, struct str_list *out,
                                    struct error *err);

/* What a row says by itself. */
struct found_request {
    struct str id, agent, request_id, session, tool, rule, replaced_by, changes_summary;
    struct str approvers; /* who decided, joined by commas */
    enum status status;
    int64_t created_at, changed_at;
    struct str pruned_result; /* masked JSON, if its events were pruned */
    bool has_taken_over;      /* it holds a prompt that an earlier request opened */
    bool is_erased, is_pruned;
};
/* One for each id, in their order. They are ids that this snapshot has found. */
MUST_CHECK bool request_search_read(struct txn *txn, struct str_list ids,
                                    struct found_request **out, struct error *err);
