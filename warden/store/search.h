/* search - find events, and count them or requests. Call these in a snapshot.
 *
 * Trust:   a filter may be hostile. Text is sought only in what everybody may see.
 * Memory:  what a visitor is given is gone when it returns.
 */
#pragma once
#include "warden/store/stored_event.h"
#include "warden/store/visibility.h"

/* What events are chosen and grouped by. The last two only group. */
enum facet {
    FACET_AGENT,
    FACET_TOOL,
    FACET_STATUS,
    FACET_RULE,
    FACET_APPROVER,
    FACET_ACTOR,
    FACET_KIND, /* whole, or the part before the dot */
    FACET_SESSION,
    FACET_DAY,
    FACET_HOUR,
};
enum { FACETS = FACET_HOUR + 1, FILTER_FACETS = FACET_DAY };

const char *search_facet_name(enum facet facet);

/* Empty members match everything. */
struct search_filter {
    bool of_requests; /* not of events: see request_search.h */
    struct str facets[FILTER_FACETS];
    struct str text;              /* in the payload, whatever the case of ASCII letters */
    bool is_unmasked;             /* for search_find() by the owner: `text` is sought in all */
    int64_t since, until;         /* `until` is the first time that is left out */
    const struct account *viewer; /* an approver finds only events of requests that it sees */
};

/* The numbers between two, which are left out. A search uses it up from one end. */
struct search_range {
    int64_t after, before;
    bool oldest_first;
};
#define SEARCH_ALL ((struct search_range){.before = INT64_MAX})
bool search_is_over(const struct search_range *range);

/* The next events that match. Its work is bounded, so it may find fewer than `limit`, or none,
 * before the search is over. */
MUST_CHECK bool search_find(struct txn *txn, const struct search_filter *filter,
                            struct search_range *range, size_t limit, struct event_numbers *out,
                            struct error *err);

struct grouping {
    enum facet facets[FACETS];
    size_t count;
};
/* `values` has one for each facet of the grouping. */
typedef bool search_group_visitor(const struct str *values, int64_t count, void *context,
                                  struct error *err);
/* By time, if that is a facet, and then the largest first. `limit` is of groups. Requests
 * cannot be grouped by `actor` or `kind`. */
MUST_CHECK bool search_count(struct txn *txn, const struct search_filter *filter,
                             const struct grouping *by, int64_t limit, search_group_visitor *visit,
                             void *context, struct error *err);
