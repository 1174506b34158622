#include "warden/policy/parameter.h"

#include "warden/policy/scope.h"
#include "warden/policy/types/sql.h"

#define COMMON_KEYS "type description optional default sensitive"
#define ALL_KEYS COMMON_KEYS " one_of pattern min max max_length base items fields"

enum { NAME_MAX_BYTES = 128 };

static const struct type *const types[] = {
    &type_string, &type_integer, &type_number, &type_boolean, &type_path, &type_url,
    &type_email,  &type_command, &type_list,   &type_object,  &type_sql,  &type_scalar,
};

/* `programs` is NULL inside a list or an object. */
static bool load_one(struct arena *arena, const struct programs *programs, const struct node *map,
                     struct parameter *out, struct error *err);

static bool load_type(const struct node *map, struct parameter *out, struct error *err)
{
    const struct node *node = NULL;
    if (map->kind != NODE_MAP)
        return node_fail(map, err, "expected a declaration, as in {type: string}");
    if (!node_expect_keys(map, ALL_KEYS, err) || !node_require(map, "type", &node, err) ||
        !node_expect(node, NODE_SCALAR, err))
        return false;
    struct str names[ARRAY_LEN(types)];
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        names[i] = str_from(types[i]->name);
        if (str_equal(node->text, names[i]))
            out->type = types[i];
    }
    if (!out->type) {
        node_fail_unknown(node, "type", (struct str_list){names, ARRAY_LEN(names)}, err);
        return false;
    }
    NODE_EACH (option, map) {
        const struct str key = option->key->text;
        if (!str_is_among(key, COMMON_KEYS) && !str_is_among(key, out->type->options))
            return node_fail(option->key, err,
                             "the type %s has no option \"%.*s\"; its own options are: %s",
                             out->type->name, STR_ARG(key), out->type->options);
    }
    return true;
}

static bool load_bound(struct arena *arena, const struct node *node, const struct decimal **out,
                       struct error *err)
{
    if (!node)
        return true;
    struct decimal *bound = ARENA_NEW(arena, struct decimal, 1, err);
    *out = bound;
    return bound && node_expect(node, NODE_SCALAR, err) &&
           (decimal_parse(arena, node->text, bound, err) || condition_blame(node, err));
}

static bool load_limits(struct arena *arena, const struct node *map, struct parameter *out,
                        struct error *err)
{
    const struct node *pattern = node_get(map, "pattern"), *base = node_get(map, "base");
    if (!load_bound(arena, node_get(map, "min"), &out->min, err) ||
        !load_bound(arena, node_get(map, "max"), &out->max, err) ||
        !node_int(node_get(map, "max_length"), 1, INT32_MAX, &out->max_length, err) ||
        !node_text(pattern, &out->pattern_source, err) || !node_text(base, &out->base, err))
        return false;
    if (out->min && out->max && decimal_compare(out->min, out->max) > 0)
        return node_fail(node_get(map, "min"), err, "min is above max, so nothing fits; swap them");
    struct str example;
    if (base && !scope_fill_path(arena, &scope_example, out->base, &example, err))
        return condition_blame(base, err);
    return !pattern ||
           type_load_regex(arena, pattern, pattern->text, REGEX_WHOLE, &out->pattern, err);
}

static bool load_choices(struct arena *arena, const struct node *list, struct parameter *out,
                         struct error *err)
{
    if (!list)
        return true;
    if (list->kind != NODE_LIST || list->count == 0)
        return node_fail(list, err, "expected a list of the values that may occur, as in [a, b]");
    struct literal *choices = ARENA_NEW(arena, struct literal, list->count, err);
    /* Choices are held to the rest of the declaration, but not to one another. */
    struct parameter *without_choices = ARENA_NEW(arena, struct parameter, 1, err);
    if (!choices || !without_choices)
        return false;
    *without_choices = *out;
    out->choices = choices;
    NODE_EACH (node, list)
        if (!literal_load(arena, without_choices, node, &choices[out->choice_count++], err))
            return false;
    return true;
}

static bool load_absence(struct arena *arena, const struct node *map, struct parameter *out,
                         struct error *err)
{
    const struct node *optional = node_get(map, "optional"), *given = node_get(map, "default");
    out->optional = given != NULL;
    if (!node_bool(optional, &out->optional, err))
        return false;
    if (!given)
        return true;
    if (!out->optional)
        return node_fail(given, err, "a default is never used with optional: false; remove one");
    struct literal *fallback = ARENA_NEW(arena, struct literal, 1, err);
    out->fallback = fallback;
    return fallback && literal_load(arena, out, given, fallback, err);
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static bool load_fields(struct arena *arena, const struct programs *programs,
                        const struct node *map, struct parameter *out, struct error *err)
{
    if (!node_expect(map, NODE_MAP, err))
        return false;
    struct parameter *fields = ARENA_NEW(arena, struct parameter, map->count, err);
    struct str *names = ARENA_NEW(arena, struct str, map->count, err);
    if (!fields || !names)
        return false;
    out->fields = fields;
    out->field_names = (struct str_list){names, map->count};
    NODE_EACH (node, map) {
        if (!str_is_name(node->key->text, "_.-", NAME_MAX_BYTES))
            return node_fail(node->key, err, "a parameter's name is 1 to %d of A-Za-z0-9_.-",
                             NAME_MAX_BYTES);
        /* Every request is held against the names, so they are kept together, away from the tree.
         */
        if (!arena_copy(arena, node->key->text, &fields->name, err) ||
            !load_one(arena, programs, node, fields, err))
            return false;
        *names++ = fields->name;
        out->holds_sensitive |= fields++->holds_sensitive;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static bool load_items(struct arena *arena, const struct node *map, struct parameter *out,
                       struct error *err)
{
    struct parameter *items = ARENA_NEW(arena, struct parameter, 1, err);
    if (!items)
        return false;
    items->name = out->name;
    out->items = items;
    return load_one(arena, NULL, map, items, err) &&
           (!items->optional ||
            node_fail(map, err, "items cannot be left out; put optional or default on the list"));
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static bool load_one(struct arena *arena, const struct programs *programs, const struct node *map,
                     struct parameter *out, struct error *err)
{
    const struct node *inner = NULL;
    if (!load_type(map, out, err) ||
        !node_text(node_get(map, "description"), &out->description, err) ||
        !node_bool(node_get(map, "sensitive"), &out->sensitive, err))
        return false;
    out->programs = programs;
    if (out->type == &type_command && !programs)
        return node_fail(map, err,
                         "a command cannot stand inside a list or an object; make it a parameter "
                         "of its own, which can hold several joined by ; or &&");
    if (out->type == &type_sql && !programs)
        return node_fail(map, err,
                         "SQL cannot stand inside a list or an object; make it a parameter of its "
                         "own");
    if (out->type == &type_list &&
        !(node_require(map, "items", &inner, err) && load_items(arena, inner, out, err)))
        return false;
    if (out->type == &type_object &&
        !(node_require(map, "fields", &inner, err) && load_fields(arena, NULL, inner, out, err)))
        return false;
    out->holds_sensitive |= out->sensitive || (out->items && out->items->holds_sensitive);
    return load_limits(arena, map, out, err) &&
           load_choices(arena, node_get(map, "one_of"), out, err) &&
           load_absence(arena, map, out, err);
}

bool parameter_load_all(struct arena *arena, const struct programs *programs,
                        const struct node *map, struct parameter *out, struct error *err)
{
    REQUIRE(programs);
    *out = (struct parameter){.type = &type_object};
    return !map || load_fields(arena, programs, map, out, err);
}
