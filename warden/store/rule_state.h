/* rule_state - what the rules remember, between transactions. The tables are `memory_totals`,
 * `memory_shares`, `memory_marks` and `memory_milestones`.
 *
 * A transaction loads the part that it needs into a local_state, works on that, and saves what has
 * changed with its commit. So a batch costs a few statements, however many requests it has.
 *
 * A total is a row of its own, so loading it costs the same however many shares it has. Ending a
 * request only gives its reservations a time to expire. Whoever next holds the agent's lock takes
 * the expired ones off their totals.
 *
 * Locks:   an agent's lock comes after frozen_hold() and before any request's row. It is needed to
 *          load or add to totals. The rest waits for nobody, so requests can end without it.
 */
#pragma once
#include "warden/policy/stateful/local_state.h"
#include "warden/store/store.h"

/* Until the transaction ends. A name may be repeated, or be held already. */
MUST_CHECK bool rule_state_lock(struct txn *txn, struct str_list agents, struct error *err);
MUST_CHECK bool rule_state_try_lock(struct txn *txn, struct str agent, bool *is_ours,
                                    struct error *err);

/* The transaction's working copy, which starts empty. NULL without memory. */
struct local_state *rule_state_of(struct txn *txn, struct error *err);
/* Loads what local_state_lookup() needs to answer these. The agents' open requests are counted, so
 * none may be unstored. */
MUST_CHECK bool rule_state_load(struct txn *txn, struct state_facts *const *questions, size_t count,
                                struct error *err);
/* Loads what local_state_settle() needs for this request, whose row has to be locked. */
MUST_CHECK bool rule_state_load_held(struct txn *txn, struct str agent, struct str id,
                                     struct error *err);
/* Loads for one question, and answers it. */
MUST_CHECK bool rule_state_lookup(struct txn *txn, struct state_facts *facts, struct error *err);
/* For txn_commit(). */
MUST_CHECK bool rule_state_flush(struct txn *txn, struct error *err);

/* These change the tables directly. */

/* An empty `session` or `mark` means every one. *cleared has the names. */
MUST_CHECK bool rule_state_clear_marks(struct txn *txn, struct str agent, struct str session,
                                       struct str mark, struct str_list *cleared,
                                       struct error *err);
/* These drop what is older than `before`, and pass over rows that somebody holds. */
MUST_CHECK bool rule_state_drop_marks(struct txn *txn, struct str name, int64_t before,
                                      struct error *err);
MUST_CHECK bool rule_state_drop_last_runs(struct txn *txn, int64_t before, struct error *err);
