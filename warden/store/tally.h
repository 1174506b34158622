/* tally - count verdicts and results for /metrics, and log each result at the level debug.
 *
 * A transaction's are held back until it commits, so work that is repeated counts once. One whose
 * commit is in doubt does not count.
 */
#pragma once
#include "common/metrics.h"
#include "warden/policy/policy.h"
#include "warden/store/requests.h"

void tally_verdict(struct txn *txn, enum verdict verdict);
/* For a row that was just given an answer. */
void tally_answer(struct txn *txn, const struct request_row *row);

/* All that this process has committed. */
void tally_put_metrics(struct buf *out);

/* The rest is for txn.c. */
void tally_begin(struct txn *txn);
void tally_commit(struct txn *txn);
