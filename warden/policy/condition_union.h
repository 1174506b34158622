/* condition_union - conditions on a value that can have one of several declarations.
 *
 * The map is loaded once for each of them. A key has to load for one at least. For the others it
 * holds exactly where holding makes the verdict stricter, so no alternative is a way round a rule.
 *
 * Memory and errors are as in condition.h.
 */
#pragma once
#include "warden/policy/condition.h"

/* Adds one test for all the keys of `map` that are not common to every type. */
MUST_CHECK bool condition_union_finish(const struct condition_site *site, const struct node *map,
                                       struct condition *condition, struct error *err);
/* A condition that can be held against any item of that list, or any member of that object. */
MUST_CHECK bool condition_union_load_members(const struct condition_site *site,
                                             const struct parameter *declared,
                                             const struct node *map, const struct condition **out,
                                             struct error *err);

/* The test `anywhere`. It passes over the parts to which its keys cannot apply. */
MUST_CHECK bool condition_union_load_anywhere(const struct condition_site *site,
                                              const struct parameter *declared,
                                              const struct node *map, union operand *out,
                                              struct error *err);
MUST_CHECK bool condition_union_anywhere_holds(const struct judging *judging,
                                               const struct test *test, const struct value *value,
                                               bool *holds, struct error *err);

/* How far a part of the map got with one declaration. The error of the furthest is shown. */
enum misfit { MISFIT_KEY, MISFIT_FIELD, MISFIT_OPERAND, MISFIT_NONE };
/* The site has `misfits`. But for MISFIT_NONE, `err` has the cause. */
MUST_CHECK bool misfits_note(const struct condition_site *site, const struct node *node,
                             enum misfit misfit, struct error *err);
