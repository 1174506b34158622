#include "common/text.h"
#include "warden/policy/condition_union.h"
#include "warden/policy/hint.h"
#include "warden/policy/types/sql.h"

#include <ctype.h>

enum { KEY_SHOWN_BYTES = 64 };

static bool refuse_undeclared(const struct value_reading *reading, const struct parameter *declared,
                              struct str key, struct error *err)
{
    const char *what = declared->is_root ? "parameter" : "field";
    if (reading->is_quiet)
        return fail(err, ERR_INVALID, "has no such %s", what);
    return fail(err, ERR_INVALID, "has no %s %s", what,
                hint_unknown(key, what, declared->field_names).text);
}

/* Go also takes the Kelvin sign for a k, and the long s for an s. */
static int take_folded(struct str *rest)
{
    uint32_t c = 0;
    *rest = str_skip(*rest, text_decode(*rest, &c) ?: 1);
    return c == 0x212A ? 'k' : c == 0x17F ? 's' : c < 0x80 ? tolower((int)c) : (int)c;
}

bool type_keys_are_twins(struct str a, struct str b)
{
    if (str_equal(a, b))
        return false;
    while (a.len > 0 && b.len > 0)
        if (take_folded(&a) != take_folded(&b))
            return false;
    return a.len == b.len;
}

/* null stands for "left out" only where it is no value. */
static bool read_null(struct value_reading *reading, const struct json **given, struct value *field,
                      struct error *err)
{
    bool fits = false;
    if ((parameter_kinds(field->declared) & 1U << JSON_NULL) &&
        !value_fits(reading, field->declared, *given, &fits, err))
        return false;
    if (fits)
        return true;
    *given = NULL;
    return value_repaired(reading, field, "was null, and counts as left out", err);
}

static bool read_field(struct value_reading *reading, const struct json *given, struct value *field,
                       struct error *err)
{
    const struct parameter *declared = field->declared;
    if (declared->optional && json_is(given, JSON_NULL) && !reading->is_exact &&
        !read_null(reading, &given, field, err))
        return false;
    if (given)
        return value_read(reading, given, field, err);
    if (declared->fallback)
        return literal_read(reading, declared->fallback->node, field, err);
    if (declared->optional)
        return true;
    error_set(err, ERR_INVALID, "is missing; its type is %s", declared->type->name);
    return value_blame(reading, field, err);
}

static bool read_other(struct value_reading *reading, const struct json *member,
                       struct value *object, struct error *err)
{
    const struct parameter *declared = object->declared;
    for (size_t i = 0; i < declared->field_names.count; i++) {
        if (!type_keys_are_twins(declared->fields[i].name, member->key))
            continue;
        /* Their parts are judged also by rules that have no condition on them. */
        if (declared->fields[i].type == &type_command || declared->fields[i].type == &type_sql)
            return refuse_undeclared(reading, declared, member->key, err);
        object->items[i].has_twin = true;
    }
    reading->work += declared->field_names.count / 16;
    struct value *other = &object->items[object->count++];
    *other = (struct value){.parent = object, .key = member->key.ptr};
    if (!parameter_member(declared, member->key, &other->declared, err))
        return false;
    return other->declared ? value_read(reading, member, other, err)
                           : refuse_undeclared(reading, declared, member->key, err);
}

/* A member has to fit every pattern that its key matches, beside what it was read by. */
static bool check_member(struct value_reading *reading, const struct parameter_extra *extra,
                         const struct value *member, struct error *err)
{
    const struct json key = {.type = JSON_STRING, .text = value_key(member)}, *json = NULL;
    bool fits = true;
    if (extra->keys && !value_fits(reading, extra->keys, &key, &fits, err))
        return false;
    if (!fits)
        return fail(err, ERR_INVALID, "cannot have the key \"%.*s\"",
                    STR_ARG(text_prefix(key.text, KEY_SHOWN_BYTES)));
    for (size_t i = 0; i < extra->matching_count; i++) {
        const struct key_pattern *matching = &extra->matching[i];
        bool matched = false;
        if (matching->declared != member->declared &&
            !regex_match(matching->pattern.compiled, key.text, &matched, err))
            return fail(err, ERR_INTERNAL, "a pattern for keys: %s", err->text);
        if (matched && !(value_to_json(reading->arena, member, &json, err) &&
                         value_fits(reading, matching->declared, json, &fits, err)))
            return false;
        if (!fits)
            return value_explain(reading, member, matching->declared, json, err);
    }
    return true;
}

static bool read_object(struct value_reading *reading, const struct json *json, struct value *value,
                        struct error *err)
{
    const struct parameter *declared = value->declared;
    if (!type_unwrap(reading, value, JSON_OBJECT, &json, err))
        return false;
    size_t other_count = 0;
    JSON_EACH (member, json) {
        if (parameter_field(declared, member->key))
            continue;
        if (!parameter_is_open(declared))
            return refuse_undeclared(reading, declared, member->key, err);
        other_count++;
    }
    value->count = declared->field_names.count;
    value->items = ARENA_NEW(reading->arena, struct value, value->count + other_count, err);
    if (!value->items)
        return false;
    for (size_t i = 0; i < declared->field_names.count; i++) {
        struct value *field = &value->items[i];
        field->declared = &declared->fields[i];
        field->parent = value;
        if (!read_field(reading, json_find(json, declared->field_names.items[i]), field, err))
            return false;
    }
    if (!declared->extra)
        return true;
    JSON_EACH (member, json)
        if (!parameter_field(declared, member->key) && !read_other(reading, member, value, err))
            return false;
    for (size_t i = 0; i < value->count; i++)
        if (value->items[i].present &&
            !check_member(reading, declared->extra, &value->items[i], err))
            return false;
    return true;
}

static void put_object(struct buf *out, const char *key, const struct value *value)
{
    json_open(out, key, '{');
    for (const struct value *item = value->items; item < value->items + value->count; item++)
        if (item->present)
            value_put(out, item->key ?: item->declared->name.ptr, item);
    json_close(out, '}');
}

static bool load_keys(const struct condition_site *site, const struct parameter *declared,
                      const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    return condition_load(site, &parameter_string, node, &out->condition, err);
}

static bool load_values(const struct condition_site *site, const struct parameter *declared,
                        const struct node *node, union operand *out, struct error *err)
{
    return condition_union_load_members(site, declared, node, &out->condition, err);
}

enum { ANY_KEY, EVERY_KEY, ANY_VALUE, EVERY_VALUE, TEST_COUNT };
static const struct test_kind tests[TEST_COUNT + 1];

/* False for an empty object. */
static bool members_hold(const struct judging *judging, const struct test *test,
                         const struct value *object, bool *holds, struct error *err)
{
    const ptrdiff_t which = test->kind - tests;
    for (const struct value *item = object->items; item < object->items + object->count; item++) {
        if (!item->present)
            continue;
        const struct value key = {&parameter_string, .present = true, .text = value_key(item)};
        if (!condition_holds(judging, test->operand.condition, which < ANY_VALUE ? &key : item,
                             holds, err))
            return false;
        if (*holds == (which == ANY_KEY || which == ANY_VALUE))
            break;
    }
    return true;
}

static const struct test_kind tests[TEST_COUNT + 1] = {
    [ANY_KEY] = {"any_key", TEST_TAKES_MAP, load_keys, members_hold},
    [EVERY_KEY] = {"every_key", TEST_TAKES_MAP, load_keys, members_hold},
    [ANY_VALUE] = {"any_value", TEST_TAKES_MAP, load_values, members_hold},
    [EVERY_VALUE] = {"every_value", TEST_TAKES_MAP, load_values, members_hold},
};

const struct type type_object = {
    .name = "object",
    .options = "fields others matching keys min_length max_length",
    .read = read_object,
    .tests = tests,
    .kinds = 1U << JSON_OBJECT,
    .put = put_object,
};
