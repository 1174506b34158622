#include "common/regex.h"
#include "common/text.h"
#include "common/yaml_node.h"
#include "warden/policy/code/code_condition.h"
#include "warden/policy/scope.h"
#include "warden/policy/sources/from.h"
#include "warden/policy/types/type.h"

bool type_load_regex(struct arena *arena, const struct node *node, struct str source,
                     enum regex_mode mode, const struct regex **out, struct error *err)
{
    if (text_has_control(source))
        return node_fail(node, err,
                         "the pattern has a control character; write it on one line in single "
                         "quotes, since double quotes turn \\b into a backspace");
    if (scope_is_named(source))
        return node_fail(node, err, "${session} and ${agent} can stand only in path conditions");
    return regex_new(arena, source, mode, out, err) || node_blame(node, err);
}

static bool read_string(struct value_reading *reading, const struct json *json, struct value *value,
                        struct error *err)
{
    (void)reading;
    value->text = json->text;
    return value_expect(json, JSON_STRING, err);
}

static bool load_matches(const struct condition_site *site, const struct parameter *declared,
                         const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    return type_load_regex(site->arena, node, node->text, REGEX_WHOLE, &out->regex.compiled, err);
}

static bool load_contains(const struct condition_site *site, const struct parameter *declared,
                          const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    return type_load_regex(site->arena, node, node->text, REGEX_ANYWHERE, &out->regex.compiled,
                           err);
}

static bool regex_holds(const struct judging *judging, const struct test *test,
                        const struct value *value, bool *holds, struct error *err)
{
    (void)judging;
    return regex_match(test->operand.regex.compiled, value->text, holds, err);
}

const struct type type_string = {
    .name = "string",
    .options = TYPE_TEXT_OPTIONS " ecma_pattern",
    .read = read_string,
    .tests =
        (const struct test_kind[]){
            {"matches", TEST_TAKES_SCALARS, load_matches, regex_holds},
            {"contains", TEST_TAKES_SCALARS, load_contains, regex_holds},
            {"links", TEST_TAKES_MAP, links_load, links_hold},
            {0},
        },
    .finish = code_condition_load,
    .other_keys = CODE_CONDITION_KEYS,
};
