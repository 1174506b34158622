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

struct event_numbers {
    int64_t *items;
    size_t count;
};

/* Visits these events. Their numbers rise throughout, or fall. */
MUST_CHECK bool stored_event_each(struct txn *txn, struct event_numbers numbers,
                                  stored_event_visitor *visit, void *context, struct error *err);
/* Visits those from one number through another, oldest first, until *enough unless that is NULL. */
MUST_CHECK bool stored_event_each_in(struct txn *txn, int64_t from, int64_t through,
                                     const bool *enough, stored_event_visitor *visit, void *context,
                                     struct error *err);
