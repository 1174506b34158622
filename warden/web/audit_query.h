/* audit_query - what the audit API and the audit pages share: reading a search, and answering it a
 * page at a time. */
#pragma once
#include "warden/audit/query.h"
#include "warden/web/exchange.h"

enum { AUDIT_QUERY_MAX_LIMIT = 1000, AUDIT_QUERY_MAX_GROUPS = 10000 };

struct audit_query {
    struct search_filter filter;
    struct grouping by;
    const char
        *wrong; /* the name of the field for which reading has failed, if it is one's fault */

    /* What is left to look through, of the one or the other. */
    struct search_range events;
    struct request_range requests;
};

/* The filter, `of` and `by`. out->filter.of_requests has the default. All is left to look through.
 */
MUST_CHECK bool audit_query_read(struct exchange *x, struct audit_query *out, struct error *err);
/* Narrows it by `before` and `after`. With `after`, the oldest come first. */
MUST_CHECK bool audit_query_read_place(struct exchange *x, struct audit_query *query,
                                       struct error *err);
bool audit_query_is_over(const struct audit_query *query);
/* The `before`, or the `after`, of the next page. Empty if there is none. */
struct row_id audit_query_next(const struct audit_query *query);

/* One page. The functions write an item, and return the bytes so far. */
struct audit_query_page {
    void *out;
    size_t (*put_event)(void *out, const struct stored_event *event);
    size_t (*put_request)(void *out, const struct request_record *record);
    size_t limit;
    bool with_output; /* see request_record.h */

    size_t count;
    bool is_full; /* by its bytes */
};
/* Fills it with the next matches, and moves the query on. It is empty only if there are no more. */
MUST_CHECK bool audit_query_fill(struct exchange *x, struct audit_query *query,
                                 struct audit_query_page *page, struct error *err);

struct audit_story {
    struct str id; /* empty if there is no such request. It is set before the first event is put */
    int64_t next;  /* the `after` of the next page, or 0 */
};
/* The same for the events of the request that the path names, oldest first and from `after`. */
MUST_CHECK bool audit_query_fill_story(struct exchange *x, struct audit_query_page *page,
                                       struct audit_story *out, struct error *err);
