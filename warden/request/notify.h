/* notify - queue what Slack, the webhook and e-mail are owed about a prompt, in the transaction of
 * its cause.
 *
 * These need no settings, and queue nothing for a sink that no warden serves. A request that nobody
 * was asked about has no prompt, and is never announced.
 */
#pragma once
#include "warden/store/requests.h"

/* The row has just got its answer: its prompt may have opened, changed hands or ended. */
MUST_CHECK bool notify_answer(struct txn *txn, const struct request_row *row, struct error *err);
/* The row has moved, perhaps out of its wait. */
MUST_CHECK bool notify_move(struct txn *txn, const struct request_row *row, enum status from,
                            struct error *err);
/* Asks each group that the row needs. A route that has the message already gets no second. */
MUST_CHECK bool notify_terms(struct txn *txn, const struct request_row *row, struct error *err);
/* Its prompt had closed, and is about to open again: people get a new message. */
MUST_CHECK bool notify_again(struct txn *txn, const struct request_row *row, struct error *err);
/* Somebody's decision was counted. */
MUST_CHECK bool notify_vote(struct txn *txn, const struct request_row *row, struct error *err);
/* The sink has just been set up, and has heard of none of the requests that wait. */
MUST_CHECK bool notify_backlog(struct txn *txn, struct str sink, struct error *err);
