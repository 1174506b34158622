/* The types that have alternatives, and null. `any` is a union of all that JSON has, and a `ref`
 * one of just the type that it names. */
#include "warden/policy/types/type.h"

#include <string.h>

enum { REASONS_MAX_BYTES = 800 };

static bool read_null(struct value_reading *reading, const struct json *json, struct value *value,
                      struct error *err)
{
    (void)reading;
    value->text = STR("null");
    return value_expect(json, JSON_NULL, err);
}

static bool is_among_choices(const struct parameter *declared, const struct json *given)
{
    if (declared->type != &type_string || given->type != JSON_STRING)
        return true;
    for (size_t i = 0; i < declared->choice_count; i++)
        if (str_equal(declared->choices[i].value->text, given->text))
            return true;
    return declared->choice_count == 0;
}

/* By what tells alternatives apart without going deeper: so a tree of them is read only once. */
static bool is_plainly_other(const struct parameter *declared, const struct json *json)
{
    while (declared->type == &type_ref)
        declared = declared->alternatives.items[0];
    if (json->type != JSON_OBJECT)
        return !is_among_choices(declared, json);
    for (size_t i = 0; i < declared->field_names.count; i++) {
        const struct parameter *field = &declared->fields[i];
        const struct json *given = json_find(json, field->name);
        if (given ? !is_among_choices(field, given) : !field->optional)
            return true;
    }
    return false;
}

static bool takes_kind(const struct parameter *declared, const struct json *json)
{
    return parameter_kinds(declared) & 1U << json->type;
}

struct choosing {
    struct value_reading *reading;
    const struct json *json;
    struct value *value;
    struct buf reasons; /* why those that take this kind of JSON do not fit */
};

static void choosing_release(struct choosing *c)
{
    buf_release(&c->reasons);
}

static void add_reason(struct buf *reasons, const char *text)
{
    const struct str so_far = {reasons->ptr, reasons->len};
    if (so_far.len == 0)
        buf_add_text(reasons, text);
    else if (so_far.len + strlen(text) < REASONS_MAX_BYTES &&
             str_find(so_far, str_from(text)) == so_far.len)
        buf_printf(reasons, "; or else %s", text);
}

enum round { AS_IT_IS, REPAIRED, FOR_THE_REASON };

// NOLINTBEGIN(misc-no-recursion): value_try() bounds it

static bool try_each(struct choosing *c, enum round round, bool *fits, struct error *err)
{
    const struct parameter_list alternatives = c->value->declared->alternatives;
    for (size_t i = 0; !*fits && i < alternatives.count; i++) {
        const struct parameter *declared = alternatives.items[i];
        const bool takes = takes_kind(declared, c->json);
        c->reading->work += 1 + declared->choice_count / 16;
        if (!(takes || (round == REPAIRED && c->json->type == JSON_STRING)) ||
            (round != FOR_THE_REASON && is_plainly_other(declared, c->json)))
            continue;
        *c->value->items = (struct value){.declared = declared, .parent = c->value};
        if (!value_try(c->reading, c->json, round == AS_IT_IS, c->value->items, fits, err))
            return false;
        if (!*fits && takes && round != AS_IT_IS)
            add_reason(&c->reasons, err->text);
    }
    return true;
}

static bool fail_kind(const struct parameter *declared, const struct json *json, struct error *err)
{
    error_set(err, ERR_INVALID, "must be");
    const char *separator = " ";
    for (int type = JSON_OBJECT; type >= JSON_NULL; type--) {
        if (parameter_kinds(declared) & 1U << type) {
            error_set(err, ERR_INVALID, "%s%s%s", err->text, separator,
                      json_type_name((enum json_type)type));
            separator = " or ";
        }
    }
    return fail(err, ERR_INVALID, "%s, not %s", err->text, json_type_name(json->type));
}

static bool fail_each(struct choosing *c, struct error *err)
{
    bool fits = false;
    struct str reasons;
    if (c->reading->is_quiet || !takes_kind(c->value->declared, c->json))
        return c->reading->is_quiet ? fail(err, ERR_INVALID, "fits no alternative")
                                    : fail_kind(c->value->declared, c->json, err);
    if ((c->reasons.len == 0 && !try_each(c, FOR_THE_REASON, &fits, err)) ||
        !buf_finish(&c->reasons, &reasons, err))
        return false;
    c->reading->blamed = true;
    return fail(err, ERR_INVALID, "%s", reasons.ptr);
}

static bool check_exclusive(struct value_reading *reading, const struct value *value,
                            struct error *err)
{
    const struct parameter_list alternatives = value->declared->alternatives;
    const struct json *json = NULL;
    if (!value_to_json(reading->arena, value, &json, err))
        return false;
    for (size_t i = 0; i < alternatives.count; i++) {
        const struct parameter *other = alternatives.items[i];
        bool fits = false;
        if (other != value->items->declared && takes_kind(other, json) &&
            !is_plainly_other(other, json) && !value_fits(reading, other, json, &fits, err))
            return false;
        if (fits)
            return fail(err, ERR_INVALID, "fits several alternatives, and may fit only one");
    }
    return true;
}

/* The first alternative that fits as it is, or else the first that fits after repairs. */
static bool read_union(struct value_reading *reading, const struct json *json, struct value *value,
                       struct error *err)
{
    CLEANUP(choosing_release) struct choosing c = {reading, json, value, buf_with_limit(4 * KIB)};
    const bool has_choice = value->declared->alternatives.count > 1;
    bool fits = false;
    value->count = 1;
    value->items = ARENA_NEW(reading->arena, struct value, 1, err);
    if (!value->items || (has_choice && !try_each(&c, AS_IT_IS, &fits, err)) ||
        (!(has_choice && reading->is_quiet) && !try_each(&c, REPAIRED, &fits, err)))
        return false;
    if (!fits)
        return fail_each(&c, err);
    value->text = value->items->text;
    return !value->declared->is_exclusive || check_exclusive(reading, value, err);
}

// NOLINTEND(misc-no-recursion)

static void put_union(struct buf *out, const char *key, const struct value *value)
{
    value_put(out, key, value->items);
}

const struct type type_null = {
    .name = "null",
    .options = "",
    .read = read_null,
    .kinds = 1U << JSON_NULL,
    .put = type_put_bare,
};
const struct type type_union = {"union", "any_of exactly_one_of", read_union, .put = put_union};
const struct type type_any = {"any", "one_of", read_union, .put = put_union};
const struct type type_ref = {"ref", "name", read_union, .put = put_union};

const struct parameter parameter_string = {.type = &type_string};

static const struct parameter *const all_of_json[] = {
    &parameter_string,
    &(const struct parameter){.type = &type_number},
    &(const struct parameter){.type = &type_boolean},
    &(const struct parameter){.type = &type_null},
    &(const struct parameter){.type = &type_list, .holds_union = true, .items = &parameter_any},
    &(const struct parameter){.type = &type_object,
                              .holds_union = true,
                              .extra = &(const struct parameter_extra){.others = &parameter_any}},
};

const struct parameter parameter_any = {
    .type = &type_any,
    .holds_union = true,
    .alternatives = {all_of_json, ARRAY_LEN(all_of_json)},
};
