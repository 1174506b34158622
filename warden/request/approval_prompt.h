/* approval_prompt - bring a request before people, unless there is a reason not to trouble them.
 *
 * People see a *prompt*. It begins with one request and is named by that one's id. If the agent
 * asks for the same action again, the new request takes the prompt over, with its place in the
 * inbox, its deadline and its approvals. So one approval is one run, however often it was asked.
 * If the session's staged changes are others by then, the new request gets a prompt of its own.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/accounts.h"
#include "warden/store/requests.h"

#define REASON_APPROVED "It was approved."

/* Most requests of a batch ask for something new, and need no query of their own and no second
 * write. Zeroed, this knows nothing. */
struct prompt_batch {
    struct str_list prompted; /* digests that may involve a stored request */
    struct str *seen;         /* those that the batch has asked for so far */
    size_t seen_count;
    struct account *accounts; /* read when they are first needed */
    size_t account_count;
};

/* With the digest of each `ask` in the batch, before any row is locked. */
MUST_CHECK bool prompt_survey(struct txn *txn, struct str_list digests, struct prompt_batch *out,
                              struct error *err);
/* Whether its prompt would involve no other request. Call it for each `ask`, in order. */
MUST_CHECK bool prompt_is_new(struct txn *txn, struct prompt_batch *batch, struct str digest,
                              bool *is_new, struct error *err);

/* For an `ask` verdict. `batch` is given if prompt_is_new(), and the row need not be stored then.
 * If it has its approvals already, the row does not move, and *approved is a sentence on that. */
MUST_CHECK bool prompt_begin(const struct service *service, struct txn *txn,
                             struct prompt_batch *batch, struct request_row *row,
                             const struct decision *decision, struct str *approved,
                             struct error *err);
/* Ends a wait that nobody answered. */
MUST_CHECK bool prompt_expire(struct txn *txn, struct request_row *row, struct error *err);
