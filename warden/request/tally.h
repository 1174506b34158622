/* tally - count a waiting request's approvals and, if it has them all, let it go ahead under the
 * present rules. That is done after each approval, and when an approver's account has changed.
 */
#pragma once
#include "warden/request/approval.h"
#include "warden/request/sweep.h"

struct tally {
    const struct service *service;
    struct txn *txn;
    struct request_row *row; /* pending, and locked */
    struct vote_answer *answer;

    /* Of the approval that has just been added, if one has. */
    struct str account;
    struct grant_terms grant;
    bool has_new_omissions;
};

/* The rules may be asked again, and the lock for that comes before the row's. */
MUST_CHECK bool tally_lock_state(const struct service *service, struct txn *txn, struct str id,
                                 struct error *err);
MUST_CHECK bool tally_count(const struct tally *tally, struct error *err);
/* For the requests that approvals_ask_recount() has marked. */
struct sweep tally_sweep(const struct service *service);
