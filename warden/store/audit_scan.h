/* audit_scan - the whole trail, read back to be checked. Call these in one snapshot.
 *
 * Trust:   whoever could write the database may have changed any of it.
 * Memory:  rows come a page at a time. What a visitor is given is gone when it returns.
 */
#pragma once
#include "warden/store/stored_event.h"

#define WITNESS_EVENT "audit.witnessed"

struct stored_chain {
    struct chain chain;
    struct chain_mark end;
};
typedef bool stored_chain_visitor(const struct stored_chain *chain, void *context,
                                  struct error *err);

MUST_CHECK bool audit_scan_chains(struct txn *txn, stored_chain_visitor *visit, void *context,
                                  struct error *err);
/* As registered; zeroed if the chain is not. */
MUST_CHECK bool audit_scan_chain_end(struct txn *txn, struct str chain, struct chain_mark *end,
                                     struct error *err);

/* Where a request's row, or its approvals, contradict its events. */
typedef void conflict_visitor(struct str request, const char *sentence, void *context);
MUST_CHECK bool audit_scan_conflicts(struct txn *txn, conflict_visitor *visit, void *context,
                                     struct error *err);
MUST_CHECK bool audit_scan_count_requests(struct txn *txn, int64_t *count, struct error *err);

/* In a transaction that writes: some of the chains whose connection has gone, with their id and end
 * alone. Once it commits, nobody is given them again. */
MUST_CHECK bool audit_scan_take_ended(struct txn *txn, struct stored_chain **out, size_t *count,
                                      struct error *err);
