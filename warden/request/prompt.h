/* prompt - bring a request before people, unless there is a reason not to trouble them.
 *
 * People see a *prompt*. It begins with one request and is named by that one's id. If the agent
 * asks for the same action again, the new request takes the prompt over, with its place in the
 * inbox, its deadline and its approvals. So one approval is one run, however often it was asked.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/accounts.h"
#include "warden/store/requests.h"

/* For an `ask` verdict, and a row that is stored and locked. The caller saves the row. */
MUST_CHECK bool prompt_begin(const struct service *service, struct txn *txn,
                             struct request_row *row, const struct decision *decision,
                             struct error *err);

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
/* Does what prompt_begin() does, for a row that is not stored yet, unless that involves another
 * request. Call it for each `ask`, in the order of arrival. */
MUST_CHECK bool prompt_begin_if_new(const struct service *service, struct txn *txn,
                                    struct prompt_batch *batch, struct request_row *row,
                                    const struct decision *decision, bool *began,
                                    struct error *err);
