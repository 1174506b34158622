/* stored_event - an event as it is read back.
 *
 * Trust:   whoever could write the database may have changed any of it.
 * Memory:  rows come a page at a time. What a visitor is given, and what it puts in the
 *          transaction's arena, is gone when it returns. Visitors may run queries.
 */
#pragma once
#include "warden/model/hash_chain.h"
#include "warden/store/store.h"

struct stored_event {
    int64_t number; /* the order in which events were stored; no hash covers it */
    struct event event;
    struct str hash;
};
typedef bool stored_event_visitor(const struct stored_event *event, void *context,
                                  struct error *err);

/* For warden/store/: the start of a query of audit_events, and a visit to its rows that ends early
 * at *enough, unless that is NULL. */
#define DECLARE_EVENTS                                                                           \
    "DECLARE found NO SCROLL CURSOR FOR SELECT id, seq, to_ms(at), chain, kind, request, agent," \
    " actor, session, tool, status, rule, approvers, masked, payload, salt, hash"
MUST_CHECK bool stored_event_visit(struct txn *txn, const bool *enough, stored_event_visitor *visit,
                                   void *context, struct error *err);
