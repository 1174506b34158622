#include "warden/policy/literal.h"

#include "warden/policy/scope.h"
#include "warden/policy/types/type.h"

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
bool literal_to_json(struct value_reading *reading, const struct parameter *declared,
                     const struct node *node, struct json *json, struct error *err)
{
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
    NODE_EACH (child, node) {
        struct json *item = *link = ARENA_NEW(reading->arena, struct json, 1, err);
        if (!item)
            return false;
        link = &item->next;
        const struct parameter *inner = declared ? declared->items : NULL;
        if (node->kind == NODE_MAP) {
            item->key = child->key->text;
            inner = declared ? parameter_field(declared, item->key) : NULL;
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
