/* frozen_agents - the agents that are frozen. */
#pragma once
#include "warden/store/store.h"

/* Until this transaction ends no agent can be frozen, so what it admits is seen by the freeze. */
MUST_CHECK bool frozen_hold(struct txn *txn, struct error *err);
/* These two hold as well. The second waits for no answer, and fails the transaction instead. */
MUST_CHECK bool frozen_list(struct txn *txn, struct str_list *names, struct error *err);
MUST_CHECK bool frozen_expect_none(struct txn *txn, struct str_list agents, struct error *err);
/* Freezes without waiting, for a caller that keeps the agent's requests out by another lock. */
MUST_CHECK bool frozen_add(struct txn *txn, struct str agent, struct str actor, bool *changed,
                           struct error *err);
/* Waits for the transactions that have read the list. */
MUST_CHECK bool frozen_set(struct txn *txn, struct str agent, struct str actor, bool frozen,
                           bool *changed, struct error *err);

struct freeze_details {
    int64_t at;
    struct str actor; /* empty if that was its breaker, or is not known */
    bool by_breaker;
};
/* Zeroed if the agent is not frozen. */
MUST_CHECK bool frozen_details(struct txn *txn, struct str agent, struct freeze_details *out,
                               struct error *err);
