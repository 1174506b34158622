#include "warden/policy/value.h"

#include "common/text.h"
#include "warden/policy/literal.h"
#include "warden/policy/scope.h"
#include "warden/policy/types/type.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { REPAIRS_LISTED = 32, CHOICES_MAX_BYTES = 600, BYTES_PER_STEP = 64 };

struct name {
    char text[256];
};

struct str value_key(const struct value *member)
{
    return member->key ? str_from(member->key) : member->declared->name;
}

/* Like "flights[2].date". */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the value
static struct name name_of(const struct value *value)
{
    const struct value *parent = value->parent;
    struct name name = parent ? name_of(parent) : (struct name){""};
    const size_t len = strlen(name.text), room = sizeof name.text - len;
    if (parent && parent->declared->items)
        snprintf(name.text + len, room, "[%td]", value - parent->items);
    else if (room > sizeof "." && !(parent && parent->declared->alternatives.count > 0))
        snprintf(name.text + len, room, "%s%.*s", len > 0 ? "." : "",
                 STR_ARG(text_prefix(value_key(value), room - sizeof ".")));
    return name;
}

void value_add_name(struct buf *out, const struct value *value)
{
    buf_add_text(out, name_of(value).text);
}

bool value_blame(struct value_reading *reading, const struct value *value, struct error *err)
{
    if (reading->blamed || reading->is_quiet || err->kind != ERR_INVALID)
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
    if (reading->is_exact)
        return fail(err, ERR_INVALID, "%s", phrase);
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

static size_t length_of(const struct value *value)
{
    if (!value_has_items(value))
        return count_characters(value->text);
    size_t count = 0;
    for (size_t i = 0; i < value->count; i++)
        count += value->items[i].present;
    return count;
}

static bool check_length(const struct value *value, struct error *err)
{
    const struct parameter *declared = value->declared;
    if (!declared->has_max_length && declared->min_length == 0)
        return true;
    const size_t length = length_of(value);
    const bool is_short = length < (size_t)declared->min_length;
    if (!is_short && (!declared->has_max_length || length <= (size_t)declared->max_length))
        return true;
    return fail(err, ERR_INVALID, "must have at %s %" PRId64 " %s, not %zu",
                is_short ? "least" : "most", is_short ? declared->min_length : declared->max_length,
                declared->items                  ? "items"
                : declared->type == &type_object ? "keys"
                                                 : "characters",
                length);
}

static bool check_pattern(const struct value *value, struct pattern pattern, const char *how,
                          struct error *err)
{
    bool matched = false;
    if (!regex_match(pattern.compiled, value->text, &matched, err))
        return fail(err, ERR_INTERNAL, "the pattern of \"%s\": %s", name_of(value).text, err->text);
    return matched ||
           fail(err, ERR_INVALID, "must match the pattern %.*s%s", STR_ARG(pattern.source), how);
}

static void add_choice(const struct literal *choice, const char *separator, struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
    if (choice->node->kind != NODE_SCALAR && choice->value)
        value_put(&text, NULL, choice->value);
    else
        buf_add(&text, choice->node->text);
    error_set(err, ERR_INVALID, "%s%s%.*s", err->text, separator,
              STR_ARG(text_prefix((struct str){text.ptr, text.len}, CHOICES_MAX_BYTES)));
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
    error_set(err, ERR_INVALID, "must be one of");
    for (size_t i = 0; !reading->is_quiet && i < declared->choice_count; i++) {
        if (strlen(err->text) > CHOICES_MAX_BYTES)
            return fail(err, ERR_INVALID, "%s and %zu more", err->text, declared->choice_count - i);
        add_choice(&declared->choices[i], i > 0 ? ", " : ": ", err);
    }
    return false;
}

// NOLINTBEGIN(misc-no-recursion): as deep as the declaration, or as value_try() lets it go

/* `also` and `not` are about the value as it will be passed on, and cannot change it. */
static bool check_extra(struct value_reading *reading, const struct value *value, struct error *err)
{
    const struct parameter_extra *extra = value->declared->extra;
    if (extra->ecma_pattern.compiled && !check_pattern(value, extra->ecma_pattern, "", err))
        return false;
    const struct json *json = NULL;
    bool fits = false;
    if ((extra->also.count > 0 || extra->excluded) &&
        !value_to_json(reading->arena, value, &json, err))
        return false;
    for (size_t i = 0; i < extra->also.count; i++) {
        if (!value_fits(reading, extra->also.items[i], json, &fits, err))
            return false;
        if (!fits)
            return value_explain(reading, value, extra->also.items[i], json, err);
    }
    return !extra->excluded ||
           (value_fits(reading, extra->excluded, json, &fits, err) &&
            (!fits || fail(err, ERR_INVALID, "has a form that its declaration excludes")));
}

bool value_read(struct value_reading *reading, const struct json *json, struct value *value,
                struct error *err)
{
    const struct parameter *declared = value->declared;
    value->present = true;
    reading->work += 1 + json->text.len / BYTES_PER_STEP + json->count;
    if (!declared->type->read(reading, json, value, err))
        return value_blame(reading, value, err);
    if (reading->is_literal && reading->used_scope && declared->type == &type_path)
        return true;
    return (check_length(value, err) &&
            (!declared->pattern ||
             check_pattern(value, (struct pattern){declared->pattern, declared->pattern_source},
                           " as a whole", err)) &&
            check_choices(reading, value, err) &&
            (!declared->extra || check_extra(reading, value, err))) ||
           value_blame(reading, value, err);
}

// NOLINTEND(misc-no-recursion)

const struct value *value_field(const struct value *object, const struct parameter *field)
{
    return &object->items[field - object->declared->fields];
}

const struct value *value_member(const struct value *object, struct str key)
{
    for (size_t i = 0; i < object->count; i++)
        if (object->items[i].present && str_equal(value_key(&object->items[i]), key))
            return &object->items[i];
    return NULL;
}

bool value_refuse_twin(const struct value *field, struct error *err)
{
    return !field->has_twin ||
           fail(err, ERR_INVALID, "another key differs from \"%s\" only in case",
                name_of(field).text);
}

bool value_has_items(const struct value *value)
{
    const struct parameter *declared = value->declared;
    return value->present &&
           (declared->items || declared->type == &type_object || declared->alternatives.count > 0);
}

static const struct type *type_of(const struct value *value)
{
    const struct type *type = value_inner(value)->declared->type;
    return type == &type_integer ? &type_number : type;
}

bool value_are_comparable(const struct value *a, const struct value *b)
{
    return type_of(a) == type_of(b) || type_of(a) == &type_null || type_of(b) == &type_null;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the values
static bool same(const struct value *a, const struct value *b, bool loosely)
{
    if (!a->present || !b->present)
        return a->present == b->present;
    a = value_inner(a);
    b = value_inner(b);
    const struct type *type = a->declared->type;
    if (type != b->declared->type && type_of(a) != type_of(b))
        return loosely && !value_are_comparable(a, b);
    if (type != &type_list && type != &type_object)
        return (type->equal ? type->equal(a, b) : str_equal(a->text, b->text)) ||
               (loosely && type->alike_may_be_equal && type->alike(a, b, 0));
    if (length_of(a) != length_of(b))
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct value *own = &a->items[i];
        const struct value *other =
            type == &type_list ? &b->items[i] : value_member(b, value_key(own));
        if (own->present && !(other && same(own, other, loosely)))
            return false;
    }
    return true;
}

bool value_equal(const struct value *a, const struct value *b)
{
    return same(a, b, false);
}

bool value_may_equal(const struct value *a, const struct value *b)
{
    return same(a, b, true);
}

void value_put(struct buf *out, const char *key, const struct value *value)
{
    if (value->declared->type->put)
        value->declared->type->put(out, key, value);
    else
        json_put_string(out, key, value->text);
}
