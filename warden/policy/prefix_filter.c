#include "warden/policy/prefix_filter.h"

#include "common/text.h"
#include "warden/policy/rule.h"

#include <string.h>
#include <sys/param.h>

/* The first of the rule's conditions that could be an error, if that is on a string. */
static const struct condition *leading_condition(const struct rule *rule)
{
    for (size_t i = 0; i < rule->when.count; i++) {
        const struct type *type = rule->when.conditions[i]->declared->type;
        if (type != &type_integer && type != &type_number && type != &type_boolean)
            return type == &type_string ? rule->when.conditions[i] : NULL;
    }
    return NULL;
}

static struct str start_of_choice(const struct test *choice)
{
    if (strcmp(choice->kind->key, "is") == 0)
        return choice->operand.literal.value->text;
    if (strcmp(choice->kind->key, "matches") == 0)
        return regex_start(choice->operand.regex.compiled);
    return STR("");
}

/* What all the choices of its first test start with. */
static struct str start_of(const struct condition *condition)
{
    if (!condition || condition->test_count == 0)
        return STR("");
    struct str shared = start_of_choice(condition->tests);
    for (const struct test *choice = condition->tests->otherwise; choice;
         choice = choice->otherwise)
        while (!str_starts(start_of_choice(choice), shared))
            shared.len--;
    return shared;
}

/* By majority vote among the rules that have a start. Any choice would be sound. */
static const struct parameter *choose_parameter(const struct rule *rules, size_t count)
{
    const struct parameter *chosen = NULL;
    for (size_t i = 0, lead = 0; i < count; i++) {
        const struct condition *condition = leading_condition(&rules[i]);
        if (start_of(condition).len == 0)
            continue;
        if (lead == 0)
            chosen = condition->declared;
        lead = chosen == condition->declared ? lead + 1 : lead - 1;
    }
    return chosen;
}

bool prefix_filter_make(struct arena *arena, const struct rule *rules, size_t count,
                        struct prefix_filter *out, struct error *err)
{
    *out = (struct prefix_filter){.parameter = choose_parameter(rules, count)};
    if (!out->parameter)
        return true;
    out->starts = ARENA_NEW(arena, struct prefix_filter_start, count, err);
    for (size_t i = 0; out->starts && i < count; i++) {
        const struct condition *condition = leading_condition(&rules[i]);
        const struct str start = start_of(condition);
        if (start.len == 0 || condition->declared != out->parameter)
            continue;
        out->starts[i].len = (unsigned char)MIN(start.len, sizeof out->starts[i].text);
        memcpy(out->starts[i].text, start.ptr, out->starts[i].len);
    }
    return out->starts != NULL;
}

const struct str *prefix_filter_subject(const struct prefix_filter *filter,
                                        const struct value *parameters)
{
    if (!filter->parameter)
        return NULL;
    const struct value *value = value_field(parameters, filter->parameter);
    /* An absent one is empty. */
    return text_is_utf8(value->text) && !value->has_twin ? &value->text : NULL;
}
