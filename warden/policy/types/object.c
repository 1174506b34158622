#include "warden/policy/hint.h"
#include "warden/policy/types/type.h"

static bool refuse_undeclared(const struct parameter *declared, const struct json *json,
                              struct error *err)
{
    const char *what = declared->name.len > 0 ? "field" : "parameter";
    JSON_EACH (member, json)
        if (!parameter_field(declared, member->key))
            return fail(err, ERR_INVALID, "has no %s %s", what,
                        hint_unknown(member->key, what, declared->field_names).text);
    return true;
}

static bool read_field(struct value_reading *reading, const struct json *given, struct value *field,
                       struct error *err)
{
    const struct parameter *declared = field->declared;
    if (json_is(given, JSON_NULL) && declared->optional) {
        if (!value_repaired(reading, field, "was null, and counts as left out", err))
            return false;
        given = NULL;
    }
    if (given)
        return value_read(reading, given, field, err);
    if (declared->fallback)
        return literal_read(reading, declared->fallback->node, field, err);
    if (declared->optional)
        return true;
    error_set(err, ERR_INVALID, "is missing; its type is %s", declared->type->name);
    return value_blame(reading, field, err);
}

static bool read_object(struct value_reading *reading, const struct json *json, struct value *value,
                        struct error *err)
{
    const struct parameter *declared = value->declared;
    if (!type_unwrap(reading, value, JSON_OBJECT, &json, err) ||
        !refuse_undeclared(declared, json, err))
        return false;
    value->count = declared->field_names.count;
    value->items = ARENA_NEW(reading->arena, struct value, value->count, err);
    if (!value->items)
        return false;
    for (size_t i = 0; i < value->count; i++) {
        value->items[i] = (struct value){.declared = &declared->fields[i], .parent = value};
        if (!read_field(reading, json_find(json, declared->fields[i].name), &value->items[i], err))
            return false;
    }
    return true;
}

static void put_object(struct buf *out, const char *key, const struct value *value)
{
    json_open(out, key, '{');
    for (size_t i = 0; i < value->count; i++)
        if (value->items[i].present)
            value_put(out, value->items[i].declared->name.ptr, &value->items[i]);
    json_close(out, '}');
}

const struct type type_object = {
    .name = "object",
    .options = "fields",
    .read = read_object,
    .put = put_object,
    .equal = type_equal_items,
};
