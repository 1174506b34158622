/* request_view - a request as JSON. The API sends this, and the pages add to it. docs/api.md has
 * the members. They are written into an object that the caller has opened.
 */
#pragma once
#include "warden/request/approval.h"
#include "warden/store/request_list.h"
#include "warden/web/exchange.h"

#define REQUEST_VIEW_NOT_FOUND "There is no such request that this account may see."

struct request_view {
    const struct request_row *row; /* NULL if the account sees no such request */
    const struct json *action;     /* NULL if its parameters were never valid */
    const struct json *result;
    const struct json *preview; /* NULL if there is none, or the account may not see it */
    struct request request;     /* zeroed if the body was no request */
    struct quorum quorum;       /* no lines if nobody was asked */
    bool is_masked; /* it has sensitive values, and the account is not asked to approve it */
};

/* The request that the path names. Begins and commits `txn`, which then holds the view's memory. */
MUST_CHECK bool request_view_load(struct exchange *x, struct txn *txn, struct request_view *out,
                                  struct error *err);
void request_view_put_whole(struct buf *out, const struct request_view *view);

/* A whole object, with the first members of a view. The row has been through redact_row(). */
MUST_CHECK bool request_view_put_item(struct buf *out, const struct request_row *row,
                                      struct error *err);
/* Where a request stands with one rule. */
void request_view_put_need(struct buf *out, const struct quorum_line *line);

/* Writes what a list shows of a request. brief.html shows the start of its action. */
MUST_CHECK bool request_view_put_list_item(struct buf *out, const struct list_item *list_item,
                                           struct error *err);

/* The HTTP status that tells what became of a vote. */
unsigned request_view_vote_status(const struct vote_answer *answer);
