/* literal - a value that is written in the rule file: a default, a choice, an `is`, an example.
 *
 * YAML is read by the declared type, and then checked and normalised like a request's value.
 * Its paths may name ${session}, ${agent} and ${workdir}.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/value.h"

struct literal {
    const struct node *node;
    const struct parameter *declared;
    const struct value *value; /* NULL if it depends on the request's scope */
};

MUST_CHECK bool literal_load(struct arena *arena, const struct parameter *declared,
                             const struct node *node, struct literal *out, struct error *err);
/* The value for one request, or NULL if it names a session and the request has none. */
MUST_CHECK bool literal_value(struct arena *arena, const struct literal *literal,
                              const struct scope *scope, const struct value **out,
                              struct error *err);
/* Like value_read(), from YAML. Records no repairs. */
MUST_CHECK bool literal_read(struct value_reading *reading, const struct node *node,
                             struct value *value, struct error *err);
/* The first half of that. Scalars become strings, which numbers and booleans are then read from.
 * `declared` is NULL where the YAML has left the declaration; value_read() will say so. */
MUST_CHECK bool literal_to_json(struct value_reading *reading, const struct parameter *declared,
                                const struct node *node, struct json *json, struct error *err);
