/* gap - events that checkpoints name and the database has lost, and the signed record of them.
 *
 * The record names where each chain now ends and how far it had been signed. It excuses just that
 * stretch, and every later report tells of it.
 */
#pragma once
#include "warden/audit/checkpoint_index.h"
#include "warden/store/store.h"

/* The lost events of which no record in the checkpoint index tells yet. */
MUST_CHECK bool gap_count(struct txn *txn, const struct checkpoint_index *index, int64_t *events,
                          struct error *err);
/* Stores a record of them, and adds an audit event and an alert. */
MUST_CHECK bool gap_record(struct txn *txn, const struct checkpoint_index *index,
                           const struct sign_key *key, struct error *err);
