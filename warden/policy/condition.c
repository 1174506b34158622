#include "warden/policy/condition.h"

#include "warden/policy/scope.h"
#include "warden/policy/sources/from.h"
#include "warden/policy/types/type.h"

#include <stdio.h>
#include <string.h>

bool condition_blame(const struct node *node, struct error *err)
{
    return node_fail(node, err, "\"%.*s\" %s", STR_ARG(node->text), err->text);
}

static bool load_is(const struct condition_site *site, const struct parameter *declared,
                    const struct node *node, union operand *out, struct error *err)
{
    if (declared->type != &type_path && scope_is_named(node->text))
        return node_fail(node, err, "${session} and ${agent} can stand only in paths");
    return literal_load(site->arena, declared, node, &out->literal, err);
}

static bool is_holds(const struct judging *judging, const struct test *test,
                     const struct value *value, bool *holds, struct error *err)
{
    const struct type *type = value->declared->type;
    const struct value *wanted = NULL;
    if (!literal_value(judging->arena, &test->operand.literal, judging->scope, &wanted, err))
        return false;
    *holds = wanted && (value_equal(wanted, value) ||
                        (test->wide && type->alike && type->alike(wanted, value, judging->part)));
    return true;
}

static bool load_not(const struct condition_site *site, const struct parameter *declared,
                     const struct node *node, union operand *out, struct error *err)
{
    struct condition_site inside = *site;
    inside.negated = !site->negated;
    if (!condition_load(&inside, declared, node, &out->condition, err))
        return false;
    if (out->condition->test_count == 0 && !out->condition->wants_absent)
        return node_fail(node, err,
                         "this never holds, since \"not\" is false for an absent parameter too; "
                         "write present: false");
    return true;
}

static bool not_holds(const struct judging *judging, const struct test *test,
                      const struct value *value, bool *holds, struct error *err)
{
    if (!condition_holds(judging, test->operand.condition, value, holds, err))
        return false;
    *holds = !*holds;
    return true;
}

static bool load_field(const struct condition_site *site, const struct parameter *declared,
                       const struct node *node, union operand *out, struct error *err)
{
    return condition_load(site, parameter_field(declared, node->key->text), node, &out->condition,
                          err);
}

static bool field_holds(const struct judging *judging, const struct test *test,
                        const struct value *value, bool *holds, struct error *err)
{
    const struct condition *condition = test->operand.condition;
    return condition_holds(judging, condition, value_field(value, condition->declared), holds, err);
}

static const struct test_kind field_test = {"", TEST_TAKES_MAP, load_field, field_holds};
static const struct test_kind common_tests[] = {
    {"is", TEST_TAKES_VALUES, load_is, is_holds},
    {"not", TEST_TAKES_MAP, load_not, not_holds},
    {"from", TEST_TAKES_ANY, from_load, from_holds},
    {0},
};

static const struct test_kind *find_kind(const struct test_kind *kinds, struct str key)
{
    for (; kinds && kinds->key; kinds++)
        if (str_is(key, kinds->key))
            return kinds;
    return NULL;
}

static bool fail_unknown_key(const struct parameter *declared, const struct node *key,
                             struct error *err)
{
    struct str known[64] = {STR("is"), STR("present"), STR("not"), STR("from")};
    size_t count = 4;
    for (const struct test_kind *kind = declared->type->tests; kind && kind->key; kind++)
        known[count++] = str_from(kind->key);
    for (struct str rest = str_from(declared->type->other_keys); rest.len > 0; count++)
        str_cut(rest, ' ', &known[count], &rest);
    for (size_t i = 0; i < declared->field_names.count && count < ARRAY_LEN(known); i++)
        known[count++] = declared->field_names.items[i];

    char what[64];
    snprintf(what, sizeof what, "%s %s", declared->type->name,
             declared->fields ? "field or condition" : "condition");
    return node_fail_unknown(key, what, (struct str_list){known, count}, err);
}

/* For a list, `is: [a, b]` is one value and `is: [[a], [b]]` are two. */
static bool is_one_value(const struct parameter *declared, const struct node *node)
{
    for (; node && node->kind == NODE_LIST; node = node->first, declared = declared->items)
        if (!declared->items)
            return false;
    return true;
}

static bool load_operand(const struct condition_site *site, const struct parameter *declared,
                         const struct test_kind *kind, const struct node *node, struct test *test,
                         struct error *err)
{
    test->kind = kind;
    test->wide = (site->then == THEN_ALLOW) == site->negated;
    if (kind->takes == TEST_TAKES_SCALARS || kind->takes == TEST_TAKES_ONE_SCALAR) {
        if (!node_expect(node, NODE_SCALAR, err))
            return false;
        if (node->text.len == 0 && !node->quoted)
            return node_fail(node, err, "\"%s\" has no value", kind->key);
    }
    return kind->load(site, declared, node, &test->operand, err);
}

static size_t room_for_tests(const struct node *map)
{
    const struct node *negated = node_get(map, "not");
    return map->count + (negated && negated->kind == NODE_LIST ? negated->count : 0);
}

struct test *condition_add_test(struct condition *condition)
{
    REQUIRE(condition->test_count < room_for_tests(condition->node));
    return &condition->tests[condition->test_count++];
}

/* `not: [a, b]` holds if neither does, so each is a test of its own. */
static bool load_none_of(const struct condition_site *site, const struct test_kind *kind,
                         const struct node *list, struct condition *condition, struct error *err)
{
    NODE_EACH (item, list) {
        struct test *test = condition_add_test(condition);
        test->node = list;
        if (!load_operand(site, condition->declared, kind, item, test, err))
            return false;
    }
    return true;
}

static bool load_test(const struct condition_site *site, const struct test_kind *kind,
                      const struct node *node, struct condition *condition, struct error *err)
{
    const struct parameter *declared = condition->declared;
    struct test *test = condition_add_test(condition);
    test->node = node;
    const bool several = kind->takes == TEST_TAKES_VALUES
                             ? !is_one_value(declared, node)
                             : kind->takes == TEST_TAKES_SCALARS && node->kind == NODE_LIST;
    if (!several)
        return load_operand(site, declared, kind, node, test, err);
    if (node->count == 0)
        return node_fail(node, err, "\"%s\" never holds with an empty list; give it a value",
                         kind->key);
    NODE_EACH (item, node) {
        if (!load_operand(site, declared, kind, item, test, err))
            return false;
        if (!item->next)
            break;
        test = test->otherwise = ARENA_NEW(site->arena, struct test, 1, err);
        if (!test)
            return false;
    }
    return true;
}

static bool load_present(const struct node *map, const struct node *node,
                         struct condition *condition, struct error *err)
{
    bool present = true;
    if (!node_bool(node, &present, err))
        return false;
    condition->wants_absent = !present;
    if (!present && map->count > 1)
        return node_fail(node, err,
                         "present: false never holds together with another condition; make it a "
                         "rule of its own");
    if (!present && !parameter_may_be_absent(condition->declared))
        return node_fail(node, err,
                         "this never holds: only a parameter with optional: true and no default "
                         "can be absent");
    return true;
}

static bool load_key(const struct condition_site *site, const struct node *map,
                     const struct node *node, struct condition *condition, struct error *err)
{
    const struct parameter *declared = condition->declared;
    const struct str key = node->key->text;
    const struct test_kind *kind = parameter_field(declared, key) ? &field_test : NULL;
    if (!kind)
        kind = find_kind(declared->type->tests, key);
    if (!kind)
        kind = find_kind(common_tests, key);
    if (kind && kind->load == load_not && node->kind == NODE_LIST && node->count > 0)
        return load_none_of(site, kind, node, condition, err);
    if (kind)
        return load_test(site, kind, node, condition, err);
    if (str_is(key, "present"))
        return load_present(map, node, condition, err);
    return str_is_among(key, declared->type->other_keys) ||
           fail_unknown_key(declared, node->key, err);
}

bool condition_load(const struct condition_site *site, const struct parameter *declared,
                    const struct node *map, const struct condition **out, struct error *err)
{
    if (map->kind != NODE_MAP || map->count == 0)
        return node_fail(map, err, "expected conditions, as in {%s: %.*s}",
                         declared->type == &type_command ? "words" : "is",
                         STR_ARG(map->text.len > 0 ? map->text : STR("...")));
    struct condition *condition = arena_alloc(
        site->arena, 1, sizeof *condition + (room_for_tests(map) * sizeof(struct test)), err);
    if (!condition)
        return false;
    condition->node = map;
    condition->declared = declared;
    NODE_EACH (node, map)
        if (!load_key(site, map, node, condition, err))
            return false;
    *out = condition;
    return !declared->type->finish || declared->type->finish(site, map, condition, err);
}

/* Of a field, what its own condition said is more exact. */
static void note_miss(struct miss *miss, const struct test *test, const struct value *value)
{
    if (test->node && test->kind != &field_test)
        *miss = (struct miss){.value = value, .node = test->node};
}

bool condition_holds(const struct judging *judging, const struct condition *condition,
                     const struct value *value, bool *holds, struct error *err)
{
    if (judging->miss)
        *judging->miss = (struct miss){.value = value, .node = condition->node};
    *holds = value->present != condition->wants_absent;
    for (size_t i = 0; *holds && i < condition->test_count; i++) {
        if (judging->miss) /* a test before this one may have looked at another value */
            *judging->miss = (struct miss){.value = value, .node = condition->node};
        const struct test *test = &condition->tests[i];
        do {
            *holds = false;
            if (!test->kind->holds(judging, test, value, holds, err))
                return false;
        } while (!*holds && (test = test->otherwise));
        if (judging->miss && !*holds)
            note_miss(judging->miss, &condition->tests[i], value);
    }
    return true;
}

const struct test *condition_test(const struct condition *condition, const char *key)
{
    for (size_t i = 0; i < condition->test_count; i++)
        if (strcmp(condition->tests[i].kind->key, key) == 0)
            return &condition->tests[i];
    return NULL;
}
