/* request_view - what the approvals API and the pages both show of a request. docs/api.md has the
 * members. */
#pragma once
#include "warden/request/approval.h"
#include "warden/store/amendments.h"
#include "warden/store/request_list.h"
#include "warden/web/exchange.h"

#define REQUEST_VIEW_NOT_FOUND "There is no such request that this account may see."

struct request_view {
    const struct request_row *row; /* NULL if the account sees no such request */
    const struct json *action;     /* NULL if its parameters were never valid */
    const struct json *result;
    const struct json *printed;         /* by its running job; NULL also if `is_masked` */
    const struct json *preview;         /* NULL if there is none, or the account may not see it */
    const struct json *changes;         /* the same for its change set */
    struct request request;             /* zeroed if the body was no request */
    struct quorum quorum;               /* no lines if nobody was asked */
    const struct request_row *undo;     /* of its changes, if one has succeeded or is under way */
    struct amendment made_by, ended_by; /* each zeroed if there is none */
    struct str denial;       /* while it waits: why the present rules would deny it; or empty */
    struct quorum new_terms; /* while it waits: no lines unless they demand other approvals */
    bool may_undo;
    bool is_masked; /* it has sensitive values, and the account is not asked to approve it */
};

/* The request that the path names. Begins and commits `txn`, which then holds the view's memory. */
MUST_CHECK bool request_view_load(struct exchange *x, struct txn *txn, struct request_view *out,
                                  struct error *err);
/* Stored JSON. *out is NULL if the text is empty. */
MUST_CHECK bool request_view_parse(struct arena *arena, struct str text, const struct json **out,
                                   struct error *err);

/* All members but `parameters`, `action`, `preview`, `changes`, `origin` and `result`. */
void request_view_put(struct doc out, const struct request_view *view);
/* The first of those. The row has been through redact_row(). */
void request_view_put_summary(struct doc out, const struct request_row *row);
/* Where a request stands with one rule. */
void request_view_put_need(struct doc out, const struct quorum_line *line);

/* For lists: `brief`, the start of an action; and all that they show of a request. */
MUST_CHECK bool request_view_put_brief(struct doc out, struct str stored_action, struct error *err);
MUST_CHECK bool request_view_put_list_item(struct doc out, const struct list_item *item,
                                           struct error *err);

/* The HTTP status that tells what became of a vote. */
unsigned request_view_vote_status(const struct vote_answer *answer);
