/* Rules that others hide, and tools that nothing can allow. */
#include "common/host.h"
#include "warden/policy/code/code_condition.h"
#include "warden/policy/command/command_condition.h"
#include "warden/policy/lint/lint.h"
#include "warden/policy/preview/dry_run.h"
#include "warden/policy/rule.h"
#include "warden/policy/scope.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/types/sql.h"

// NOLINTBEGIN(misc-no-recursion): node_load() caps the depth of what is compared

static bool same_node(const struct node *a, const struct node *b)
{
    if (!a || !b || a->kind != b->kind || a->count != b->count || !str_equal(a->text, b->text) ||
        (a->text.len == 0 && a->quoted != b->quoted))
        return false;
    for (a = a->first, b = b->first; a; a = a->next, b = b->next)
        if (!same_node(a, b) || (a->key && !same_node(a->key, b->key)))
            return false;
    return true;
}

static bool names_scope(const struct node *node)
{
    NODE_EACH (child, node)
        if (names_scope(child))
            return true;
    return scope_is_named(node->text);
}

/* A "*" does not stand for the "--" that ends flags, and a program's folder may be ignored. */
static bool word_implies(struct str_list narrow, struct str_list wide, bool is_program)
{
    for (size_t i = 0; i < narrow.count; i++) {
        const struct str choice = narrow.items[i];
        const bool is_special = str_is(choice, "--") || (is_program && str_has(choice, '/'));
        if (!str_list_has(wide, choice) && (is_special || !word_pattern_admits(wide, choice)))
            return false;
    }
    return true;
}

static bool pattern_implies(const struct word_pattern *narrow, const struct word_pattern *wide)
{
    if (wide->open_ended ? narrow->count < wide->count
                         : narrow->open_ended || narrow->count != wide->count)
        return false;
    for (size_t i = 0; i < wide->count; i++)
        if (!word_implies(narrow->words[i], wide->words[i], i == 0))
            return false;
    return true;
}

static bool words_imply(const struct command_condition *narrow,
                        const struct command_condition *wide)
{
    for (size_t n = 0; wide->pattern_count > 0 && n < narrow->pattern_count; n++) {
        size_t w = 0;
        while (w < wide->pattern_count &&
               !pattern_implies(&narrow->patterns[n], &wide->patterns[w]))
            w++;
        if (w == wide->pattern_count)
            return false;
    }
    return wide->pattern_count == 0 || narrow->pattern_count > 0;
}

static bool is_subset(struct str_list part, struct str_list whole)
{
    for (size_t i = 0; i < part.count; i++)
        if (!str_list_has(whole, part.items[i]))
            return false;
    return part.count > 0;
}

/* The conditions of `when` that the two tests belong to. In an allow rule `env` and `redirects`
 * hold for a command without any, and in the others they do not, so those prove nothing. */
struct pair {
    const struct condition *narrow, *wide;
};

static bool is_kept(struct pair pair, const char *key)
{
    const struct node *wanted = node_get(pair.wide->node, key);
    return !wanted || same_node(node_get(pair.narrow->node, key), wanted);
}

static bool command_implies(struct pair pair, const struct command_condition *narrow,
                            const struct command_condition *wide)
{
    return wide->env.count == 0 && !wide->redirects && is_kept(pair, "flags") &&
           is_kept(pair, "has_word") && is_kept(pair, "opaque") && is_kept(pair, "contains") &&
           (wide->has_flag.count == 0 || is_subset(narrow->has_flag, wide->has_flag)) &&
           words_imply(narrow, wide);
}

static bool is_keyed(const struct test *test, const char *keys)
{
    return str_is_among(str_from(test->kind->key), keys);
}

/* The narrow test admits one value, so the evaluator can be asked. */
static bool value_passes(const struct test *narrow, const struct test *wide)
{
    const struct value *value = narrow->operand.literal.value;
    const struct type *type = value ? value->declared->type : NULL;
    if (!value || type == &type_command || type == &type_sql ||
        (narrow->wide && (type->alike || narrow->operand.choices)))
        return false;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
    struct code_judging code = {0};
    const struct judging judging = {&arena, &scope_example, .code = &code};
    struct error ignored;
    bool holds = false;
    return wide->kind->holds(&judging, wide, value, &holds, &ignored) && holds && !code.assumed;
}

static bool bound_implies(const struct test *narrow, const struct test *wide, int direction)
{
    const int order = decimal_compare(&narrow->operand.number, &wide->operand.number);
    return order == 0 ? is_keyed(wide, "min max") || is_keyed(narrow, "above below")
                      : (order > 0) == (direction > 0);
}

static bool folder_implies(const union operand *narrow, const union operand *wide)
{
    return narrow->folder.source.len == 0 && wide->folder.source.len == 0 &&
           path_is_under(narrow->folder.path.exact, wide->folder.path.exact) &&
           path_is_under(narrow->folder.path.loose, wide->folder.path.loose);
}

static bool condition_implies(const struct condition *narrow, const struct condition *wide);

/* One value of each test's list. */
static bool choice_implies(const struct test *narrow, const struct test *wide)
{
    const union operand *n = &narrow->operand, *w = &wide->operand;
    if (is_keyed(narrow, "min above") && is_keyed(wide, "min above"))
        return bound_implies(narrow, wide, 1);
    if (is_keyed(narrow, "max below") && is_keyed(wide, "max below"))
        return bound_implies(narrow, wide, -1);
    if (is_keyed(narrow, "under glob") && is_keyed(wide, "under"))
        return path_is_under(n->text, w->text);
    if (is_keyed(narrow, "every") && is_keyed(wide, "any"))
        return condition_implies(n->condition, w->condition);
    if (narrow->kind != wide->kind)
        return false;
    if (is_keyed(wide, "glob scheme"))
        return str_equal(n->text, w->text);
    if (is_keyed(wide, "host domain"))
        return str_equal(n->text, w->text) || host_matches(w->text, n->text);
    if (is_keyed(wide, "port"))
        return n->integer == w->integer;
    if (is_keyed(wide, "path_under"))
        return folder_implies(n, w);
    const bool is_field = wide->kind->key[0] == '\0';
    return (is_field || is_keyed(wide, "any every count")) &&
           condition_implies(n->condition, w->condition);
}

static bool test_implies(struct pair pair, const struct test *narrow, const struct test *wide)
{
    if (!narrow->node || !wide->node)
        return narrow->kind == wide->kind && pair.wide->declared->type == &type_command &&
               command_implies(pair, narrow->operand.command, wide->operand.command);
    if (same_node(narrow->node->key, wide->node->key) && same_node(narrow->node, wide->node))
        return pair.wide->declared->type != &type_command || is_keyed(wide, "is");
    const bool is_value = is_keyed(narrow, "is"), can_ask = !names_scope(wide->node);
    for (const struct test *n = narrow; n; n = n->otherwise) {
        const struct test *w = wide;
        while (w && !(is_value ? can_ask && value_passes(n, w) : choice_implies(n, w)))
            w = w->otherwise;
        if (!w)
            return false;
    }
    return true;
}

static bool condition_implies(const struct condition *narrow, const struct condition *wide)
{
    if (narrow->declared != wide->declared || narrow->wants_absent != wide->wants_absent)
        return false;
    /* For null, `present` alone holds only where that makes its rule stricter. */
    if (wide->test_count == 0 && !wide->wide && (narrow->test_count > 0 || narrow->wide) &&
        (parameter_kinds(wide->declared) & 1U << JSON_NULL))
        return false;
    for (size_t w = 0; w < wide->test_count; w++) {
        size_t n = 0;
        while (n < narrow->test_count &&
               !test_implies((struct pair){narrow, wide}, &narrow->tests[n], &wide->tests[w]))
            n++;
        if (n == narrow->test_count)
            return false;
    }
    return true;
}

// NOLINTEND(misc-no-recursion)

/* Any key that is not known to be harmless here may keep the rule from matching. */
static bool has_only(const struct rule *rule, const char *more)
{
    NODE_EACH (node, rule->node)
        if (!str_is_among(node->key->text,
                          "id tool then mode agent reason alert approval examples marks") &&
            !str_is_among(node->key->text, more))
            return false;
    return true;
}

static bool keeps_hours(const struct rule *narrow, const struct rule *wide, const char *key)
{
    const struct node *hours = node_get(wide->node, key);
    return !hours || same_node(node_get(narrow->node, key), hours);
}

/* Whether `wide` matches wherever `narrow` does: true is a proof, and false means only that none
 * was found. Both are rules of one tool, and `wide` is as strict as `narrow` or stricter. */
static bool implies_rule(const struct rule *narrow, const struct rule *wide)
{
    if (!has_only(wide, "when hours outside_hours") || !keeps_hours(narrow, wide, "hours") ||
        !keeps_hours(narrow, wide, "outside_hours") ||
        (wide->agents.count > 0 && !is_subset(narrow->agents, wide->agents)))
        return false;
    for (size_t w = 0; w < wide->when.count; w++) {
        size_t n = 0;
        while (n < narrow->when.count &&
               !condition_implies(narrow->when.conditions[n], wide->when.conditions[w]))
            n++;
        if (n == narrow->when.count)
            return false;
    }
    return true;
}

/* Whether the rule matches every request of the agent. */
static bool implies_always(const struct rule *rule, struct str agent)
{
    return has_only(rule, "when") && rule->when.count == 0 &&
           (rule->agents.count == 0 || str_list_has(rule->agents, agent));
}

/* The stricter rule that matches wherever this one does; a deny if there is one. */
static const struct rule *find_hider(const struct tool *tool, const struct rule *rule)
{
    const struct rule *found = NULL;
    for (size_t i = 0; i < tool->rule_count; i++) {
        const struct rule *other = &tool->rules[i];
        if (other->then < (found ? found : rule)->then && implies_rule(rule, other))
            found = other;
    }
    return found;
}

static bool has_parts(const struct tool *tool)
{
    for (size_t i = 0; i < tool->parameters.field_names.count; i++)
        if (tool->parameters.fields[i].type == &type_command ||
            tool->parameters.fields[i].type == &type_sql)
            return true;
    return false;
}

/* Where commands, SQL or ports are concerned, an allow rule may match and still not cover. Of two
 * that say the same, the first stays. */
static const struct rule *find_wider_allow(const struct tool *tool, const struct rule *rule)
{
    for (size_t i = 0; rule->then == THEN_ALLOW && i < tool->rule_count; i++) {
        const struct rule *other = &tool->rules[i];
        if (other != rule && other->then == THEN_ALLOW && other->ports.count == 0 &&
            implies_rule(rule, other) && (other < rule || !implies_rule(other, rule)))
            return has_parts(tool) ? NULL : other;
    }
    return NULL;
}

static bool check_rule(struct lint *lint, const struct tool *tool, const struct rule *rule,
                       struct error *err)
{
    if (rule->covers_all && (rule->tool_blockers & BLOCKED_BY_CONTAINED))
        return lint_warn(lint, rule->node, "not-contained", err,
                         "the rule \"%.*s\" never allows %.*s, which is not contained: it has a "
                         "network, a secret or a mount with write: true, or is no sandboxed job",
                         STR_ARG(rule->id), STR_ARG(tool->name));
    if (rule->tool_blockers)
        return true;
    if (rule->alert || node_get(rule->node, "marks"))
        return true; /* it has its effect whoever decides */
    const struct rule *hider = find_hider(tool, rule);
    if (hider)
        return lint_warn(lint, rule->node, "hidden", err,
                         "the rule \"%.*s\" never %s %.*s: wherever it matches, \"%.*s\" (%s:%zu) "
                         "%s; narrow that one, perhaps with \"unless\"",
                         STR_ARG(rule->id), rule->then == THEN_ALLOW ? "allows" : "asks for",
                         STR_ARG(tool->name), STR_ARG(hider->id), hider->node->file,
                         hider->node->line, hider->then == THEN_DENY ? "denies" : "asks");
    const struct rule *wider = find_wider_allow(tool, rule);
    return !wider || lint_warn(lint, rule->node, "hidden", err,
                               "the rule \"%.*s\" limits nothing: \"%.*s\" (%s:%zu) allows %.*s "
                               "wherever it does; narrow that one, or remove this",
                               STR_ARG(rule->id), STR_ARG(wider->id), wider->node->file,
                               wider->node->line, STR_ARG(tool->name));
}

/* A tool that is denied outright, with no rule to the contrary, is meant to be. */
static bool is_shut_by_mistake(const struct tool *tool, struct str agent)
{
    bool is_denied = false, is_named = false, is_open = false;
    for (size_t i = 0; i < tool->rule_count; i++) {
        const struct rule *rule = &tool->rules[i];
        if (rule->then == THEN_DENY) {
            is_denied = is_denied || implies_always(rule, agent);
        } else if (!(rule->tool_blockers & ~(unsigned)BLOCKED_BY_CALLER_RUNS) &&
                   !(rule_blockers(rule, agent, 0, 0) & BLOCKED_BY_AGENT)) {
            const struct rule *hider = find_hider(tool, rule);
            is_named = true;
            is_open = is_open || !hider || hider->then != THEN_DENY;
        }
    }
    return is_denied ? is_named : !is_open;
}

static bool is_a_preview(const struct rules *rules, const struct tool *tool)
{
    for (size_t i = 0; i < rules_tool_count(rules); i++)
        for (size_t d = 0; d < rules_tool_at(rules, i)->dry_run_count; d++)
            if (rules_tool_at(rules, i)->dry_runs[d].tool == tool)
                return true;
    return false;
}

bool lint_reach(struct lint *lint, const struct tool *tool, const struct node *declaration,
                struct error *err)
{
    for (size_t i = 0; i < tool->rule_count; i++)
        if (!check_rule(lint, tool, &tool->rules[i], err))
            return false;

    bool is_had = false;
    for (size_t i = 0; i < rules_agent_count(lint->rules); i++) {
        const struct agent *agent = rules_agent_at(lint->rules, i);
        if (!agent_has_tool(agent, tool))
            continue;
        is_had = true;
        const struct node *agents = node_get(rules_tree(lint->rules), "agents");
        if (is_shut_by_mistake(tool, agent->name) &&
            !lint_warn(lint, node_get(node_get(agents, agent->name.ptr), "tools")->key,
                       "never-allowed", err,
                       "no rule can allow %.*s for the agent \"%.*s\", or ask for it; add one, or "
                       "take the tool off this list",
                       STR_ARG(tool->name), STR_ARG(agent->name)))
            return false;
    }
    return is_had || is_a_preview(lint->rules, tool) ||
           lint_warn(lint, declaration->key, "never-allowed", err,
                     "no agent has the tool %.*s; add it to an agent's \"tools\"",
                     STR_ARG(tool->name));
}
