/* Allow rules for programs that run whatever they are told to. */
#include "warden/policy/command/command_condition.h"
#include "warden/policy/lint/lint.h"

#include <ctype.h>

static const struct {
    const char *what, *programs;
} runners[] = {
    {"a shell", "sh bash dash ash ksh zsh csh tcsh fish pwsh busybox eval source"},
    {"an interpreter", "python pypy perl ruby node nodejs deno bun php lua tclsh Rscript awk gawk "
                       "mawk nawk expect"},
    {"a wrapper", "env xargs find sudo doas su runuser pkexec nohup nice ionice timeout time watch "
                  "setsid stdbuf flock chroot nsenter unshare taskset strace parallel exec command "
                  "builtin script ssh npx uvx"},
};

/* "python3.11" is "python". */
static struct str without_version(struct str name)
{
    while (name.len > 0 &&
           (isdigit((unsigned char)name.ptr[name.len - 1]) || name.ptr[name.len - 1] == '.'))
        name.len--;
    return name;
}

/* What kind of runner a choice for the first word admits, and which. NULL if none. */
static const char *find_runner(struct str choice, struct str *name)
{
    const struct str base = word_base_name(choice);
    for (size_t i = 0; i < ARRAY_LEN(runners); i++) {
        for (struct str rest = str_from(runners[i].programs); rest.len > 0;) {
            str_cut(rest, ' ', name, &rest);
            /* "./scripts/" and a star are the author's own programs, whatever they could be named.
             */
            const bool may_be_any = base.len == choice.len || str_starts(choice, STR("/"));
            if (str_equal(without_version(base), *name) ||
                (may_be_any && word_pattern_admits((struct str_list){&base, 1}, *name)))
                return runners[i].what;
        }
    }
    return NULL;
}

/* With every argument spelled out, the agent chooses nothing. */
static bool leaves_a_choice(const struct word_pattern *pattern)
{
    for (size_t i = 0; i < pattern->count; i++)
        for (size_t c = 0; c < pattern->words[i].count; c++)
            if (!word_pattern_is_literal(pattern->words[i].items[c]))
                return true;
    return pattern->open_ended;
}

static bool check_pattern(struct lint *lint, const struct rule *rule, const struct node *place,
                          const struct word_pattern *pattern, struct error *err)
{
    if (pattern->count == 0)
        return lint_warn(lint, place, "shell", err,
                         "the rule \"%.*s\" allows any program, shells too; name them in \"words\"",
                         STR_ARG(rule->id));
    for (size_t i = 0; leaves_a_choice(pattern) && i < pattern->words[0].count; i++) {
        struct str name;
        const char *what = find_runner(pattern->words[0].items[i], &name);
        if (what && !lint_warn(lint, place, "shell", err,
                               "the rule \"%.*s\" allows %.*s, %s that can run what other rules "
                               "deny; spell out its arguments, or ask",
                               STR_ARG(rule->id), STR_ARG(name), what))
            return false;
    }
    return true;
}

static bool check_parameter(struct lint *lint, const struct rule *rule,
                            const struct parameter *parameter, struct error *err)
{
    static const struct word_pattern anything = {.open_ended = true};
    const struct condition *condition = NULL;
    for (size_t i = 0; i < rule->when.count; i++)
        if (rule->when.conditions[i]->declared == parameter)
            condition = rule->when.conditions[i];
    if (condition && (condition->wants_absent || condition_test(condition, "is")))
        return true;
    const struct test *test = condition ? condition_test(condition, COMMAND_CONDITION_KEYS) : NULL;
    const struct command_condition *command = test ? test->operand.command : NULL;
    if (command && command->opaque &&
        !lint_warn(lint, node_get(condition->node, "opaque"), "shell", err,
                   "the rule \"%.*s\" allows opaque commands, which a shell runs unjudged; ask",
                   STR_ARG(rule->id)))
        return false;
    if (!command || command->pattern_count == 0)
        return parameter->pattern || check_pattern(lint, rule, rule->node, &anything, err);

    const struct node *words = node_get(condition->node, "words");
    const struct node *place = words->kind == NODE_LIST ? words->first : words;
    for (size_t i = 0; place && i < command->pattern_count; i++, place = place->next)
        if (!check_pattern(lint, rule, place, &command->patterns[i], err))
            return false;
    return true;
}

/* A rule that allows whatever is contained means shells too. */
static bool is_unconfined_allow(const struct rule *rule)
{
    return rule->then == THEN_ALLOW && !rule->covers_all && !rule->files &&
           !(rule->tool_blockers & ~(unsigned)BLOCKED_BY_CALLER_RUNS);
}

bool lint_shells(struct lint *lint, const struct tool *tool, const struct node *declaration,
                 struct error *err)
{
    (void)declaration;
    tool = tool->watching ? tool->watching : tool;
    for (size_t r = 0; r < tool->rule_count; r++) {
        for (size_t p = 0; p < tool->parameters.field_names.count; p++) {
            const struct parameter *parameter = &tool->parameters.fields[p];
            if (is_unconfined_allow(&tool->rules[r]) && parameter->type == &type_command &&
                !check_parameter(lint, &tool->rules[r], parameter, err))
                return false;
        }
    }
    return true;
}
