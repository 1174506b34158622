#include "warden/policy/value.h"

#include "warden/policy/literal.h"
#include "warden/policy/scope.h"
#include "warden/policy/types/type.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { REPAIRS_LISTED = 32, CHOICES_MAX_BYTES = 600 };

struct name {
    char text[256];
};

/* Like "flights[2].date". */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static struct name name_of(const struct value *value)
{
    const struct value *parent = value->parent;
    struct name name = parent ? name_of(parent) : (struct name){""};
    const size_t len = strlen(name.text);
    if (parent && parent->declared->items)
        snprintf(name.text + len, sizeof name.text - len, "[%td]", value - parent->items);
    else
        snprintf(name.text + len, sizeof name.text - len, "%s%.*s", len > 0 ? "." : "",
                 STR_ARG(value->declared->name));
    return name;
}

void value_add_name(struct buf *out, const struct value *value)
{
    buf_add_text(out, name_of(value).text);
}

bool value_blame(struct value_reading *reading, const struct value *value, struct error *err)
{
    if (reading->blamed || err->kind != ERR_INVALID)
        return false;
    reading->blamed = true;
    const struct name name = name_of(value);
    if (name.text[0] == '\0')
        return fail(err, ERR_INVALID, "the tool %s", err->text);
    return fail(err, ERR_INVALID, "the parameter \"%s\" %s", name.text, err->text);
}

bool value_repaired(struct value_reading *reading, const struct value *value, const char *phrase,
                    struct error *err)
{
    if (reading->repair_count > REPAIRS_LISTED)
        return true;
    struct str *repair = ARENA_PUSH(reading->arena, reading->repairs, reading->repair_count, err);
    if (!repair)
        return false;
    if (reading->repair_count > REPAIRS_LISTED) {
        *repair = STR("further repairs are not listed");
        return true;
    }
    const struct name name = name_of(value);
    return arena_printf(reading->arena, repair, err, "%s %s",
                        name.text[0] ? name.text : "parameters", phrase);
}

bool value_fill_scope(struct value_reading *reading, struct str text, struct str *out,
                      struct error *err)
{
    reading->used_scope = reading->used_scope || scope_is_named(text);
    reading->lacked_session = scope_lacks(reading->scope, text);
    return scope_fill(reading->arena, reading->scope, text, out, err);
}

bool value_expect(const struct json *json, enum json_type type, struct error *err)
{
    return json->type == type || fail(err, ERR_INVALID, "must be %s, not %s", json_type_name(type),
                                      json_type_name(json->type));
}

static size_t count_characters(struct str text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += ((unsigned char)text.ptr[i] & 0xC0) != 0x80;
    return count;
}

static bool check_length(const struct value *value, struct error *err)
{
    const struct parameter *declared = value->declared;
    if (declared->max_length == 0)
        return true;
    const size_t length = declared->items ? value->count : count_characters(value->text);
    return length <= (size_t)declared->max_length ||
           fail(err, ERR_INVALID, "must have at most %" PRId64 " %s, not %zu", declared->max_length,
                declared->items ? "items" : "characters", length);
}

static bool check_pattern(const struct value *value, struct error *err)
{
    const struct parameter *declared = value->declared;
    bool matched = false;
    if (!regex_match(declared->pattern, value->text, &matched, err))
        return fail(err, ERR_INTERNAL, "the pattern of \"%s\": %s", name_of(value).text, err->text);
    return matched || fail(err, ERR_INVALID, "must match the pattern %.*s as a whole",
                           STR_ARG(declared->pattern_source));
}

// NOLINTNEXTLINE(misc-no-recursion): choices have no choices of their own
static bool check_choices(const struct value_reading *reading, const struct value *value,
                          struct error *err)
{
    const struct parameter *declared = value->declared;
    if (declared->choice_count == 0)
        return true;
    for (size_t i = 0; i < declared->choice_count; i++) {
        const struct value *choice = NULL;
        if (!literal_value(reading->arena, &declared->choices[i], reading->scope, &choice, err))
            return false;
        if (choice && value_equal(choice, value))
            return true;
    }
    error_set(err, ERR_INVALID, "must be one of: %.*s", STR_ARG(declared->choices[0].node->text));
    for (size_t i = 1; i < declared->choice_count; i++) {
        if (strlen(err->text) > CHOICES_MAX_BYTES)
            return fail(err, ERR_INVALID, "%s and %zu more", err->text, declared->choice_count - i);
        error_set(err, ERR_INVALID, "%s, %.*s", err->text,
                  STR_ARG(declared->choices[i].node->text));
    }
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
bool value_read(struct value_reading *reading, const struct json *json, struct value *value,
                struct error *err)
{
    value->present = true;
    if (!value->declared->type->read(reading, json, value, err))
        return value_blame(reading, value, err);
    if (reading->is_literal && reading->used_scope && value->declared->type == &type_path)
        return true;
    return (check_length(value, err) && (!value->declared->pattern || check_pattern(value, err)) &&
            check_choices(reading, value, err)) ||
           value_blame(reading, value, err);
}

const struct value *value_field(const struct value *object, const struct parameter *field)
{
    return &object->items[field - object->declared->fields];
}

bool value_equal(const struct value *a, const struct value *b)
{
    if (!a->present || !b->present)
        return a->present == b->present;
    const struct type *type = a->declared->type;
    return type->equal ? type->equal(a, b) : str_equal(a->text, b->text);
}

void value_put(struct buf *out, const char *key, const struct value *value)
{
    if (value->declared->type->put)
        value->declared->type->put(out, key, value);
    else
        json_put_string(out, key, value->text);
}
