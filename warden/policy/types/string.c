#include "warden/policy/code/code_condition.h"
#include "warden/policy/rule_regex.h"
#include "warden/policy/types/type.h"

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
    return rule_regex_load(site->arena, node, node->text, REGEX_WHOLE, &out->regex.compiled, err);
}

static bool load_contains(const struct condition_site *site, const struct parameter *declared,
                          const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    return rule_regex_load(site->arena, node, node->text, REGEX_ANYWHERE, &out->regex.compiled,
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
    .options = TYPE_TEXT_OPTIONS,
    .read = read_string,
    .tests =
        (const struct test_kind[]){
            {"matches", TEST_TAKES_SCALARS, load_matches, regex_holds},
            {"contains", TEST_TAKES_SCALARS, load_contains, regex_holds},
            {0},
        },
    .finish = code_condition_load,
    .other_keys = CODE_CONDITION_KEYS,
};
