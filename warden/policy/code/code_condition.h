/* code_condition - `imports` and `calls`, on the parameter that is a tool's Python source.
 *
 * The two are one test, which holds if the code has any name of either.
 */
#pragma once
#include "warden/policy/condition.h"

#define CODE_CONDITION_KEYS "imports calls"

struct code_hit {
    const char *verb; /* "imports" or "calls"; NULL if there is no hit */
    struct str name;  /* as the rule has it */
    int64_t line;
};

/* What one rule's conditions on code are held against, and what came of it. */
struct code_judging {
    const struct json *findings; /* NULL: each is taken to fall so that the rule matches, */
    bool assumed;                /* and sets this */
    struct code_hit hit;         /* the earliest of those that count against the request */
};

/* The `finish` of the type string. */
MUST_CHECK bool code_condition_load(const struct condition_site *site, const struct node *map,
                                    struct condition *condition, struct error *err);
/* Adds a sentence with the hit's line to a reason, if there is a hit. */
MUST_CHECK bool code_condition_explain(struct arena *arena, const struct code_hit *hit,
                                       struct str *reason, struct error *err);
