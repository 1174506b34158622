/* stored - check the database: its events against a dossier, and its requests against its events.
 */
#pragma once
#include "warden/proof/dossier.h"
#include "warden/store/store.h"

/* Adds the database's records of pruning, after the checkpoints. */
MUST_CHECK bool stored_read_prunings(struct txn *txn, struct dossier *dossier, struct error *err);
/* `txn` is a snapshot, so wardens may write meanwhile. True if all was read, faults or not. */
MUST_CHECK bool stored_verify(struct txn *txn, struct dossier *dossier, struct error *err);
/* The digest of a pruning's requests, with one more row. It starts zeroed. */
struct digest stored_add_row(const struct digest *before, struct str row);
