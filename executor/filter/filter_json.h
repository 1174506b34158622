/* filter_json - a JSON value through the filter.
 *
 * An escape would hide a secret, so each key, string and number is filtered alone. A pattern may
 * span a key and its value, so the whole text is filtered after that.
 */
#pragma once
#include "executor/filter/filter.h"

/* The first step alone. Two keys may become equal. Returns the `enum altered` that apply. */
unsigned filter_json_put(struct filter *filter, struct buf *out, const struct json *value);

struct filtered_json {
    struct str text;
    bool is_json; /* false if masking broke it, or if it is too deep to go into a message */
    unsigned altered;
};
/* Both steps. The text lives in the arena. */
MUST_CHECK bool filter_json(struct filter *filter, struct arena *arena, const struct json *value,
                            struct filtered_json *out, struct error *err);
