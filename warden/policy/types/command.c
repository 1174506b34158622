#include "warden/policy/policy.h"
#include "warden/policy/types/type.h"
#include "warden/policy/yaml_member.h"

static bool read_command(struct value_reading *reading, const struct json *json,
                         struct value *value, struct error *err)
{
    if (json->type != JSON_STRING && json->type != JSON_ARRAY)
        return fail(err, ERR_INVALID, "must be a string or a list of words, not %s",
                    json_type_name(json->type));
    if (!command_parse(reading->arena, value->declared->programs, json, &value->command, err) &&
        !(value->declared->takes_unsplit &&
          command_take_unsplit(reading->arena, json, &value->command, err)))
        return fail(err, err->kind, "is no valid command: %s", err->text);
    value->command_json = json;
    value->text = command_text(value->command);
    return true;
}

static void put_command(struct buf *out, const char *key, const struct value *value)
{
    json_put_value(out, key, value->command_json);
}

static bool equal_commands(const struct value *a, const struct value *b)
{
    return command_equal(a->command, b->command);
}

static bool alike_commands(const struct value *named, const struct value *value, size_t part)
{
    return command_resembles(named->command, value->command, part);
}

static bool own_keys_hold(const struct judging *judging, const struct test *test,
                          const struct value *value, bool *holds, struct error *err)
{
    const struct command_condition *condition = test->operand.command;
    struct miss *miss = judging->miss;
    const char *key = NULL;
    if (!command_condition_failing(judging->arena, condition, value->command, judging->part,
                                   judging->scope, &key, err))
        return false;
    *holds = !key;
    if (key && miss) {
        miss->node = node_get(miss->node, key) ?: miss->node; /* unsplit text fails it whole */
        miss->is_far = !command_condition_names_program(condition, value->command, judging->part);
    }
    return true;
}

static const struct test_kind own_keys = {.key = COMMAND_CONDITION_KEYS, .holds = own_keys_hold};

static bool load_own_keys(const struct condition_site *site, const struct node *map,
                          struct condition *condition, struct error *err)
{
    for (const struct test *is = condition_test(condition, "is"); is; is = is->otherwise)
        if (command_is_opaque(is->operand.literal.value->command))
            return node_fail(is->operand.literal.node, err,
                             "this command is opaque, so what it does is not known; use "
                             "opaque: true, or words");
    if (!member_among(map, COMMAND_CONDITION_KEYS))
        return true;
    struct test *test = condition_add_test(condition);
    test->kind = &own_keys;
    return command_condition_load(site->arena, condition->declared->programs, map, site->then,
                                  site->negated, &test->operand.command, err);
}

bool type_command_find_gap(const struct judging *judging, const struct condition *condition,
                           enum then then, const struct value *value, struct command_gap *gap,
                           struct error *err)
{
    /* There `is` holds only for the very command, so it has named all there is to cover. */
    *gap = (struct command_gap){0};
    if (then == THEN_ALLOW && condition && condition_test(condition, "is"))
        return true;
    const struct test *test = condition ? condition_test(condition, own_keys.key) : NULL;
    return command_find_gap(judging->arena, test ? test->operand.command : NULL, then,
                            value->command, judging->part, judging->scope, gap, err);
}

const struct type type_command = {
    .name = "command",
    .options = "pattern max_length",
    .kinds = 1U << JSON_STRING | 1U << JSON_ARRAY,
    .read = read_command,
    .put = put_command,
    .equal = equal_commands,
    .alike = alike_commands,
    .finish = load_own_keys,
    .other_keys = COMMAND_CONDITION_KEYS,
};
