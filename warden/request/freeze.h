/* freeze - stop an agent at once, on every warden.
 *
 * Its waiting requests and queued jobs are cancelled, its running jobs are killed at their next
 * heartbeat, its grants are revoked, and what it asks from then on is denied.
 */
#pragma once
#include "warden/policy/stateful/facts.h"
#include "warden/store/accounts.h"

/* accounts_may_manage() says who may freeze. Letting an agent go on is for its team or an admin. */
bool freeze_lift_is_for(const struct account *account, struct str team);

/* `stopped` is the number of open requests that it had. Freezing twice is fine. */
MUST_CHECK bool freeze_agent(struct txn *txn, struct str agent, struct str actor, size_t *stopped,
                             struct error *err);
/* For a decision that trips the breaker, once every row of the transaction is saved. The caller has
 * read frozen_list() and holds the lock of the agent's memory, as do all who admit its requests. */
MUST_CHECK bool freeze_by_breaker(struct txn *txn, const struct state_effects *effects,
                                  struct error *err);
MUST_CHECK bool freeze_lift(struct txn *txn, struct str agent, struct str actor, bool *was_frozen,
                            struct error *err);
