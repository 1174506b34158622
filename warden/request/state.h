/* state - a request's life: the legal moves from one status to the next, and the one function that
 * makes them. docs/architecture.md has the table.
 *
 * A move saves the row, so set its other fields first. A row that is stored has to be locked.
 */
#pragma once
#include "warden/store/requests.h"

bool request_may_move(enum status from, enum status to);
/* An illegal move is ERR_INTERNAL, so that a damaged row stops nothing but itself. */
MUST_CHECK bool request_transition(struct txn *txn, struct request_row *row, enum status to,
                                   struct error *err);

/* Moves to the result's status, with the audit event and the message to the agent. The row supplies
 * the result's request_id, rule, decided_by and marks. `actor` may be empty. */
MUST_CHECK bool request_answer(struct txn *txn, struct request_row *row, struct result result,
                               struct str actor, struct error *err);
/* Sends the stored answer again, unless work is under way, whose result will follow.
 * That of a side job or an undo is never sent. */
MUST_CHECK bool request_repeat_answer(struct txn *txn, const struct request_row *row,
                                      struct error *err);
/* For a row that has been given the text of a final result which the agent was sent before a
 * restore. It is recorded as it is, and not sent again. */
MUST_CHECK bool request_adopt_answer(struct txn *txn, struct request_row *row, enum status status,
                                     struct str actor, struct error *err);
