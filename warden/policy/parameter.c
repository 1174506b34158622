#include "warden/policy/parameter.h"

#include "warden/policy/parameter_limits.h"
#include "warden/policy/types/sql.h"
#include "warden/policy/yaml_member.h"

#define COMMON_KEYS "type description optional nullable default sensitive also not"
#define ALL_KEYS                                                                           \
    COMMON_KEYS " one_of pattern ecma_pattern min max above below multiple_of min_length " \
                "max_length base items first unique fields others matching keys any_of "   \
                "exactly_one_of name"
#define EXTRA_KEYS "ecma_pattern above below multiple_of matching others keys also not"

/* Of unions and refs that lead to one another with no list or object between them. */
enum { NESTING_MAX = 24, ALTERNATIVES_MAX = 4096 };
enum { TYPE_NAME_MAX_BYTES = 128 };

static const struct type *const types[] = {
    &type_string, &type_integer, &type_number, &type_boolean, &type_path, &type_url,
    &type_email,  &type_command, &type_list,   &type_object,  &type_sql,  &type_scalar,
    &type_null,   &type_any,     &type_union,  &type_ref,
};

static const struct parameter only_null = {.type = &type_null};

struct loader {
    struct arena *arena;
    const struct programs *programs;
    struct parameter_list types;
    struct str_list type_names;
    bool in_types; /* what a ref names may not be loaded yet */
    size_t ref_count;
    struct error *err;
};

// NOLINTBEGIN(misc-no-recursion): node_load() caps the depth, and NESTING_MAX that of refs

static bool load_one(struct loader *l, const struct node *map, bool is_parameter,
                     struct parameter *out);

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

static void inherit(struct parameter *outer, const struct parameter *inner)
{
    outer->holds_sensitive |= inner->holds_sensitive;
    outer->holds_union |= inner->holds_union;
    outer->holds_map |= inner->holds_map;
}

/* A declaration inside `outer` that is no field. `map` may be NULL. */
static bool load_inner(struct loader *l, const struct node *map, struct parameter *outer,
                       const struct parameter **out)
{
    if (!map)
        return true;
    struct parameter *inner = ARENA_NEW(l->arena, struct parameter, 1, l->err);
    if (!inner)
        return false;
    inner->name = outer->name;
    *out = inner;
    if (!load_one(l, map, false, inner))
        return false;
    inherit(outer, inner);
    return !inner->optional ||
           node_fail(map, l->err, "%s cannot be left out; put optional or default on the %s",
                     outer->type == &type_list ? "items" : "this", outer->type->name);
}

static const struct parameter **make_list(struct loader *l, size_t count,
                                          struct parameter_list *out)
{
    const struct parameter **items = ARENA_NEW(l->arena, const struct parameter *, count, l->err);
    *out = (struct parameter_list){items, count};
    return items;
}

static bool load_several(struct loader *l, const struct node *list, struct parameter *outer,
                         struct parameter_list *out)
{
    if (!list)
        return true;
    if (list->kind != NODE_LIST || list->count == 0)
        return node_fail(list, l->err, "expected a list of declarations, as in [{type: string}]");
    const struct parameter **item = make_list(l, list->count, out);
    NODE_EACH (node, list)
        if (!item || !load_inner(l, node, outer, item++))
            return false;
    return true;
}

static bool load_fields(struct loader *l, const struct node *map, struct parameter *out)
{
    if (!map)
        return true;
    if (!node_expect(map, NODE_MAP, l->err))
        return false;
    struct parameter *fields = ARENA_NEW(l->arena, struct parameter, map->count, l->err);
    struct str *names = ARENA_NEW(l->arena, struct str, map->count, l->err);
    if (!fields || !names)
        return false;
    out->fields = fields;
    out->field_names = (struct str_list){names, map->count};
    NODE_EACH (node, map) {
        /* Every request is held against the names, so they are kept together, away from the tree.
         */
        if (!arena_copy(l->arena, node->key->text, &fields->name, l->err) ||
            !load_one(l, node, out->is_root, fields))
            return false;
        *names++ = fields->name;
        inherit(out, fields++);
    }
    return true;
}

static bool load_other_members(struct loader *l, const struct node *map, struct parameter *out,
                               struct parameter_extra *extra)
{
    const struct node *matching = node_get(map, "matching"), *keys = node_get(map, "keys");
    if (matching && !node_expect(matching, NODE_MAP, l->err))
        return false;
    struct key_pattern *patterns = NULL;
    NODE_EACH (node, matching) {
        struct key_pattern *added = ARENA_PUSH(l->arena, patterns, extra->matching_count, l->err);
        if (!added || !parameter_limits_load_ecma(l->arena, node->key, &added->pattern, l->err) ||
            !load_inner(l, node, out, &added->declared))
            return false;
    }
    extra->matching = patterns;
    return load_inner(l, node_get(map, "others"), out, &extra->others) &&
           load_inner(l, keys, out, &extra->keys);
}

static bool load_object(struct loader *l, const struct node *map, struct parameter *out,
                        struct parameter_extra *extra)
{
    if (!member_among(map, "fields others matching"))
        return node_fail(map, l->err,
                         "an object needs \"fields\", or \"others\" to take any key, as in "
                         "others: {type: any}");
    return load_fields(l, node_get(map, "fields"), out) && load_other_members(l, map, out, extra);
}

static bool load_list(struct loader *l, const struct node *map, struct parameter *out)
{
    const struct node *first = node_get(map, "first"), *items = node_get(map, "items");
    if ((!first && !node_require(map, "items", &items, l->err)) ||
        !load_several(l, first, out, &out->first) || !load_inner(l, items, out, &out->items))
        return false;
    if (items)
        return true;
    out->items = out->first.items[out->first.count - 1]; /* which no item gets to */
    if (!out->has_max_length || out->max_length > (int64_t)out->first.count)
        out->max_length = (int64_t)out->first.count;
    out->has_max_length = true;
    return true;
}

static bool load_union(struct loader *l, const struct node *map, struct parameter *out)
{
    const struct node *any = node_get(map, "any_of"), *one = node_get(map, "exactly_one_of");
    if (!any == !one)
        return node_fail(map, l->err, "a union needs either \"any_of\" or \"exactly_one_of\"");
    out->is_exclusive = one != NULL;
    return load_several(l, any ?: one, out, &out->alternatives);
}

static bool load_ref(struct loader *l, const struct node *map, struct parameter *out)
{
    const struct node *name = NULL;
    if (!node_require(map, "name", &name, l->err) || !node_expect(name, NODE_SCALAR, l->err))
        return false;
    l->ref_count++;
    for (size_t i = 0; i < l->types.count; i++)
        if (str_equal(l->type_names.items[i], name->text))
            out->alternatives = (struct parameter_list){&l->types.items[i], 1};
    if (l->types.count == 0)
        return node_fail(name, l->err, "the tool has no \"types\"; declare this one there");
    return out->alternatives.count > 0 || node_fail_unknown(name, "type", l->type_names, l->err);
}

static bool load_parts(struct loader *l, const struct node *map, struct parameter *out,
                       struct parameter_extra *extra)
{
    if (out->type == &type_any)
        out->alternatives = parameter_any.alternatives;
    return out->type == &type_list     ? load_list(l, map, out)
           : out->type == &type_object ? load_object(l, map, out, extra)
           : out->type == &type_union  ? load_union(l, map, out)
                                       : out->type != &type_ref || load_ref(l, map, out);
}

static bool load_checks(struct loader *l, const struct node *map, struct parameter *out,
                        struct parameter_extra *extra)
{
    const struct node *checks = member_among(map, "also not");
    struct parameter outer = {.name = out->name, .type = out->type};
    return !checks || (load_several(l, node_get(map, "also"), &outer, &extra->also) &&
                       load_inner(l, node_get(map, "not"), &outer, &extra->excluded) &&
                       (!outer.holds_sensitive ||
                        node_fail(checks, l->err, "\"sensitive\" has no effect in here")));
}

static bool add_extra(struct loader *l, const struct node *map, struct parameter *out,
                      struct parameter_extra **extra)
{
    if (member_among(map, EXTRA_KEYS))
        out->extra = *extra = ARENA_NEW(l->arena, struct parameter_extra, 1, l->err);
    return *extra != NULL;
}

/* Makes a union of what is declared so far and null. */
static bool add_null(struct loader *l, const struct node *map, struct parameter *out,
                     struct parameter_extra **extra)
{
    struct parameter *inner = ARENA_NEW(l->arena, struct parameter, 1, l->err);
    if (!inner)
        return false;
    *inner = *out;
    *out = (struct parameter){.name = inner->name, .type = &type_union};
    inherit(out, inner);
    const struct parameter **items = make_list(l, 2, &out->alternatives);
    if (!items)
        return false;
    items[0] = inner;
    items[1] = &only_null;
    return add_extra(l, map, out, extra);
}

static bool is_shallow(const struct parameter *declared, int depth, size_t *count)
{
    for (size_t i = 0; i < declared->alternatives.count; i++)
        if (depth == NESTING_MAX || ++*count > ALTERNATIVES_MAX ||
            !is_shallow(declared->alternatives.items[i], depth + 1, count))
            return false;
    return true;
}

static bool check_nesting(const struct node *map, const struct parameter *declared,
                          struct error *err)
{
    return is_shallow(declared, 0, &(size_t){0}) ||
           node_fail(map, err,
                     "with no list or object between, this leads back to itself, through over %d "
                     "unions and refs, or to over %d alternatives",
                     NESTING_MAX, ALTERNATIVES_MAX);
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

static bool check_place(const struct loader *l, const struct node *map, bool is_parameter,
                        const struct parameter *out)
{
    if (out->type != &type_command && out->type != &type_sql)
        return true;
    if (is_parameter)
        return member_refuse(map, "nullable", "is not for a command or SQL; use optional", l->err);
    if (out->type == &type_sql)
        return node_fail(map, l->err,
                         "SQL cannot stand inside a list or an object, nor in a union; make it a "
                         "parameter of its own");
    return node_fail(map, l->err,
                     "a command cannot stand inside a list or an object, nor in a union; make it a "
                     "parameter of its own, which can hold several joined by ; or &&");
}

/* A value can be read only once all that its declaration names is there. */
static bool check_literals(const struct loader *l, const struct node *map, const char *keys,
                           size_t earlier_refs)
{
    return !l->in_types || l->ref_count == earlier_refs ||
           member_refuse(map, keys, "cannot stand in \"types\" on something that holds a ref",
                         l->err);
}

static bool load_one(struct loader *l, const struct node *map, bool is_parameter,
                     struct parameter *out)
{
    struct parameter_extra *extra = &(struct parameter_extra){0};
    const size_t earlier_refs = l->ref_count;
    bool nullable = false;
    out->programs = is_parameter ? l->programs : NULL;
    if (!load_type(map, out, l->err) || !check_place(l, map, is_parameter, out) ||
        !add_extra(l, map, out, &extra) ||
        !parameter_limits_load(l->arena, map, out, extra, l->err) ||
        !load_parts(l, map, out, extra) || !check_literals(l, map, "one_of", earlier_refs) ||
        !parameter_limits_load_choices(l->arena, node_get(map, "one_of"), out, l->err) ||
        !node_bool(node_get(map, "nullable"), &nullable, l->err) ||
        (nullable && !add_null(l, map, out, &extra)) || !load_checks(l, map, out, extra) ||
        !node_text(node_get(map, "description"), &out->description, l->err) ||
        !node_bool(node_get(map, "sensitive"), &out->sensitive, l->err))
        return false;
    if (l->in_types && out->sensitive)
        return node_fail(node_get(map, "sensitive"), l->err,
                         "nothing in \"types\" can be sensitive; put that on the parameter");
    out->holds_sensitive |= out->sensitive;
    out->holds_map |= parameter_is_open(out) || out->type == &type_any || out->type == &type_ref;
    out->holds_union |= out->alternatives.count > 0;
    return (l->in_types || check_nesting(map, out, l->err)) &&
           check_literals(l, map, "default", earlier_refs) &&
           load_absence(l->arena, map, out, l->err);
}

unsigned parameter_kinds(const struct parameter *declared)
{
    unsigned kinds = declared->alternatives.count > 0 ? 0 : type_kinds(declared->type);
    for (size_t i = 0; i < declared->alternatives.count; i++)
        kinds |= parameter_kinds(declared->alternatives.items[i]);
    return kinds;
}

// NOLINTEND(misc-no-recursion)

bool parameter_member(const struct parameter *object, struct str name, const struct parameter **out,
                      struct error *err)
{
    const struct parameter_extra *extra = parameter_extra(object);
    *out = parameter_field(object, name);
    for (size_t i = 0; !*out && i < extra->matching_count; i++) {
        bool matched = false;
        if (!regex_match(extra->matching[i].pattern.compiled, name, &matched, err))
            return fail(err, ERR_INTERNAL, "a pattern for keys: %s", err->text);
        *out = matched ? extra->matching[i].declared : NULL;
    }
    *out = *out ?: extra->others;
    return true;
}

static bool load_types(struct loader *l, const struct node *map)
{
    if (!map)
        return true;
    if (!node_expect(map, NODE_MAP, l->err))
        return false;
    const struct parameter **items = make_list(l, map->count, &l->types);
    struct parameter *named = ARENA_NEW(l->arena, struct parameter, map->count, l->err);
    struct str *names = ARENA_NEW(l->arena, struct str, map->count, l->err);
    if (!items || !named || !names)
        return false;
    l->type_names = (struct str_list){names, map->count};
    size_t i = 0;
    NODE_EACH (node, map) {
        if (!str_is_name(node->key->text, "_.-", TYPE_NAME_MAX_BYTES))
            return node_fail(node->key, l->err, "a type's name is 1 to %d of A-Za-z0-9_.-",
                             TYPE_NAME_MAX_BYTES);
        names[i] = named[i].name = node->key->text;
        items[i] = &named[i];
        i++;
    }
    l->in_types = true;
    NODE_EACH (node, map)
        if (!load_one(l, node, false, named++) ||
            !member_refuse(node, "optional default", "belongs where the type is used", l->err))
            return false;
    l->in_types = false;
    NODE_EACH (node, map)
        if (!check_nesting(node, *items++, l->err))
            return false;
    return true;
}

bool parameter_load_all(struct arena *arena, const struct programs *programs,
                        const struct node *map, struct parameter *out, struct error *err)
{
    REQUIRE(programs);
    *out = (struct parameter){.type = &type_object, .is_root = true};
    return load_fields(&(struct loader){arena, programs, .err = err}, map, out);
}

bool parameter_load_tool(struct arena *arena, const struct programs *programs,
                         const struct node *tool, struct parameter *out, struct error *err)
{
    const struct node *map = node_get(tool, "parameters"), *all = node_get(tool, "all_parameters");
    if (!member_among(tool, "types all_parameters"))
        return parameter_load_all(arena, programs, map, out, err);
    struct loader l = {arena, programs, .err = err};
    struct parameter_extra *extra = ARENA_NEW(arena, struct parameter_extra, 1, err);
    *out = (struct parameter){.type = &type_object, .is_root = true, .extra = extra};
    if (!extra || !load_types(&l, node_get(tool, "types")) || !load_fields(&l, map, out))
        return false;
    extra->types = l.types;
    return !all ||
           (node_expect_keys(all, "others matching keys min_length max_length also not", err) &&
            parameter_limits_load(arena, all, out, extra, err) &&
            load_other_members(&l, all, out, extra) && load_checks(&l, all, out, extra));
}
