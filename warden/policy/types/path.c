#include "warden/policy/syntax/path.h"

#include "common/glob.h"
#include "common/yaml_node.h"
#include "warden/policy/scope.h"
#include "warden/policy/types/type.h"

static bool read_path(struct value_reading *reading, const struct json *json, struct value *value,
                      struct error *err)
{
    struct str base = reading->is_literal ? (struct str){0} : reading->scope->caller.cwd;
    if (!value_expect(json, JSON_STRING, err))
        return false;
    if (json->text.len > 0 && !path_is_absolute(json->text) && base.len == 0 &&
        !value_fill_scope(reading, value->declared->base, &base, err))
        return fail(err, err->kind, "is relative to a folder that %s", err->text);
    return path_fold(reading->arena, base, json->text, &value->text, err);
}

static bool load_under(const struct condition_site *site, const struct parameter *declared,
                       const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    struct str example;
    if (str_has(node->text, '*'))
        return node_fail(node, err, "\"under\" takes a folder as it is; for * use \"glob\"");
    return (scope_fill_path(site->arena, &scope_example, node->text, &example, err) &&
            scope_fold(site->arena, (struct str){0}, node->text, &out->text, err)) ||
           condition_blame(node, err);
}

bool path_glob_load(struct arena *arena, const struct node *node, struct str *out,
                    struct error *err)
{
    struct str example;
    return (scope_fill(arena, &scope_example, node->text, &example, err) &&
            glob_check(example, err) && scope_fold(arena, STR("/"), node->text, out, err)) ||
           condition_blame(node, err);
}

static bool load_glob(const struct condition_site *site, const struct parameter *declared,
                      const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    return path_glob_load(site->arena, node, &out->text, err);
}

static bool place_holds(const struct judging *judging, const struct test *test,
                        const struct value *value, bool *holds, struct error *err)
{
    struct str place = test->operand.text;
    if (scope_lacks(judging->scope, place))
        return true;
    if (!scope_fill(judging->arena, judging->scope, place, &place, err))
        return false;
    *holds = test->kind->load == load_glob ? glob_matches(place, value->text)
                                           : path_is_under(value->text, place);
    return true;
}

static bool load_matches(const struct condition_site *site, const struct parameter *declared,
                         const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    struct str example;
    if (!scope_fill_regex(site->arena, &scope_example, node->text, &example, err))
        return condition_blame(node, err);
    if (!type_load_regex(site->arena, node, example, REGEX_WHOLE, &out->regex.compiled, err))
        return false;
    out->regex.source = node->text;
    if (scope_is_named(node->text))
        out->regex.compiled = NULL;
    return true;
}

static bool matches_holds(const struct judging *judging, const struct test *test,
                          const struct value *value, bool *holds, struct error *err)
{
    struct str source = test->operand.regex.source;
    if (test->operand.regex.compiled)
        return regex_match(test->operand.regex.compiled, value->text, holds, err);
    if (scope_lacks(judging->scope, source))
        return true;
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(MIB);
    const struct regex *pattern = NULL;
    return scope_fill_regex(&scratch, judging->scope, source, &source, err) &&
           regex_new(&scratch, source, REGEX_WHOLE, &pattern, err) &&
           regex_match(pattern, value->text, holds, err);
}

const struct type type_path = {
    .name = "path",
    .options = TYPE_TEXT_OPTIONS " base",
    .read = read_path,
    .tests =
        (const struct test_kind[]){
            {"under", TEST_TAKES_SCALARS, load_under, place_holds},
            {"glob", TEST_TAKES_SCALARS, load_glob, place_holds},
            {"matches", TEST_TAKES_SCALARS, load_matches, matches_holds},
            {0},
        },
};

static const struct parameter any_path = {.name = STR_INIT("path"), .type = &type_path};

bool path_condition_load(struct arena *arena, const struct node *node, const struct condition **out,
                         struct error *err)
{
    return condition_load(&(struct condition_site){.arena = arena}, &any_path, node, out, err);
}

bool path_condition_holds(struct arena *arena, const struct condition *condition, struct str path,
                          const struct scope *scope, bool *holds, struct error *err)
{
    struct value value = {.declared = &any_path, .present = true};
    if (!path_fold(arena, (struct str){0}, path, &value.text, err))
        return fail(err, err->kind, "the path %s", err->text);
    return condition_holds(&(struct judging){.arena = arena, .scope = scope}, condition, &value,
                           holds, err);
}

static enum extent place_extent(const struct test *test, struct str place,
                                const struct path_set *paths)
{
    if (test->kind->load == load_under)
        return path_is_under(paths->text, place)  ? FOR_ALL
               : glob_shares_branch(place, paths) ? FOR_SOME
                                                  : FOR_NONE;
    if (test->kind->load == load_glob && glob_matches(place, paths->text))
        return !paths->is_tree || str_ends(place, STR("/**")) ? FOR_ALL : FOR_SOME;
    return glob_may_match(place, paths) ? FOR_SOME : FOR_NONE;
}

// NOLINTBEGIN(misc-no-recursion): node_load() caps the depth

static bool test_extent(const struct judging *judging, const struct test *test,
                        const struct path_set *paths, enum extent *out, struct error *err)
{
    const struct str key = str_from(test->kind->key);
    struct str place = {0};
    *out = str_is(key, "matches") ? FOR_SOME : FOR_NONE;
    if (str_is(key, "not")) {
        if (!path_condition_extent(judging, test->operand.condition, paths, out, err))
            return false;
        *out = extent_not(*out);
    } else if (str_is(key, "is")) {
        const struct value *wanted = NULL;
        if (!literal_value(judging->arena, &test->operand.literal, judging->scope, &wanted, err))
            return false;
        place = wanted ? wanted->text : place;
    } else if (test->kind->holds == place_holds &&
               !scope_lacks(judging->scope, test->operand.text) &&
               !scope_fill(judging->arena, judging->scope, test->operand.text, &place, err)) {
        return false;
    }
    if (place.len > 0)
        *out = place_extent(test, place, paths);
    return true;
}

bool path_condition_extent(const struct judging *judging, const struct condition *condition,
                           const struct path_set *paths, enum extent *out, struct error *err)
{
    if (!paths->is_pattern && !paths->is_tree) {
        const struct value value = {condition->declared, .present = true, .text = paths->text};
        bool holds = false;
        if (!condition_holds(judging, condition, &value, &holds, err))
            return false;
        *out = holds ? FOR_ALL : FOR_NONE;
        return true;
    }
    *out = condition->wants_absent ? FOR_NONE : FOR_ALL;
    for (size_t i = 0; i < condition->test_count && *out != FOR_NONE; i++) {
        enum extent best = FOR_NONE;
        for (const struct test *test = &condition->tests[i]; test; test = test->otherwise) {
            enum extent own = FOR_SOME;
            if (!test_extent(judging, test, paths, &own, err))
                return false;
            best = own > best ? own : best;
        }
        *out = extent_both(*out, best);
    }
    return true;
}

// NOLINTEND(misc-no-recursion)
