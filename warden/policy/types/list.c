#include "warden/policy/request.h"
#include "warden/policy/types/type.h"

static const struct decimal zero;
static const struct parameter item_count = {
    .name = STR_INIT("count"),
    .type = &type_integer,
    .min = &zero,
};

bool type_unwrap(struct value_reading *reading, const struct value *value, enum json_type type,
                 const struct json **json, struct error *err)
{
    if ((*json)->type != JSON_STRING)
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

static bool read_list(struct value_reading *reading, const struct json *json, struct value *value,
                      struct error *err)
{
    if (!type_unwrap(reading, value, JSON_ARRAY, &json, err))
        return false;
    value->items = ARENA_NEW(reading->arena, struct value, json->count, err);
    if (!value->items)
        return false;
    JSON_EACH (given, json) {
        struct value *item = &value->items[value->count++];
        *item = (struct value){.declared = value->declared->items, .parent = value};
        if (!value_read(reading, given, item, err))
            return false;
    }
    return true;
}

static void put_list(struct buf *out, const char *key, const struct value *value)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < value->count; i++)
        value_put(out, NULL, &value->items[i]);
    json_close(out, ']');
}

bool type_equal_items(const struct value *a, const struct value *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!value_equal(&a->items[i], &b->items[i]))
            return false;
    return true;
}

static bool load_items(const struct condition_site *site, const struct parameter *declared,
                       const struct node *node, union operand *out, struct error *err)
{
    return condition_load(site, declared->items, node, &out->condition, err);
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
    .options = "items max_length",
    .read = read_list,
    .tests =
        (const struct test_kind[]){
            {"any", TEST_TAKES_MAP, load_items, any_holds},
            {"every", TEST_TAKES_MAP, load_items, every_holds},
            {"count", TEST_TAKES_MAP, load_count, count_holds},
            {0},
        },
    .put = put_list,
    .equal = type_equal_items,
};
