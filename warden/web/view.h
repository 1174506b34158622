/* view - a request as JSON. The API sends this, and the pages add to it. docs/api.md has the
 * members. They are written into an object that the caller has opened.
 */
#pragma once
#include "warden/approval/approval.h"
#include "warden/store/glances.h"
#include "warden/web/exchange.h"

#define VIEW_NOT_FOUND "There is no such request that this account may see."

struct view {
    const struct request_row *row; /* NULL if the account sees no such request */
    const struct json *action;     /* NULL if its parameters were never valid */
    const struct json *result;
    const struct json *preview; /* NULL if there is none, or the account may not see it */
    struct request request;     /* zeroed if the body was no request */
    struct tally tally;         /* no lines if nobody was asked */
    bool is_masked; /* it has sensitive values, and the account is not asked to approve it */
};

/* The request that the path names. Begins and commits `txn`, which then holds the view's memory. */
MUST_CHECK bool view_load(struct exchange *x, struct txn *txn, struct view *out, struct error *err);
void view_put_whole(struct buf *out, const struct view *view);

/* A whole object, with the first members of a view. The row has been through conceal_row(). */
MUST_CHECK bool view_put_item(struct buf *out, const struct request_row *row, struct error *err);
/* Where a request stands with one rule. */
void view_put_need(struct buf *out, const struct tally_line *line);

/* Writes what a list shows of a request. brief.html shows the start of its action. */
MUST_CHECK bool view_put_glance(struct buf *out, const struct glance *glance, struct error *err);

/* The HTTP status that tells what became of a ballot. */
unsigned view_ballot_status(const struct ballot_answer *answer);
