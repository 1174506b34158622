#include "warden/policy/sources/trusted.h"

#include "warden/policy/types/type.h"
#include "warden/policy/yaml_member.h"

enum { SOURCE_MAX_BYTES = 128 };

// NOLINTBEGIN(misc-no-recursion): node_load() and json_parse() cap the depth

/* An output has no declaration, so a field is read as the type that its conditions are for. */
static bool infer_type(struct arena *arena, const struct node *condition, struct parameter *out,
                       struct error *err)
{
    static const struct type *const types[] = {&type_string, &type_email,  &type_url,
                                               &type_path,   &type_number, &type_list};
    NODE_EACH (test, condition) {
        const struct str key = test->key ? test->key->text : STR("not");
        if (str_is(key, "not") && !infer_type(arena, test, out, err))
            return false;
        for (size_t i = 0; out->type == &type_string && i < ARRAY_LEN(types); i++) {
            const struct test_kind *kind = types[i]->tests;
            while (kind->key && !str_is(key, kind->key))
                kind++;
            if (kind->key) {
                out->type = types[i];
                break;
            }
        }
        if (out->type != &type_list)
            continue;
        struct parameter *items = (struct parameter *)out->items;
        if (!items && (out->items = items = ARENA_NEW(arena, struct parameter, 1, err)))
            *items = (struct parameter){.name = out->name, .type = &type_string};
        if (!items || (str_is_among(key, "any every") && !infer_type(arena, test, items, err)))
            return false;
    }
    return true;
}

static bool check_path(const struct node *node, struct error *err)
{
    const struct str path = node->text;
    const bool is_sound = node->kind == NODE_SCALAR && path.len && !str_starts(path, STR(".")) &&
                          !str_ends(path, STR(".")) && !str_count(path, STR("..")) &&
                          !str_has(path, '[') && !str_starts(path, STR("$."));
    return is_sound || str_is(path, ".") ||
           node_fail(node, err,
                     "expected a field, like email or messages.body (lists need no mention), or "
                     "'.' for all of the output");
}

/* `parameters` is NULL for conditions on the output. */
static bool load_tests(const struct condition_site *site, const struct node *map,
                       const struct parameter *parameters, struct trusted_field *field,
                       struct error *err)
{
    if (map && (map->kind != NODE_MAP || map->count == 0))
        return node_fail(map, err, "expected conditions, as in {author: {domain: example.org}}");
    NODE_EACH (node, map) {
        struct trusted_test *test = ARENA_PUSH(site->arena, field->tests, field->test_count, err);
        struct parameter *inferred = ARENA_NEW(site->arena, struct parameter, 1, err);
        if (!test || !inferred || !check_path(node->key, err))
            return false;
        *test = (struct trusted_test){node->key->text, parameters != NULL, NULL};
        *inferred = (struct parameter){test->path, .type = &type_string, .optional = true};
        const struct parameter *declared =
            parameters ? parameter_field(parameters, test->path) : inferred;
        if (!declared)
            return node_fail_unknown(node->key, "parameter", parameters->field_names, err);
        if (declared->type == &type_command || str_is(str_from(declared->type->name), "sql"))
            return node_fail(node->key, err, "trust cannot depend on a command or on SQL");
        if (!infer_type(site->arena, node, inferred, err) ||
            !condition_load(site, declared, node, &test->condition, err))
            return false;
    }
    return true;
}

static bool load_field(const struct condition_site *site, const struct node *item,
                       const struct node *path, const struct parameter *parameters,
                       struct trusted_field *field, struct error *err)
{
    const struct node *name = node_get(item, "as");
    if (name && !str_is_name(name->text, "_.-", SOURCE_MAX_BYTES))
        return node_fail(name, err, "a source's name is 1 to %d of A-Za-z0-9_.-", SOURCE_MAX_BYTES);
    field->node = path;
    field->path = path->text;
    field->source = name ? name->text : field->source;
    if (str_is_among(field->source, "task approved untrusted"))
        return node_fail(name ?: item, err,
                         "\"%.*s\" is a source already; name another with \"as\"",
                         STR_ARG(field->source));
    return check_path(path, err) && load_tests(site, node_get(item, "when"), NULL, field, err) &&
           load_tests(site, node_get(item, "request"), parameters, field, err);
}

bool trusted_load(const struct condition_site *site, const struct node *node, struct str tool_name,
                  const struct parameter *parameters, struct trusted_fields *out, struct error *err)
{
    ONE_OR_EACH (item, node) {
        const struct node *paths = item;
        if (item->kind != NODE_SCALAR && !(node_expect_keys(item, "field as when request", err) &&
                                           node_require(item, "field", &paths, err)))
            return false;
        ONE_OR_EACH (path, paths) {
            struct trusted_field *field = ARENA_PUSH(site->arena, out->items, out->count, err);
            if (!field)
                return false;
            field->source = tool_name;
            if (!load_field(site, item, path, parameters, field, err))
                return false;
        }
    }
    return !node || out->count > 0 ||
           node_fail(node, err, "the list is empty; name a field, or remove it");
}

struct walk {
    const struct judging *judging;
    const struct trusted_field *field;
    trusted_visit *visit;
    void *context;
    struct error *err;
};

/* The field, or NULL if it is missing or null. False if the way leads through what is no object. */
static bool find_field(const struct json *json, struct str path, const struct json **out)
{
    for (struct str name; json && json->type != JSON_NULL && path.len > 0 && !str_is(path, ".");
         json = json_find(json, name)) {
        if (json->type != JSON_OBJECT)
            return false;
        str_cut(path, '.', &name, &path);
    }
    *out = json_is(json, JSON_NULL) ? NULL : json;
    return true;
}

/* False if the tool may have read another key in its place. */
static bool find_parameter(const struct json *parameters, struct str name, const struct json **out)
{
    JSON_EACH (given, parameters)
        if (type_keys_are_twins(given->key, name))
            return false;
    *out = json_find(parameters, name);
    return true;
}

static bool test_holds(const struct walk *w, const struct trusted_test *test,
                       const struct json *holder, bool *holds)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    const struct json *json = NULL;
    *holds = false;
    if (!(test->is_on_request ? find_parameter : find_field)(holder, test->path, &json))
        return true;
    struct judging judging = *w->judging;
    struct value_reading reading = {.arena = judging.arena = &scratch, .scope = judging.scope};
    struct value value = {.declared = test->condition->declared};
    struct json spelt = {.type = JSON_STRING}; /* so that `is: true` and `is: 7` work */
    if (json && value.declared->type == &type_string &&
        (json->type == JSON_BOOL || json->type == JSON_NUMBER)) {
        spelt.text =
            json->type == JSON_NUMBER ? json->text : str_from(json->truth ? "true" : "false");
        json = &spelt;
    }
    if (json && !value_read(&reading, json, &value, w->err))
        return w->err->kind == ERR_INVALID;
    return condition_holds(&judging, test->condition, &value, holds, w->err);
}

static bool tests_hold(const struct walk *w, bool on_request, const struct json *holder,
                       bool *holds)
{
    *holds = true;
    for (size_t i = 0; *holds && i < w->field->test_count; i++)
        if (w->field->tests[i].is_on_request == on_request &&
            !test_holds(w, &w->field->tests[i], holder, holds))
            return false;
    return true;
}

static bool visit_all(const struct walk *w, const struct json *json)
{
    if (json_is(json, JSON_STRING) || json_is(json, JSON_NUMBER))
        return w->visit(w->context, json->text, w->err);
    JSON_EACH (item, json)
        if ((json->type == JSON_OBJECT && !w->visit(w->context, item->key, w->err)) ||
            !visit_all(w, item))
            return false;
    return true;
}

static bool descend(const struct walk *w, const struct json *json, struct str path)
{
    if (json->type == JSON_ARRAY) {
        JSON_EACH (item, json)
            if (!descend(w, item, path))
                return false;
        return true;
    }
    struct str name, rest;
    str_cut(path, '.', &name, &rest);
    bool holds = true;
    if (rest.len == 0 && !tests_hold(w, false, json, &holds))
        return false;
    if (holds && name.len == 0)
        return visit_all(w, json);
    JSON_EACH (member, holds ? json : NULL)
        if ((str_is(name, "*") || str_equal(name, member->key)) &&
            !(rest.len ? descend(w, member, rest) : visit_all(w, member)))
            return false;
    return true;
}

// NOLINTEND(misc-no-recursion)

bool trusted_walk(const struct judging *judging, const struct trusted_field *field,
                  const struct json *parameters, const struct json *output, trusted_visit *visit,
                  void *context, struct error *err)
{
    const struct walk w = {judging, field, visit, context, err};
    bool holds = false;
    return tests_hold(&w, true, parameters, &holds) && (!holds || descend(&w, output, field->path));
}
