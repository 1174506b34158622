#include "warden/policy/stateful/limit.h"

#include "common/clock.h"
#include "warden/policy/yaml_member.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { AMOUNT_DECIMALS = 6, AMOUNT_MAX_DIGITS = 19, VALUES_MAX = 100 };

struct field_values {
    const struct value **items;
    size_t count;
};

/* `name` is the node's text, or the end of it. */
static bool field_load(const struct parameter *parameters, const struct node *node, struct str name,
                       struct field *out, struct error *err)
{
    if (!node_expect(node, NODE_SCALAR, err))
        return false;
    *out = (struct field){.name = name, .leaf = parameters};
    for (bool more = true; more;) {
        struct node step = *node;
        step.text = name;
        more = !parameter_field(out->leaf, name) && str_cut(name, '.', &step.text, &name);
        const struct parameter *next = parameter_field(out->leaf, step.text);
        if (!next)
            return node_fail_unknown(&step, "parameter", out->leaf->field_names, err);
        out->may_be_absent |= parameter_may_be_absent(next);
        while (next->type == &type_list && next->first.count == 0)
            next = next->items;
        if (next->alternatives.count > 0 || next->first.count > 0)
            return node_fail(node, err,
                             "a limit cannot count what may be of several types or null; declare "
                             "\"%.*s\" with one type",
                             STR_ARG(step.text));
        out->leaf = next;
    }
    return out->leaf->type != &type_object ||
           node_fail(node, err, "this is an object; name one of its fields, as in %.*s.FIELD",
                     STR_ARG(out->name));
}

/* Adds the values of `leaf` that are present. */
// NOLINTNEXTLINE(misc-no-recursion): the declaration bounds it
static bool collect(struct arena *arena, const struct parameter *leaf, const struct value *value,
                    struct field_values *out, struct error *err)
{
    if (!value_refuse_twin(value, err))
        return false;
    if (!value->present)
        return true;
    for (size_t i = 0; value_has_items(value) && i < value->count; i++)
        if (!collect(arena, leaf, &value->items[i], out, err))
            return false;
    if (value->declared != leaf)
        return true;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    const struct value **added = ARENA_PUSH(arena, out->items, out->count, err);
    if (added)
        *added = value;
    return added != NULL;
}

static int64_t amount_of(const struct decimal *number)
{
    const int64_t whole = number->point + AMOUNT_DECIMALS, len = (int64_t)number->digits.len;
    if (whole > AMOUNT_MAX_DIGITS)
        return AMOUNT_TOO_MUCH;
    uint64_t amount = 0;
    for (int64_t i = 0; i < whole; i++)
        amount = 10 * amount + (i < len ? (uint64_t)(number->digits.ptr[i] - '0') : 0);
    return (int64_t)MIN(amount + (len > whole), (uint64_t)AMOUNT_TOO_MUCH);
}

static bool load_sum(struct arena *arena, const struct node *map,
                     const struct parameter *parameters, struct limit *limit, struct error *err)
{
    const struct node *sum = node_get(map, "sum"), *max = NULL;
    if (!field_load(parameters, sum, sum->text, &limit->sum, err))
        return false;
    if (limit->sum.leaf->type != &type_integer && limit->sum.leaf->type != &type_number)
        return node_fail(sum, err, "only an integer or a number can be summed, and this is a %s",
                         limit->sum.leaf->type->name);
    if (limit->sum.may_be_absent)
        return node_fail(sum, err,
                         "a request that leaves this out would not be counted; give it a default, "
                         "or remove its \"optional\"");
    struct decimal number;
    if (!node_require(map, "max", &max, err) || !node_expect(max, NODE_SCALAR, err))
        return false;
    if (!decimal_parse(arena, max->text, &number, err) || number.negative || !number.digits.len ||
        (int64_t)number.digits.len - number.point > AMOUNT_DECIMALS ||
        amount_of(&number) > AMOUNT_MAX)
        return node_fail(max, err,
                         "expected a number above 0 and up to 1e12, with %d decimals at most",
                         AMOUNT_DECIMALS);
    limit->max = amount_of(&number);
    limit->max_text = max->text;
    return true;
}

static bool load_calls(const struct node *map, struct limit *limit, struct error *err)
{
    const struct node *calls = node_get(map, "calls"), *max = node_get(map, "max");
    if (max)
        return node_fail(max->key, err, "\"max\" goes with \"sum\"; \"calls\" is the most itself");
    if (!node_int(calls, 1, INT32_MAX, &limit->max, err))
        return false;
    limit->max *= AMOUNT_ONE;
    limit->max_text = calls->text;
    return true;
}

static bool add_per(const struct node *node, const struct parameter *parameters,
                    struct limit *limit, struct error *err)
{
    if (str_is_among(node->text, "agent session")) {
        limit->per_session |= str_is(node->text, "session");
        return true;
    }
    if (limit->per.leaf)
        return node_fail(node, err, "a limit is counted per one parameter at most");
    const struct str prefix = STR("parameters.");
    const struct str name = str_skip(node->text, str_starts(node->text, prefix) ? prefix.len : 0);
    if (!field_load(parameters, node, name, &limit->per, err))
        return false;
    return limit->per.leaf->type != &type_command ||
           node_fail(node, err,
                     "a command has endless spellings, each with a count of its own; say which "
                     "commands count under \"when\"");
}

bool limit_load(struct arena *arena, const struct node *map, const struct parameter *parameters,
                enum then then, const struct limit **out, struct error *err)
{
    if (!map)
        return true;
    if (then == THEN_ALLOW)
        return node_fail(map->key, err,
                         "this would allow only what is over the limit; move \"over\" to a rule "
                         "of its own that asks or denies");
    const struct node *within = NULL;
    struct limit *limit = ARENA_NEW(arena, struct limit, 1, err);
    *out = limit;
    if (!limit || !node_expect_keys(map, "calls sum max within per", err))
        return false;
    if (!node_get(map, "calls") == !node_get(map, "sum"))
        return node_fail(map, err,
                         "give either \"calls: N\", or \"sum: PARAMETER\" with \"max: N\"");
    if (!(node_get(map, "sum") ? load_sum(arena, map, parameters, limit, err)
                               : load_calls(map, limit, err)) ||
        !node_require(map, "within", &within, err) ||
        !node_duration(within, &limit->window_ms, err))
        return false;
    const struct node *per = node_get(map, "per");
    ONE_OR_EACH (item, per)
        if (!add_per(item, parameters, limit, err))
            return false;
    return true;
}

void limit_explain(struct buf *out, const struct limit *limit)
{
    buf_printf(out, " It goes over the limit of %.*s ", STR_ARG(limit->max_text));
    if (limit->sum.leaf)
        buf_printf(out, "in \"%.*s\"", STR_ARG(limit->sum.name));
    else
        buf_add_text(out, limit->max == AMOUNT_ONE ? "call" : "calls");
    if (limit->per.leaf)
        buf_printf(out, " for one \"%.*s\"", STR_ARG(limit->per.name));
    buf_printf(out, " within %s.", clock_format_span(limit->window_ms).text);
}

static bool measure(struct arena *arena, const struct limit *limit, const struct limit_use *use,
                    int64_t *amount, struct error *err)
{
    *amount = limit->sum.leaf ? 0 : (int64_t)use->calls * AMOUNT_ONE;
    struct field_values values = {0};
    if (limit->sum.leaf && !collect(arena, limit->sum.leaf, use->parameters, &values, err))
        return false;
    for (size_t i = 0; i < values.count; i++)
        *amount = MIN(*amount + amount_of(&values.items[i]->number), AMOUNT_TOO_MUCH);
    return true;
}

/* Spellings that are likely to mean one thing share a total. */
static bool name_value(struct arena *arena, const struct value *value, struct str *out,
                       struct error *err)
{
    const struct str text =
        value->declared->type == &type_url ? value->url->host : str_trim(value->text);
    char *lower = ARENA_NEW(arena, char, text.len, err);
    for (size_t i = 0; lower && i < text.len; i++)
        lower[i] = (char)tolower((unsigned char)text.ptr[i]);
    *out = (struct str){lower, text.len};
    return lower != NULL;
}

bool limit_reserve(struct arena *arena, const struct limit *limit, const struct limit_use *use,
                   struct reservation **out, size_t *count, struct error *err)
{
    int64_t amount = 0;
    struct field_values values = {0};
    if (!measure(arena, limit, use, &amount, err) ||
        (limit->per.leaf && !collect(arena, limit->per.leaf, use->parameters, &values, err)))
        return false;
    if (values.count > VALUES_MAX)
        return fail(err, ERR_INVALID, "\"%.*s\" has over %d values; send fewer at a time",
                    STR_ARG(limit->per.name), VALUES_MAX);

    const struct str session = limit->per_session ? state_session(use->owner) : STR("");
    struct reservation *reservations = *out =
        ARENA_NEW(arena, struct reservation, values.count + 1, err);
    *count = 0;
    for (size_t i = 0; reservations && i < MAX(values.count, 1); i++) {
        struct str name = {0};
        if (values.count && !name_value(arena, values.items[i], &name, err))
            return false;
        const struct digest key = DIGEST_OF_LINES(STR("limit"), use->owner->agent, session,
                                                  use->rule, limit->sum.name, name);
        size_t at = 0;
        while (at < *count && strcmp(reservations[at].key.hex, key.hex) != 0)
            at++;
        if (at == *count)
            reservations[(*count)++] = (struct reservation){key, amount, limit->window_ms};
    }
    return reservations != NULL;
}
