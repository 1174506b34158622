/* counters - count verdicts and results for /metrics, and log each result at the level debug.
 *
 * A transaction's are held back until it commits, so work that is repeated counts once. One whose
 * commit is in doubt does not count.
 */
#pragma once
#include "common/metrics.h"
#include "warden/policy/policy.h"
#include "warden/store/requests.h"

void counters_verdict(struct txn *txn, enum verdict verdict);
/* For a row that was just given an answer. */
void counters_answer(struct txn *txn, const struct request_row *row);

/* All that this process has committed. */
void counters_put_metrics(struct buf *out);

/* From now on `tell` gets the id of each request that has waited and is now final, after its
 * commit and in that thread. Set it while no transaction is open. */
void counters_tell_of_ends(void (*tell)(void *context, struct str id), void *context);

/* The rest is for txn.c. */
void counters_begin(struct txn *txn);
void counters_commit(struct txn *txn);
