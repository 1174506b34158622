#include "warden/policy/condition.h"

#include "warden/policy/condition_union.h"
#include "warden/policy/scope.h"
#include "warden/policy/sources/from.h"
#include "warden/policy/types/sql.h"

#include <stdio.h>
#include <string.h>

bool condition_blame(const struct node *node, struct error *err)
{
    return node_fail(node, err, "\"%.*s\" %s", STR_ARG(node->text), err->text);
}

static bool is_wide(const struct condition_site *site)
{
    return (site->then == THEN_ALLOW) == site->negated;
}

static bool load_is(const struct condition_site *site, const struct parameter *declared,
                    const struct node *node, union operand *out, struct error *err)
{
    if (declared->type != &type_path && scope_is_named(node->text))
        return node_fail(node, err, "${session} and ${agent} can stand only in paths");
    const bool fits = literal_load(site->arena, declared, node, &out->literal, err);
    if (!site->misfits)
        return fits;
    /* It may be meant for another alternative, and then tells this one from that. */
    return misfits_note(site, node, fits ? MISFIT_NONE : MISFIT_OPERAND, err) &&
           (fits || literal_load(site->arena, &parameter_any, node, &out->literal, err));
}

/* A value of another type may mean the same, unless the rule has values for that type too. */
static bool may_be_meant(const struct test *test, const struct value *wanted,
                         const struct value *value)
{
    /* A string may be a path, URL or address that is spelt too oddly for its type. */
    const struct type *type = value_inner(wanted)->declared->type;
    if (value_inner(value)->declared->type == &type_string &&
        (type == &type_path || type == &type_url || type == &type_email))
        return true;
    for (const struct test *choice = test->operand.choices;
         choice && !value_are_comparable(wanted, value); choice = choice->otherwise) {
        const struct value *other = choice->operand.literal.value;
        if (other && value_inner(other)->declared->type != &type_null &&
            value_are_comparable(other, value))
            return false;
    }
    return value_may_equal(wanted, value);
}

static bool is_holds(const struct judging *judging, const struct test *test,
                     const struct value *value, bool *holds, struct error *err)
{
    const struct type *type = value->declared->type;
    const struct value *wanted = NULL;
    if (!literal_value(judging->arena, &test->operand.literal, judging->scope, &wanted, err))
        return false;
    *holds = wanted && (value_equal(wanted, value) || (test->wide && type_url_is_unknown(value)));
    if (*holds || !wanted || !test->wide)
        return true;
    *holds = test->operand.choices ? may_be_meant(test, wanted, value)
                                   : type->alike && wanted->declared->type == type &&
                                         type->alike(wanted, value, judging->part);
    return true;
}

static bool load_is_a(const struct condition_site *site, const struct parameter *declared,
                      const struct node *node, union operand *out, struct error *err)
{
    int kind = 0; /* in the order of enum json_type */
    if (!node_choice(node, "kind", "null boolean number string list object", &kind, err))
        return false;
    out->integer = kind;
    return site->misfits || (parameter_kinds(declared) & 1U << kind) ||
           node_fail(node, err, "this never holds, since no such value fits the declaration");
}

static bool is_a_holds(const struct judging *judging, const struct test *test,
                       const struct value *value, bool *holds, struct error *err)
{
    (void)judging, (void)err;
    value = value_inner(value);
    const struct type *type = value->declared->type;
    const unsigned kinds = type == &type_scalar    ? 1U << value->scalar->type
                           : type == &type_command ? 1U << value->command_json->type
                                                   : type_kinds(type);
    *holds = kinds & 1U << test->operand.integer;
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
    const struct parameter *field = parameter_field(declared, node->key->text);
    if (field->type == &type_command || field->type == &type_sql)
        return node_fail(node->key, err,
                         "name this parameter directly under \"when\" or \"unless\"");
    return condition_load(site, field, node, &out->condition, err);
}

static bool field_holds(const struct judging *judging, const struct test *test,
                        const struct value *value, bool *holds, struct error *err)
{
    const struct condition *condition = test->operand.condition;
    return condition_holds(judging, condition, value_field(value, condition->declared), holds, err);
}

static bool load_member(const struct condition_site *site, const struct parameter *declared,
                        const struct node *node, union operand *out, struct error *err)
{
    struct condition_site inside = *site;
    inside.is_shared = true;
    const struct parameter *member = NULL;
    int64_t index = 0;
    out->key = node->key->text;
    if (declared->items) {
        if (!node_int(node->key, 0, declared->has_max_length ? declared->max_length - 1 : INT32_MAX,
                      &index, err))
            return false;
        out->index = (size_t)index;
        member = parameter_item(declared, out->index);
    } else if (!parameter_member(declared, out->key, &member, err)) {
        return node_blame(node->key, err);
    }
    if (!member)
        return node_fail(node->key, err, "the object can have no such key");
    return condition_load_as(&inside, CONDITION_MAY_BE_ABSENT, member, node, &out->condition, err);
}

static bool member_holds(const struct judging *judging, const struct test *test,
                         const struct value *value, bool *holds, struct error *err)
{
    const union operand *operand = &test->operand;
    const struct value absent = {.declared = operand->condition->declared}, *member = NULL;
    if (value->declared->items) {
        member = operand->index < value->count ? &value->items[operand->index] : NULL;
    } else {
        member = value_member(value, operand->key);
        for (size_t i = 0; i < value->count; i++) {
            if (value->items[i].present &&
                type_keys_are_twins(value_key(&value->items[i]), operand->key)) {
                *holds = test->wide;
                return true;
            }
        }
    }
    return condition_holds(judging, operand->condition, member ?: &absent, holds, err);
}

static bool load_names(const struct condition_site *site, const struct parameter *declared,
                       const struct node *node, union operand *out, struct error *err)
{
    return condition_load_as(site, CONDITION_ONLY_NAMES, declared, node, &out->condition, err);
}

static bool names_hold(const struct judging *judging, const struct test *test,
                       const struct value *value, bool *holds, struct error *err)
{
    return condition_holds(judging, test->operand.condition, value, holds, err);
}

static bool misfit_holds(const struct judging *judging, const struct test *test,
                         const struct value *value, bool *holds, struct error *err)
{
    (void)judging, (void)value, (void)err;
    *holds = test->wide;
    return true;
}

static const struct test_kind member_test = {"member", TEST_TAKES_MAP, load_member, member_holds};
static const struct test_kind names_test = {"field", TEST_TAKES_MAP, load_names, names_hold};
static const struct test_kind misfit_test = {"misfit", .holds = misfit_holds};
static const struct test_kind field_test = {"", TEST_TAKES_MAP, load_field, field_holds};
static const struct test_kind common_tests[] = {
    {"is", TEST_TAKES_VALUES, load_is, is_holds},
    {"not", TEST_TAKES_MAP, load_not, not_holds},
    {"from", TEST_TAKES_ANY, from_load, from_holds},
    {"is_a", TEST_TAKES_SCALARS, load_is_a, is_a_holds},
    {"anywhere", TEST_TAKES_MAP, condition_union_load_anywhere, condition_union_anywhere_holds},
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

    if (parameter_is_open(declared) && declared->field_names.count > 0) {
        node_fail_unknown(key, "object field or condition", (struct str_list){known, count}, err);
        return fail(err, ERR_INVALID,
                    "%s; for a key that is not declared, write field: {NAME: ...}", err->text);
    }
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
    test->wide = is_wide(site);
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
    const struct test *choices =
        kind->load == load_is && (declared->holds_union || site->misfits) ? test : NULL;
    test->operand.choices = choices;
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
        test->operand.choices = choices;
    }
    return true;
}

static bool load_present(const struct condition_site *site, unsigned manner, const struct node *map,
                         const struct node *node, struct condition *condition, struct error *err)
{
    bool present = true;
    if (!node_bool(node, &present, err))
        return false;
    condition->wants_absent = !present;
    if (!present && map->count > 1)
        return node_fail(node, err,
                         "present: false never holds together with another condition; make it a "
                         "rule of its own");
    const bool can_hold = present || (manner & CONDITION_MAY_BE_ABSENT) ||
                          parameter_may_be_absent(condition->declared) ||
                          node_fail(node, err,
                                    "this never holds: only a parameter with optional: true and no "
                                    "default can be absent");
    return site->misfits ? misfits_note(site, node, can_hold ? MISFIT_NONE : MISFIT_OPERAND, err)
                         : can_hold;
}

/* A key that is no condition names a member where that cannot be a misspelt field. */
static bool names_member(const struct parameter *declared, unsigned manner, const struct node *node)
{
    const struct str key = node->key->text;
    if (declared->items)
        return str_to_int(key, &(int64_t){0});
    return parameter_is_open(declared) && node->kind == NODE_MAP &&
           !str_is_among(key, "any every count present") &&
           (declared->field_names.count == 0 || (manner & CONDITION_IN_ANYWHERE));
}

static const struct test_kind *choose_kind(const struct parameter *declared, unsigned manner,
                                           const struct node *node)
{
    const struct str key = node->key->text;
    if (parameter_field(declared, key))
        return &field_test;
    if (manner & CONDITION_ONLY_NAMES)
        return parameter_is_open(declared) ? &member_test : NULL;
    if (declared->type == &type_object && str_is(key, "field"))
        return &names_test;
    return find_kind(declared->type->tests, key)
               ?: find_kind(common_tests, key)
               ?: names_member(declared, manner, node) ? &member_test : NULL;
}

bool condition_key_is_common(struct str key)
{
    return find_kind(common_tests, key) || str_is(key, "present");
}

static bool keep_to_type(struct condition *condition)
{
    for (struct test *test = &condition->tests[condition->test_count - 1]; test;
         test = test->otherwise)
        test->operand.choices = NULL;
    return true;
}

static bool load_key(const struct condition_site *site, unsigned manner, const struct node *map,
                     const struct node *node, struct condition *condition, struct error *err)
{
    const struct parameter *declared = condition->declared;
    const struct str key = node->key->text;
    const struct test_kind *kind = choose_kind(declared, manner, node);
    if (kind && kind->load == load_not && node->kind == NODE_LIST && node->count > 0)
        return load_none_of(site, kind, node, condition, err);
    /* Under `anywhere` it passes over the values of other types. */
    if (kind && kind->load == load_is && (manner & CONDITION_IN_ANYWHERE))
        return load_test(site, kind, node, condition, err) && keep_to_type(condition);
    if (kind)
        return load_test(site, kind, node, condition, err);
    if (str_is(key, "present") && !(manner & CONDITION_ONLY_NAMES))
        return load_present(site, manner, map, node, condition, err);
    return str_is_among(key, declared->type->other_keys) ||
           fail_unknown_key(declared, node->key, err);
}

/* For one of several declarations. A key that does not load for it counts against the request. */
static bool load_key_or_misfit(const struct condition_site *site, unsigned manner,
                               const struct node *map, const struct node *node,
                               struct condition *condition, struct error *err)
{
    const size_t before = condition->test_count;
    if (load_key(site, manner, map, node, condition, err))
        return misfits_note(site, node->key, MISFIT_NONE, err);
    const bool may_be_field = node->kind == NODE_MAP && condition->declared->type == &type_object;
    const enum misfit misfit = condition->test_count > before ? MISFIT_OPERAND
                               : may_be_field                 ? MISFIT_FIELD
                                                              : MISFIT_KEY;
    condition->test_count = before;
    condition->wants_absent = false;
    condition->has_misfit = true;
    *condition_add_test(condition) = (struct test){&misfit_test, node, .wide = condition->wide};
    return misfits_note(site, node->key, misfit, err);
}

bool condition_load_as(const struct condition_site *site, unsigned manner,
                       const struct parameter *declared, const struct node *map,
                       const struct condition **out, struct error *err)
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
    condition->wide = is_wide(site);
    *out = condition;
    const bool is_union = declared->alternatives.count > 0;
    NODE_EACH (node, map) {
        if (is_union && !condition_key_is_common(node->key->text))
            continue;
        if (!(site->misfits ? load_key_or_misfit : load_key)(site, manner, map, node, condition,
                                                             err))
            return false;
    }
    if (is_union)
        return condition_union_finish(site, map, condition, err);
    return !declared->type->finish || declared->type->finish(site, map, condition, err);
}

bool condition_load(const struct condition_site *site, const struct parameter *declared,
                    const struct node *map, const struct condition **out, struct error *err)
{
    return condition_load_as(site, 0, declared, map, out, err);
}

static bool is_null(const struct value *value)
{
    value = value_inner(value);
    return value->declared->type == &type_null ||
           (value->declared->type == &type_scalar && value->scalar->type == JSON_NULL);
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
    if (value->has_twin) { /* the tool may read either */
        *holds = condition->wide;
        return true;
    }
    *holds = value->present != condition->wants_absent;
    /* `present` alone. Many tools take null for "left out", and some do not. */
    if (condition->test_count == 0 && value->present && is_null(value))
        *holds = condition->wide;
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
