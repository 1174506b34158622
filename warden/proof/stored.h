/* stored - check the database: its events against a dossier, and its requests against its events.
 */
#pragma once
#include "warden/proof/dossier.h"
#include "warden/store/store.h"

/* Adds the database's records of pruning and of gaps, after the checkpoints. */
MUST_CHECK bool stored_read_records(struct txn *txn, struct dossier *dossier, struct error *err);
MUST_CHECK bool stored_read_gaps(struct txn *txn, struct dossier *dossier, struct error *err);
/* `txn` is a snapshot, so wardens may write meanwhile. True if all was read, faults or not. */
MUST_CHECK bool stored_verify(struct txn *txn, struct dossier *dossier, struct error *err);
/* The digest of a pruning's requests, with one more row. It starts zeroed. */
struct digest stored_add_row(const struct digest *before, struct str row);
