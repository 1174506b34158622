/* agent_state - take a request's row through the steps of warden/policy/stateful/local_state.h,
 * from its verdict to its end.
 *
 * For a request of which the rules remember nothing, none of this sends a query. These change the
 * row in memory, and its next move saves it.
 *
 * Locks:   all before agent_state_move() need rule_state_lock() for the row's agent.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/store/requests.h"
#include "warden/store/rule_state.h"

/* Replaces a decision that has a `lookup`, which rule_state_load() was given, with the real one.
 * The row gives back what it held. One that is pending, or has its approvals, is taken to be
 * approved: no cap holds it back, and a denial is not held against its agent. */
MUST_CHECK bool agent_state_decide(struct txn *txn, const struct rules *rules,
                                   const struct request *request, struct request_row *row,
                                   struct arena *arena, struct decision *decision,
                                   struct error *err);

/* Holds the reservations of an allow or an ask, or counts a deny and sets its marks. */
MUST_CHECK bool agent_state_take_verdict(struct txn *txn, struct request_row *row,
                                         const struct decision *decision, struct error *err);
/* In place of those that the row held. */
MUST_CHECK bool agent_state_reserve(struct txn *txn, struct request_row *row,
                                    const struct state_effects *effects, struct error *err);
/* Sets the marks. A mailbox tool is carried out here, and *receipt is its result. */
MUST_CHECK bool agent_state_release(struct txn *txn, struct request_row *row,
                                    const struct state_effects *effects,
                                    struct mailbox_receipt *receipt, struct error *err);
/* For request_transition() alone. */
MUST_CHECK bool agent_state_move(struct txn *txn, const struct request_row *row, enum status from,
                                 struct error *err);
/* Sets the row's marks, for its agent and for that session. */
MUST_CHECK bool agent_state_set_marks(struct txn *txn, const struct request_row *row,
                                      struct str session, struct error *err);
/* For a row that has just got its final status. */
MUST_CHECK bool agent_state_end(struct txn *txn, const struct request_row *row, struct error *err);
/* Whether the row's stored result sets marks. */
bool agent_state_result_has_marks(const struct request_row *row);
/* Sets them again, since the result is being handed out. `session` is the reader's, or empty. */
MUST_CHECK bool agent_state_read_result(struct txn *txn, const struct request_row *row,
                                        struct str session, struct error *err);

/* Drops the marks that ended long ago, and the runs that no rule can look back to. */
MUST_CHECK bool agent_state_prune(struct txn *txn, const struct rules *rules, struct error *err);
