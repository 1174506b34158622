/* Rules that others hide, and tools that nothing can allow. */
#include "warden/policy/lint/implies.h"
#include "warden/policy/lint/lint.h"
#include "warden/policy/preview/dry_run.h"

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

static bool has_command(const struct tool *tool)
{
    for (size_t i = 0; i < tool->parameters.field_names.count; i++)
        if (tool->parameters.fields[i].type == &type_command)
            return true;
    return false;
}

/* Where commands or ports are concerned, an allow rule may match and still not cover. Of two that
 * say the same, the first stays. */
static const struct rule *find_wider_allow(const struct tool *tool, const struct rule *rule)
{
    for (size_t i = 0; rule->then == THEN_ALLOW && i < tool->rule_count; i++) {
        const struct rule *other = &tool->rules[i];
        if (other != rule && other->then == THEN_ALLOW && other->ports.count == 0 &&
            implies_rule(rule, other) && (other < rule || !implies_rule(other, rule)))
            return has_command(tool) ? NULL : other;
    }
    return NULL;
}

static bool check_rule(struct lint *lint, const struct tool *tool, const struct rule *rule,
                       struct error *err)
{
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
        } else if (!(rule_bars(rule, agent, 0) & RULE_BAR_AGENT)) {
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
