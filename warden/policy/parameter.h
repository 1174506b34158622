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

struct parameter_list {
    const struct parameter *const *items;
    size_t count;
};

struct pattern {
    const struct regex *compiled; /* NULL if there is none */
    struct str source;
};

/* Also a list's items, an object's fields, a union's alternatives, an entry of a tool's `types`,
 * and the object that all of a tool's parameters form. */
struct parameter {
    struct str name; /* empty for that outermost object */
    const struct type *type;
    bool is_root, optional;
    bool sensitive, holds_sensitive; /* the latter: it or a part of it is */
    bool holds_union;                /* it or a part of it has `alternatives` */
    bool holds_map;                  /* it or a part of it may have keys that are no fields */
    bool has_max_length;
    bool takes_unsplit;             /* command: a rule may allow it whatever its words are */
    bool unique;                    /* list */
    bool is_exclusive;              /* union: a value may fit only one alternative */
    const struct literal *fallback; /* `default`, or NULL */

    const struct parameter *fields; /* object, in the order of field_names */
    struct str_list field_names;
    const struct parameter *items;       /* list: those after `first` */
    const struct parameter_extra *extra; /* or NULL */

    const struct literal *choices; /* `one_of` */
    size_t choice_count;
    const struct regex *pattern;
    const struct decimal *min, *max;
    int64_t min_length, max_length;

    struct parameter_list first;        /* list */
    struct parameter_list alternatives; /* union, any; for a ref, what it names */
    struct str pattern_source, description;
    struct str base;                 /* path */
    const struct programs *programs; /* command */
};

/* What few declarations have. */
struct parameter_extra {
    struct pattern ecma_pattern;                       /* string */
    const struct decimal *above, *below, *multiple_of; /* numbers */
    const struct key_pattern {                         /* object: `matching` */
        struct pattern pattern;
        const struct parameter *declared;
    } * matching;
    size_t matching_count;
    const struct parameter *others, *keys; /* object */
    struct parameter_list also;
    const struct parameter *excluded; /* `not` */
    struct parameter_list types;      /* the root */
};

extern const struct parameter parameter_any, parameter_string;

/* `map` is a tool's `parameters`, or NULL for none. */
MUST_CHECK bool parameter_load_all(struct arena *arena, const struct programs *programs,
                                   const struct node *map, struct parameter *out,
                                   struct error *err);
/* The same with the `types` and `all_parameters` of `tool`, which is a value of `tools`. */
MUST_CHECK bool parameter_load_tool(struct arena *arena, const struct programs *programs,
                                    const struct node *tool, struct parameter *out,
                                    struct error *err);

/* A bit for each enum json_type that it takes without a repair. */
unsigned parameter_kinds(const struct parameter *declared);
/* What an object's member of that name is read by. NULL if it can have none. */
MUST_CHECK bool parameter_member(const struct parameter *object, struct str name,
                                 const struct parameter **out, struct error *err);

/* Never NULL. */
static inline const struct parameter_extra *parameter_extra(const struct parameter *declared)
{
    static const struct parameter_extra none;
    return declared->extra ?: &none;
}

/* Whether it is an object that takes more than its fields. */
static inline bool parameter_is_open(const struct parameter *declared)
{
    return declared->extra && (declared->extra->others || declared->extra->matching_count > 0);
}

static inline const struct parameter *parameter_item(const struct parameter *list, size_t index)
{
    return index < list->first.count ? list->first.items[index] : list->items;
}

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
