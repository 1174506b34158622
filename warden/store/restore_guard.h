/* restore_guard - keep transactions off a database that may have lost commits, until it has been
 * checked.
 *
 * That is any but the last one that passed: another server, the same one after a restart, or tables
 * that were made anew. It is also one that lacks what this process has committed.
 */
#pragma once
#include "warden/store/store.h"

/* Runs in the thread that wants to begin a transaction, while all others wait. Each of its queries
 * sees the latest state. If it fails, so does that txn_begin(), and the next one calls it again. */
typedef bool restore_guard_check(struct txn *txn, struct error *err);

/* NULL takes it away. No other thread may be using the store. */
void restore_guard_set(struct store *store, restore_guard_check *check);
/* Has the next transaction check again. Any thread. */
void restore_guard_doubt(struct store *store);

/* Whether the database lacks an event that this process has committed. */
MUST_CHECK bool restore_guard_find_loss(struct txn *txn, bool *is_lost, struct error *err);
