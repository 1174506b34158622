#include "warden/policy/types/type.h"

static bool fail_bound(struct arena *arena, const char *side, const struct decimal *bound,
                       struct error *err)
{
    struct str text;
    return decimal_format(arena, bound, &text, err) &&
           fail(err, ERR_INVALID, "must be %s %.*s", side, STR_ARG(text));
}

static bool check_extra(struct arena *arena, const struct parameter_extra *extra,
                        const struct decimal *number, struct error *err)
{
    if (extra->above && decimal_compare(number, extra->above) <= 0)
        return fail_bound(arena, "above", extra->above, err);
    if (extra->below && decimal_compare(number, extra->below) >= 0)
        return fail_bound(arena, "below", extra->below, err);
    return !extra->multiple_of || decimal_is_multiple(number, extra->multiple_of) ||
           fail_bound(arena, "a multiple of", extra->multiple_of, err);
}

static bool read_number(struct value_reading *reading, const struct json *json, struct value *value,
                        struct error *err)
{
    const struct parameter *declared = value->declared;
    const bool quoted = json->type == JSON_STRING;
    if ((!quoted && !value_expect(json, JSON_NUMBER, err)) ||
        !decimal_parse(reading->arena, json->text, &value->number, err))
        return false;
    if (declared->type == &type_integer && !decimal_is_integer(&value->number))
        return fail(err, ERR_INVALID, "must be a whole number");
    if (declared->min && decimal_compare(&value->number, declared->min) < 0)
        return fail_bound(reading->arena, "at least", declared->min, err);
    if (declared->max && decimal_compare(&value->number, declared->max) > 0)
        return fail_bound(reading->arena, "at most", declared->max, err);
    return (!declared->extra ||
            check_extra(reading->arena, declared->extra, &value->number, err)) &&
           decimal_format(reading->arena, &value->number, &value->text, err) &&
           (!quoted || value_repaired(reading, value, "was a number in quotes", err));
}

void type_put_bare(struct buf *out, const char *key, const struct value *value)
{
    json_put_raw(out, key, value->text);
}

static bool load_bound(const struct condition_site *site, const struct parameter *declared,
                       const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    struct str text; /* a copy, to lie beside its test */
    return (arena_copy(site->arena, node->text, &text, err) &&
            decimal_parse(site->arena, text, &out->number, err)) ||
           condition_blame(node, err);
}

enum { MIN, ABOVE, MAX, BELOW, BOUND_COUNT };
static const struct test_kind bounds[BOUND_COUNT + 1];

static bool is_within(const struct test *bound, const struct decimal *number)
{
    const int order = decimal_compare(number, &bound->operand.number);
    if (order == 0)
        return bound->kind == &bounds[MIN] || bound->kind == &bounds[MAX];
    return (order > 0) == (bound->kind == &bounds[MIN] || bound->kind == &bounds[ABOVE]);
}

static bool bound_holds(const struct judging *judging, const struct test *test,
                        const struct value *value, bool *holds, struct error *err)
{
    (void)judging, (void)err;
    *holds = is_within(test, &value->number);
    return true;
}

static const struct test_kind bounds[BOUND_COUNT + 1] = {
    [MIN] = {"min", TEST_TAKES_ONE_SCALAR, load_bound, bound_holds},
    [ABOVE] = {"above", TEST_TAKES_ONE_SCALAR, load_bound, bound_holds},
    [MAX] = {"max", TEST_TAKES_ONE_SCALAR, load_bound, bound_holds},
    [BELOW] = {"below", TEST_TAKES_ONE_SCALAR, load_bound, bound_holds},
};

static bool refuse_empty_range(const struct condition_site *site, const struct node *map,
                               struct condition *condition, struct error *err)
{
    (void)site;
    for (int from = MIN; from <= ABOVE; from++) {
        for (int to = MAX; to <= BELOW; to++) {
            const struct test *low = condition_test(condition, bounds[from].key);
            const struct test *high = condition_test(condition, bounds[to].key);
            if (low && high &&
                !(is_within(low, &high->operand.number) && is_within(high, &low->operand.number)))
                return node_fail(map, err,
                                 "no number fits both \"%s\" and \"%s\"; swap them, or write a "
                                 "rule for each side",
                                 bounds[from].key, bounds[to].key);
        }
    }
    return true;
}

#define NUMBER_TYPE(type_name)                                                                  \
    {                                                                                           \
        .name = (type_name), .options = "one_of min max above below multiple_of",               \
        .kinds = 1U << JSON_NUMBER, .read = read_number, .tests = bounds, .put = type_put_bare, \
        .finish = refuse_empty_range,                                                           \
    }

const struct type type_integer = NUMBER_TYPE("integer");
const struct type type_number = NUMBER_TYPE("number");
