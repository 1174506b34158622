#include "warden/policy/literal.h"

#include "warden/policy/scope.h"
#include "warden/policy/types/type.h"

/* Gives the scalars of `json`, which are strings, the types that they look like in `node`. */
// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static bool guess_types(struct arena *arena, const struct node *node, bool only_null,
                        struct json *json, struct error *err)
{
    if (scope_is_named(node->text))
        return fail(err, ERR_INVALID, "cannot name ${session} or ${agent}, since it is in a union");
    struct json *item = json->first;
    NODE_EACH (child, node) {
        if (!guess_types(arena, child, only_null, item, err))
            return false;
        item = item->next;
    }
    const struct json *bare = NULL;
    if (node->kind != NODE_SCALAR || node->quoted || node->text.len == 0)
        return true;
    if (!json_parse(arena, str_is(node->text, "~") ? STR("null") : node->text, 1, &bare, err))
        return err->kind == ERR_INVALID;
    json->type = only_null && bare->type != JSON_NULL ? JSON_STRING : bare->type;
    json->truth = bare->truth;
    return true;
}

/* A union has no one type to read by. So 5 is a number if that fits, and else a string. */
// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static bool union_to_json(struct value_reading *reading, const struct parameter *declared,
                          const struct node *node, struct json *json, struct error *err)
{
    bool fits = false;
    return literal_to_json(reading, NULL, node, json, err) &&
           guess_types(reading->arena, node, false, json, err) &&
           value_fits(reading, declared, json, &fits, err) &&
           (fits || guess_types(reading->arena, node, true, json, err));
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
bool literal_to_json(struct value_reading *reading, const struct parameter *declared,
                     const struct node *node, struct json *json, struct error *err)
{
    if (declared && (declared->alternatives.count > 0 || declared->type == &type_null))
        return union_to_json(reading, declared, node, json, err);
    if (node->kind == NODE_SCALAR) {
        json->type = node->text.len == 0 && !node->quoted ? JSON_NULL : JSON_STRING;
        json->text = node->text;
        if (!declared || declared->type != &type_path)
            return true;
        return value_fill_scope(reading, node->text, &json->text, err);
    }
    json->type = node->kind == NODE_LIST ? JSON_ARRAY : JSON_OBJECT;
    json->count = node->count;
    struct json **link = &json->first;
    size_t index = 0;
    NODE_EACH (child, node) {
        struct json *item = *link = ARENA_NEW(reading->arena, struct json, 1, err);
        if (!item)
            return false;
        link = &item->next;
        const struct parameter *inner = declared ? parameter_item(declared, index++) : NULL;
        if (node->kind == NODE_MAP) {
            item->key = child->key->text;
            if (declared && !parameter_member(declared, item->key, &inner, err))
                return false;
        }
        if (!literal_to_json(reading, inner, child, item, err))
            return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
bool literal_read(struct value_reading *reading, const struct node *node, struct value *value,
                  struct error *err)
{
    struct value_reading own = {reading->arena, reading->scope, .is_literal = reading->is_literal};
    struct json *json = ARENA_NEW(reading->arena, struct json, 1, err);
    const bool ok = (json && literal_to_json(&own, value->declared, node, json, err) &&
                     value_read(&own, json, value, err)) ||
                    value_blame(&own, value, err);
    reading->blamed = own.blamed;
    reading->lacked_session = own.lacked_session;
    reading->used_scope = reading->used_scope || own.used_scope;
    return ok;
}

bool literal_load(struct arena *arena, const struct parameter *declared, const struct node *node,
                  struct literal *out, struct error *err)
{
    struct value_reading reading = {arena, &scope_example, .is_literal = true};
    struct value *value = ARENA_NEW(arena, struct value, 1, err);
    if (!value)
        return false;
    value->declared = declared;
    if (!literal_read(&reading, node, value, err))
        return node_fail(node, err, "this value can never occur: %s", err->text);
    *out = (struct literal){node, declared, reading.used_scope ? NULL : value};
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
bool literal_value(struct arena *arena, const struct literal *literal, const struct scope *scope,
                   const struct value **out, struct error *err)
{
    *out = literal->value;
    if (literal->value)
        return true;
    struct value_reading reading = {arena, scope, .is_literal = true};
    struct value *value = ARENA_NEW(arena, struct value, 1, err);
    if (!value)
        return false;
    value->declared = literal->declared;
    if (!literal_read(&reading, literal->node, value, err))
        return reading.lacked_session;
    *out = value;
    return true;
}
