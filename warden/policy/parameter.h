/* parameter - what a tool declares that it takes.
 *
 * Memory:  declarations live in the arena, and point into the nodes.
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "common/regex.h"
#include "warden/policy/command/command.h"
#include "warden/policy/syntax/decimal.h"

struct literal;
struct type;

/* Also a list's items, an object's fields, and the object that all of a tool's parameters form. */
struct parameter {
    struct str name; /* empty for that outermost object */
    struct str description;
    const struct type *type;
    bool optional;
    bool sensitive, holds_sensitive; /* the latter: it or a part of it is */
    const struct literal *fallback;  /* `default`, or NULL */

    const struct literal *choices; /* `one_of` */
    size_t choice_count;
    const struct regex *pattern;
    struct str pattern_source;
    const struct decimal *min, *max;
    int64_t max_length; /* 0: any */

    struct str base;                 /* path */
    const struct programs *programs; /* command */
    bool takes_unsplit;              /* command: a rule may allow it whatever its words are */
    const struct parameter *items;   /* list */
    const struct parameter *fields;  /* object, in the order of field_names */
    struct str_list field_names;
};

/* `map` is a tool's `parameters`, or NULL for none. */
MUST_CHECK bool parameter_load_all(struct arena *arena, const struct programs *programs,
                                   const struct node *map, struct parameter *out,
                                   struct error *err);

/* The field of an object, or NULL. */
static inline const struct parameter *parameter_field(const struct parameter *object,
                                                      struct str name)
{
    for (size_t i = 0; i < object->field_names.count; i++)
        if (str_equal(object->field_names.items[i], name))
            return &object->fields[i];
    return NULL;
}

static inline bool parameter_may_be_absent(const struct parameter *parameter)
{
    return parameter->optional && !parameter->fallback;
}
