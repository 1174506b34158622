/* trusted - a tool's `trusted`: the fields of its output that no outsider can write.
 *
 * Trust:   the output is hostile. A field that is missing, or of another type than its condition
 *          wants, trusts nothing.
 * Errors:  while loading, ERR_INVALID with the place in the file.
 */
#pragma once
#include "warden/policy/condition.h"

struct trusted_field {
    const struct node *node;
    struct str path;   /* names with dots between; "." for all of the output */
    struct str source; /* what `from` calls it */
    struct trusted_test {
        struct str path;
        bool is_on_request; /* else on the object that has the field */
        const struct condition *condition;
    } * tests;
    size_t test_count;
};

struct trusted_fields {
    struct trusted_field *items;
    size_t count;
};

/* `node` may be NULL. `site` is for the conditions. */
MUST_CHECK bool trusted_load(const struct condition_site *site, const struct node *node,
                             struct str tool_name, const struct parameter *parameters,
                             struct trusted_fields *out, struct error *err);

/* Gets each string, number and key in what is trusted. */
typedef bool trusted_visit(void *context, struct str text, struct error *err);
MUST_CHECK bool trusted_walk(const struct judging *judging, const struct trusted_field *field,
                             const struct json *parameters, const struct json *output,
                             trusted_visit *visit, void *context, struct error *err);
