#include "warden/policy/condition_union.h"
#include "warden/policy/request.h"
#include "warden/policy/types/type.h"

static const struct decimal zero;
static const struct parameter item_count = {
    .name = STR_INIT("count"),
    .type = &type_integer,
    .min = &zero,
};

/* Each string that is unwrapped can add the depth of a whole request. */
static bool is_deep(const struct value *value)
{
    size_t depth = 0;
    for (; value; value = value->parent)
        depth += value->declared->alternatives.count == 0;
    return depth > 2 * (size_t)JSON_REQUEST_DEPTH;
}

bool type_unwrap(struct value_reading *reading, const struct value *value, enum json_type type,
                 const struct json **json, struct error *err)
{
    if ((*json)->type != JSON_STRING || reading->is_exact || is_deep(value))
        return value_expect(*json, type, err);
    const struct json *inner = NULL;
    const bool parsed = request_unwrap(reading->arena, (*json)->text, &inner, err);
    if (!parsed && err->kind != ERR_INVALID)
        return false;
    if (!parsed || inner->type != type)
        return value_expect(*json, type, err);
    *json = inner;
    return value_repaired(reading, value, "was JSON in a string", err);
}

static bool check_unique(struct arena *arena, const struct value *list, struct error *err)
{
    const struct json *json = NULL;
    struct str *texts = ARENA_NEW(arena, struct str, list->count, err), *text = texts;
    if (!texts || !value_to_json(arena, list, &json, err))
        return false;
    CLEANUP(buf_release) struct buf sorted = buf_with_limit(16 * MIB);
    JSON_EACH (item, json) {
        buf_clear(&sorted);
        json_put_sorted(&sorted, NULL, item);
        if (!arena_copy_buf(arena, &sorted, text++, err))
            return false;
    }
    return str_sort(texts, list->count).count == list->count ||
           fail(err, ERR_INVALID, "must not have the same item twice");
}

static bool read_list(struct value_reading *reading, const struct json *json, struct value *value,
                      struct error *err)
{
    if (!type_unwrap(reading, value, JSON_ARRAY, &json, err))
        return false;
    const struct parameter *declared = value->declared;
    if (declared->first.count > 0 && declared->has_max_length &&
        json->count > (size_t)declared->max_length)
        return fail(err, ERR_INVALID, "must have at most %zu items, not %zu",
                    (size_t)declared->max_length, json->count);
    value->items = ARENA_NEW(reading->arena, struct value, json->count, err);
    if (!value->items)
        return false;
    JSON_EACH (given, json) {
        struct value *item = &value->items[value->count];
        item->declared = parameter_item(declared, value->count++);
        item->parent = value;
        if (!value_read(reading, given, item, err))
            return false;
    }
    return !declared->unique || check_unique(reading->arena, value, err);
}

static void put_list(struct buf *out, const char *key, const struct value *value)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < value->count; i++)
        value_put(out, NULL, &value->items[i]);
    json_close(out, ']');
}

static bool load_items(const struct condition_site *site, const struct parameter *declared,
                       const struct node *node, union operand *out, struct error *err)
{
    return condition_union_load_members(site, declared, node, &out->condition, err);
}

/* Stops at the first item for which the condition gives `decisive`. False for an empty list. */
static bool search_items(const struct judging *judging, const struct test *test,
                         const struct value *list, bool decisive, bool *holds, struct error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        if (!condition_holds(judging, test->operand.condition, &list->items[i], holds, err))
            return false;
        if (*holds == decisive)
            break;
    }
    return true;
}

static bool any_holds(const struct judging *judging, const struct test *test,
                      const struct value *value, bool *holds, struct error *err)
{
    return search_items(judging, test, value, true, holds, err);
}

static bool every_holds(const struct judging *judging, const struct test *test,
                        const struct value *value, bool *holds, struct error *err)
{
    return search_items(judging, test, value, false, holds, err);
}

static bool load_count(const struct condition_site *site, const struct parameter *declared,
                       const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    return condition_load(site, &item_count, node, &out->condition, err);
}

static bool count_holds(const struct judging *judging, const struct test *test,
                        const struct value *value, bool *holds, struct error *err)
{
    struct value count = {.declared = &item_count, .present = true};
    return arena_printf(judging->arena, &count.text, err, "%zu", value->count) &&
           decimal_parse(judging->arena, count.text, &count.number, err) &&
           condition_holds(judging, test->operand.condition, &count, holds, err);
}

const struct type type_list = {
    .name = "list",
    .options = "items first min_length max_length unique",
    .read = read_list,
    .tests =
        (const struct test_kind[]){
            {"any", TEST_TAKES_MAP, load_items, any_holds},
            {"every", TEST_TAKES_MAP, load_items, every_holds},
            {"count", TEST_TAKES_MAP, load_count, count_holds},
            {0},
        },
    .put = put_list,
    .kinds = 1U << JSON_ARRAY,
};
