/* field - a parameter that a limit or an order names, as in "amount" or "payments.amount".
 *
 * The name goes through objects by their fields, and through lists to every item.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/types/type.h"

struct field {
    struct str name;
    const struct parameter *leaf; /* neither a list nor an object */
    bool is_many, may_be_absent;
};

struct field_values {
    const struct value **items;
    size_t count;
};

/* `name` is the node's text, or the end of it. */
MUST_CHECK bool field_load(const struct parameter *parameters, const struct node *node,
                           struct str name, struct field *out, struct error *err);
/* Those that are present. */
MUST_CHECK bool field_values(struct arena *arena, const struct field *field,
                             const struct value *parameters, struct field_values *out,
                             struct error *err);
