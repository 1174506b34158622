/* verify_database - check the database: its events against a checkpoint index, and its requests
 * against its events.
 */
#pragma once
#include "warden/audit/checkpoint_index.h"
#include "warden/store/store.h"

/* Adds the database's records of pruning and of gaps, after the checkpoints. */
MUST_CHECK bool verify_database_read_records(struct txn *txn, struct checkpoint_index *index,
                                             struct error *err);
MUST_CHECK bool verify_database_read_gaps(struct txn *txn, struct checkpoint_index *index,
                                          struct error *err);
/* `txn` is a snapshot, so wardens may write meanwhile. True if all was read, faults or not. */
MUST_CHECK bool verify_database(struct txn *txn, struct checkpoint_index *index, struct error *err);
/* The digest of a pruning's requests, with one more row. It starts zeroed. */
struct digest verify_database_add_row(const struct digest *before, struct str row);
