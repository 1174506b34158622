/* state - tell an agent where its request stands.
 *
 * These change the row in memory, and add the audit event and the message to the transaction.
 * The caller saves the row. On a request's arrival they fill in its one event: see
 * received_event.h.
 */
#pragma once
#include "warden/store/requests.h"

/* The row supplies the result's request_id, rule, decided_by and marks. `actor` may be empty. */
MUST_CHECK bool answer_give(struct txn *txn, struct request_row *row, struct result result,
                            struct str actor, struct error *err);
/* Sends the stored answer again, unless work is under way, whose result will follow.
 * A side job's is never sent. */
MUST_CHECK bool answer_repeat(struct txn *txn, const struct request_row *row, struct error *err);
/* For a row that has been given the status and the text of a final result which the agent was sent
 * before a restore. It is recorded as it is, and not sent again. */
MUST_CHECK bool answer_adopt(struct txn *txn, const struct request_row *row, struct str actor,
                             struct error *err);
