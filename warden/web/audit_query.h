/* audit_query - what the audit API and the audit pages share: reading a query, and answering it. */
#pragma once
#include "warden/audit/query.h"
#include "warden/web/exchange.h"

enum { AUDIT_QUERY_MAX_EVENTS = 1000, AUDIT_QUERY_MAX_GROUPS = 10000 };

MUST_CHECK bool audit_query_read_filter(struct exchange *x, struct search_filter *out,
                                        struct error *err);
MUST_CHECK bool audit_query_read_grouping(struct exchange *x, struct grouping *out,
                                          struct error *err);

/* One page of events, each written by `put`. */
struct audit_query_page {
    void *out;
    size_t (*put)(void *out, const struct stored_event *event); /* returns the bytes so far */
    int64_t limit;

    size_t count;
    int64_t next; /* the `before`, or the `after`, of the next page; -1 if there is none */
    bool is_full; /* by its bytes */
};
/* Goes by the query's filter, `before` and `after`. */
MUST_CHECK bool audit_query_fill_page(struct exchange *x, struct audit_query_page *page,
                                      struct error *err);
/* The same for the request that the path names, oldest first and from `after`. No events: there is
 * no such request. */
MUST_CHECK bool audit_query_fill_story(struct exchange *x, struct audit_query_page *page,
                                       struct error *err);
