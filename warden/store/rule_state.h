/* rule_state - the totals of limits, marks, and how the last runs of tools ended. The tables are
 * `memory_totals`, `memory_shares`, `memory_marks` and `memory_milestones`.
 *
 * A total is a row of its own, so reading it costs the same however many reservations it has.
 * Ending a request only gives its reservations a time to expire. Whoever next holds the agent's
 * lock takes the expired ones off their totals.
 *
 * Locks:   an agent's lock comes after frozen_hold() and before any request's row. It is needed to
 *          read or add to totals. The rest waits for nobody, so requests can end without it.
 */
#pragma once
#include "warden/policy/stateful/facts.h"
#include "warden/store/store.h"

/* Until the transaction ends. A name may be repeated, or be held already. */
MUST_CHECK bool rule_state_lock(struct txn *txn, struct str_list agents, struct error *err);
MUST_CHECK bool rule_state_try_lock(struct txn *txn, struct str agent, bool *is_ours,
                                    struct error *err);

/* Fills in the query. `request` is the id of the row that is being decided, if it has one. */
MUST_CHECK bool rule_state_lookup(struct txn *txn, struct state_facts *query, struct str request,
                                  struct error *err);

MUST_CHECK bool rule_state_reserve(struct txn *txn, struct str request, struct str agent,
                                   const struct reservation *reservation, struct error *err);
/* Those that the request holds are spent from now on, or else given back. */
MUST_CHECK bool rule_state_settle(struct txn *txn, struct str request, bool are_spent,
                                  struct error *err);
MUST_CHECK bool rule_state_empty_total(struct txn *txn, struct str agent, const struct digest *key,
                                       struct error *err);

/* For the agent as a whole, and for the session too unless that is empty. */
MUST_CHECK bool rule_state_set_marks(struct txn *txn, struct str agent, struct str session,
                                     struct str_list marks, struct error *err);
/* An empty `session` or `mark` means every one. *cleared has the names. */
MUST_CHECK bool rule_state_clear_marks(struct txn *txn, struct str agent, struct str session,
                                       struct str mark, struct str_list *cleared,
                                       struct error *err);

/* These drop what is older than `before`, and pass over rows that somebody holds. */
MUST_CHECK bool rule_state_drop_marks(struct txn *txn, struct str name, int64_t before,
                                      struct error *err);
MUST_CHECK bool rule_state_drop_last_runs(struct txn *txn, int64_t before, struct error *err);

MUST_CHECK bool rule_state_pass_last_runs(struct txn *txn, struct str_list keys, bool succeeded,
                                          struct error *err);
