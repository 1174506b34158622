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
