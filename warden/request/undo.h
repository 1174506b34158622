/* undo - put back what an applied request changed.
 *
 * An undo is a request of its own, which a person makes and no rule judges. It is on the trail
 * under the agent and tool of the apply, and is seen by those who see that. Its result is sent to
 * no agent. The executor checks that the files are still as the apply left them.
 *
 * Trust:   the caller has authenticated the account. All else is checked here.
 */
#pragma once
#include "warden/request/approval.h"

struct undo_status {
    bool may_undo;
    struct str undone_by; /* the undo that has succeeded or is under way; or empty */
};

/* For a row that the account may see. It sends a query only for an apply that has run. */
MUST_CHECK bool undo_status(struct txn *txn, const struct request_row *row,
                            const struct account *account, struct undo_status *out,
                            struct error *err);
/* One transaction, which answers as a vote does. With VOTE_COUNTED, `id` and `status` are those of
 * the new request. */
MUST_CHECK bool undo_ask(const struct service *service, struct str id,
                         const struct account *account, struct vote_answer *answer,
                         struct error *err);
