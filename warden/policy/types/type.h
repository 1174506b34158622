/* type - the types of parameters, a file each: how a value is read, and its conditions.
 *
 * To add one, define its struct type and list it in parameter.c.
 */
#pragma once
#include "warden/policy/condition.h"

struct type {
    const char *name;
    const char *options; /* the keys of a declaration beyond those that all have */
    /* Sets value->text and the type's own part of the value. An error is a phrase that goes after
     * the name of the parameter. */
    bool (*read)(struct value_reading *reading, const struct json *json, struct value *value,
                 struct error *err);
    const struct test_kind *tests; /* ended by a zeroed one */

    /* The rest may be NULL. */
    unsigned kinds;                                                           /* see type_kinds() */
    void (*put)(struct buf *out, const char *key, const struct value *value); /* else a string */
    bool (*equal)(const struct value *a, const struct value *b); /* else by their text */
    /* Not equal, but near enough that a deny rule which names the first means the second too. */
    bool (*alike)(const struct value *named, const struct value *value, size_t part);
    bool alike_may_be_equal; /* what is alike may be one value, written in two ways */
    /* Looks at a condition as a whole once its tests are loaded, and reads its `other_keys`. */
    bool (*finish)(const struct condition_site *site, const struct node *map,
                   struct condition *condition, struct error *err);
    const char *other_keys;
};

extern const struct type type_string, type_integer, type_number, type_boolean, type_path, type_url,
    type_email, type_command, type_list, type_object, type_null, type_any, type_union, type_ref;

/* A bit for each enum json_type that it reads without a repair. */
static inline unsigned type_kinds(const struct type *type)
{
    return type->kinds ?: 1U << JSON_STRING;
}

#define TYPE_TEXT_OPTIONS "one_of pattern min_length max_length"

/* Shared by several types. */
void type_put_bare(struct buf *out, const char *key, const struct value *value);
/* Whether they differ, but only in case. Some servers take either for the other. */
bool type_keys_are_twins(struct str a, struct str b);
/* Yields a list or an object, from the JSON itself or, as a repair, from JSON in a string. */
MUST_CHECK bool type_unwrap(struct value_reading *reading, const struct value *value,
                            enum json_type type, const struct json **json, struct error *err);
MUST_CHECK bool type_load_host(const struct condition_site *site, const struct parameter *declared,
                               const struct node *node, union operand *out, struct error *err);

/* `source` is the node's text, with whatever may stand in it filled in. Errors have its place. */
MUST_CHECK bool type_load_regex(struct arena *arena, const struct node *node, struct str source,
                                enum regex_mode mode, const struct regex **out, struct error *err);

/* The conditions of a path, for the targets of redirects. `path` is absolute but not yet folded,
 * and it is ERR_INVALID if it is no valid path. */
MUST_CHECK bool path_condition_load(struct arena *arena, const struct node *node,
                                    const struct condition **out, struct error *err);
MUST_CHECK bool path_condition_holds(struct arena *arena, const struct condition *condition,
                                     struct str path, const struct scope *scope, bool *holds,
                                     struct error *err);

/* For which of a set of paths a condition holds. FOR_SOME is also "that cannot be told". */
enum extent { FOR_NONE, FOR_SOME, FOR_ALL };
struct path_set;
MUST_CHECK bool path_condition_extent(const struct judging *judging,
                                      const struct condition *condition,
                                      const struct path_set *paths, enum extent *out,
                                      struct error *err);

static inline enum extent extent_both(enum extent a, enum extent b)
{
    return a < b ? a : b;
}

static inline enum extent extent_not(enum extent extent)
{
    return (enum extent)(FOR_ALL - extent);
}

/* Checks a scalar as `glob` does, and folds it. */
MUST_CHECK bool path_glob_load(struct arena *arena, const struct node *node, struct str *out,
                               struct error *err);

/* An allow rule covers only the default port of the URLs that it looks at, unless it names one. */
struct url_ports {
    struct url_use {
        const struct parameter *declared;
        bool names_port;
        bool lacks_port; /* for another value of this declaration */
    } * uses;
    size_t count;
};
bool type_url_ports_covered(const struct url_ports *ports, const struct value *value);
/* Whether it is a link in a text that is no valid URL, so that nobody knows where it leads. */
bool type_url_is_unknown(const struct value *value);

/* What keeps an allow or ask rule that matched a part of the command from covering it.
 * `condition` is what its `when` says of the command, or NULL. */
MUST_CHECK bool type_command_find_gap(const struct judging *judging,
                                      const struct condition *condition, enum then then,
                                      const struct value *value, struct command_gap *gap,
                                      struct error *err);
