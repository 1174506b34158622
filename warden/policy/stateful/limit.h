/* limit - a rule's `over`: how much a request adds, and to which totals.
 *
 * Trust:   amounts are hostile. They count by their size, whatever their sign, are rounded up and
 *          stop at AMOUNT_TOO_MUCH, so none can make a total smaller.
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/stateful/facts.h"
#include "warden/policy/types/type.h"

/* A parameter that a limit names, as in "amount" or "payments.amount". The name goes through
 * objects by their fields, and through lists to every item. */
struct field {
    struct str name;
    const struct parameter *leaf; /* neither a list nor an object */
    bool may_be_absent;
};

struct limit {
    struct field sum; /* zeroed: it counts calls */
    int64_t max, window_ms;
    struct str max_text;
    bool per_session;
    struct field per; /* may be zeroed */
};

/* *out stays NULL if `map` is. */
MUST_CHECK bool limit_load(struct arena *arena, const struct node *map,
                           const struct parameter *parameters, enum then then,
                           const struct limit **out, struct error *err);
/* Adds a sentence, after a space. */
void limit_explain(struct buf *out, const struct limit *limit);

struct limit_use {
    struct str rule;
    const struct state_owner *owner;
    const struct value *parameters;
    size_t calls; /* the cases that the rule matched */
};

/* One reservation for each total, with no key twice. */
MUST_CHECK bool limit_reserve(struct arena *arena, const struct limit *limit,
                              const struct limit_use *use, struct reservation **out, size_t *count,
                              struct error *err);
