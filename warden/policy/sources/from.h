/* from - the conditions `from`, on any value, and `links`, on the links inside a string.
 *
 * They are for the table of a type's tests. Without `judging->sources`, `from` cannot be evaluated.
 */
#pragma once
#include "warden/policy/condition.h"

MUST_CHECK bool from_load(const struct condition_site *site, const struct parameter *declared,
                          const struct node *node, union operand *out, struct error *err);
MUST_CHECK bool from_holds(const struct judging *judging, const struct test *test,
                           const struct value *value, bool *holds, struct error *err);

MUST_CHECK bool links_load(const struct condition_site *site, const struct parameter *declared,
                           const struct node *node, union operand *out, struct error *err);
MUST_CHECK bool links_hold(const struct judging *judging, const struct test *test,
                           const struct value *value, bool *holds, struct error *err);
/* A list of URLs, each with its text as written. One that is no valid URL has no host. One
 * that may end in either of two places is there twice. */
MUST_CHECK bool links_of(struct arena *arena, const struct value *text, size_t most,
                         struct value **out, struct error *err);
