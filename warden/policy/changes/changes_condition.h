/* changes_condition - a rule's `changes`, held against a change set of files (docs/staging.md)
 * or of rows (docs/sql.md).
 *
 * Trust:   the paths in a change set are hostile.
 * Errors:  while loading, ERR_INVALID with the place in the file. While judging, an error means
 *          "cannot be evaluated".
 */
#pragma once
#include "warden/policy/condition.h"

struct changes_condition;

MUST_CHECK bool changes_condition_load(struct arena *arena, const struct node *map, enum then then,
                                       const struct changes_condition **out, struct error *err);
MUST_CHECK bool changes_condition_load_rows(struct arena *arena, const struct node *map,
                                            enum then then, const struct changes_condition **out,
                                            struct error *err);
/* *miss is the key that does not hold, or NULL if the condition holds. */
MUST_CHECK bool changes_condition_failing(const struct changes_condition *condition,
                                          const struct json *changes, const struct scope *scope,
                                          const struct node **miss, struct error *err);

extern const struct json changes_none; /* the empty change set */
/* Of what cannot be tried. It meets the conditions of all rules but those that allow. */
extern const struct json changes_unknown;

/* A change set as an example or a case writes it: the paths under `added`, `modified` and
 * `deleted`, and `bytes`; or a count for each table under `inserted`, `updated` and `deleted`. *out
 * is NULL if `map` is. */
MUST_CHECK bool changes_from_yaml(struct arena *arena, const struct node *map,
                                  const struct json **out, struct error *err);
