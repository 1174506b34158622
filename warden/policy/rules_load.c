/* Loading a rule set: its sections in their order, and what has to hold between them. */
#include "warden/policy/rules_internal.h"

#include "warden/policy/changes/changes_condition.h"
#include "warden/policy/files/file_rules.h"
#include "warden/policy/match.h"
#include "warden/policy/preview/dry_run.h"
#include "warden/policy/rule.h"
#include "warden/policy/run/mcp.h"
#include "warden/policy/run/secret_use.h"
#include "warden/policy/scope.h"
#include "warden/policy/set/include.h"
#include "warden/policy/set/writable_check.h"
#include "warden/policy/sources/sources.h"
#include "warden/policy/tool.h"
#include "warden/policy/watch_mode.h"
#include "warden/policy/yaml_member.h"

#include <stdlib.h>

#define FILE_KEYS "version include programs secrets servers marks agents defaults tools rules"
#define RULES_ARENA_BYTES (512 * MIB)

/* An allow rule has to cover all of an example; the others have their say once they match. */
static bool fires(struct arena *arena, const struct rule *rule, const struct scope *scope,
                  const struct value *parameters, const struct json *changes, struct str task,
                  bool *fired, struct error *err)
{
    struct match match;
    struct match_result result;
    if (!match_begin(arena, scope, parameters, NULL, &match, err))
        return false;
    match.changes = changes;
    match.sources = &(struct sources_search){.arena = arena, .scope = scope, .task = task};
    if (!match_rule(&match, rule, &result, err))
        return false;
    if (result.matches && rule->changes && !changes)
        return fail(err, ERR_INVALID,
                    "it needs a change set, as in {changes: {deleted: [/work/a.c]}}");
    if (result.matches && match.code->assumed)
        return fail(err, ERR_INVALID,
                    "imports and calls are found in a sandbox, and loading starts none; try it "
                    "with `warden check`");
    *fired = rule->then == THEN_ALLOW ? match_all_covered(&match) : result.matches;
    return true;
}

/* Takes `changes` and `task` out of an example, unless they are parameters of the tool. */
static bool split_example(struct arena *arena, const struct node *example, const struct tool *tool,
                          struct member_copy *parameters, const struct json **changes,
                          struct str *task, struct error *err)
{
    const struct node *given =
        parameter_field(&tool->parameters, STR("changes")) ? NULL : node_get(example, "changes");
    const struct node *stated =
        parameter_field(&tool->parameters, STR("task")) ? NULL : node_get(example, "task");
    parameters->node = *example;
    member_clear(parameters);
    NODE_EACH (node, example)
        if (node != given && node != stated && !member_append(arena, parameters, node, err))
            return false;
    return node_text(stated, task, err) && changes_from_yaml(arena, given, changes, err);
}

static bool try_example(const struct node *example, bool should_fire, struct tool *const *tools,
                        size_t count, struct error *err)
{
    struct error misfit = {0};
    bool fitted = false;
    for (size_t i = 0; i < count; i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
        const struct rule *rule = &tools[i]->rules[tools[i]->rule_count - 1];
        struct scope scope = scope_example;
        if (rule->agents.count > 0)
            scope.agent = rule->agents.items[0];
        struct value_reading reading = {.arena = &arena, .scope = &scope};
        struct value parameters = {.declared = &tools[i]->parameters};
        struct member_copy given;
        const struct json *changes = NULL;
        struct str task = {0};
        if (!split_example(&arena, example, tools[i], &given, &changes, &task, err))
            return false;
        if (!literal_read(&reading, &given.node, &parameters, i == 0 ? &misfit : err))
            continue;
        fitted = true;
        bool fired = false;
        if (!fires(&arena, rule, &scope, &parameters, changes, task, &fired, err))
            return node_fail(example, err, "this example cannot be evaluated: %s", err->text);
        if (fired != should_fire)
            return node_fail(example, err,
                             "the rule \"%.*s\" %s this example of %.*s; mend the rule or the "
                             "example",
                             STR_ARG(rule->id), fired ? "matches" : "does not match",
                             STR_ARG(tools[i]->name));
    }
    return fitted || node_fail(example, err, "this example is no valid use of %.*s: %s",
                               STR_ARG(tools[0]->name), misfit.text);
}

/* A rule's `examples`, which may be NULL. Agents, hours and containment play no part. `tools` are
 * those that the rule names, and the rule is the last of each one's rules. */
static bool try_examples(const struct node *map, struct tool *const *tools, size_t count,
                         struct error *err)
{
    if (map && !node_expect_keys(map, "match no_match", err))
        return false;
    NODE_EACH (list, map) {
        if (!node_expect(list, NODE_LIST, err))
            return false;
        NODE_EACH (example, list)
            if (!node_expect(example, NODE_MAP, err) ||
                !try_example(example, str_is(list->key->text, "match"), tools, count, err))
                return false;
    }
    return true;
}

static bool add_tool(struct rules *rules, const struct programs *programs, const struct node *map,
                     struct error *err)
{
    struct tool *tool = &rules->tools[rules->tool_names.count];
    return programs_add(&rules->sources, node_get(map, "programs"), &programs, err) &&
           tool_load(&rules->arena, programs, rules->servers, map, tool, err) &&
           stateful_config_add_tool(&rules->stateful, map, tool, err) &&
           names_add(&rules->arena, &rules->tool_names, tool->name, err) &&
           (!tool->pool.len || names_add_once(&rules->arena, &rules->pools, tool->pool, err));
}

static bool load_tools(struct rules *rules, const struct node *root, struct error *err)
{
    const struct programs *programs = NULL;
    const struct node *map = NULL;
    if (!programs_load(&rules->sources, node_get(root, "programs"), &programs, err) ||
        !mcp_servers_load(&rules->arena, node_get(root, "servers"), &rules->servers, err) ||
        !node_require(root, "tools", &map, err) || !node_expect(map, NODE_MAP, err))
        return false;
    rules->tools = ARENA_NEW(&rules->arena, struct tool, 2 * map->count, err);
    if (!rules->tools)
        return false;
    NODE_EACH (node, map) {
        const struct node *diff = NULL;
        if (!add_tool(rules, programs, node, err) ||
            !dry_run_diff_tool(&rules->arena, node, &diff, err) ||
            (diff && !add_tool(rules, programs, diff, err)))
            return false;
        if (diff && node_get(map, diff->key->text.ptr))
            return node_fail(diff->key, err, "this makes a tool %s, so rename the one of that name",
                             diff->key->text.ptr);
    }
    names_sort(rules->tools, rules->tool_names.count, sizeof *rules->tools);
    if (!tool_share_masks(&rules->arena, rules->tools, rules->tool_names.count, err) ||
        !rules_index_tools(rules, err))
        return false;
    NODE_EACH (node, map)
        if (!dry_run_load_all(&rules->arena, rules, node, rules_require_tool(rules, node->key, err),
                              err))
            return false;
    return true;
}

static bool load_agents(struct rules *rules, const struct node *root, struct error *err)
{
    const struct node *map = NULL;
    if (!node_require(root, "agents", &map, err) || !node_expect(map, NODE_MAP, err))
        return false;
    rules->agents = ARENA_NEW(&rules->arena, struct agent, map->count, err);
    if (!rules->agents)
        return false;
    NODE_EACH (node, map) {
        struct agent *agent = &rules->agents[rules->agent_names.count];
        if (!agent_load(&rules->arena, rules, node, agent, err) ||
            !names_add(&rules->arena, &rules->agent_names, agent->name, err) ||
            (agent->team.len && !names_add_once(&rules->arena, &rules->groups, agent->team, err)))
            return false;
        stateful_config_add_agent(&rules->stateful, node);
    }
    names_sort(rules->agents, map->count, sizeof *rules->agents);
    for (const struct agent *agent = rules->agents; agent < rules->agents + map->count; agent++) {
        for (size_t i = 0; i < agent->tools.count; i++) {
            struct tool *tool = rules_find_tool(rules, agent->tools.items[i]);
            if (!names_add(&rules->arena, &tool->agents, agent->name, err))
                return false;
        }
    }
    return true;
}

/* The tools that one rule names. */
struct named_tools {
    struct tool **items;
    size_t count;
};

/* By asking for it, or as the preview of a tool that it asks for. */
static bool may_use(const struct rules *rules, const struct agent *agent, const struct tool *tool)
{
    if (agent_has_tool(agent, tool))
        return true;
    for (size_t i = 0; i < agent->tools.count; i++) {
        const struct tool *own = rules_tool(rules, agent->tools.items[i]);
        for (size_t d = 0; d < own->dry_run_count; d++)
            if (own->dry_runs[d].tool == tool)
                return true;
    }
    return false;
}

static bool check_rule_agents(const struct rules *rules, const struct node *names,
                              struct named_tools tools, struct error *err)
{
    if (names && names->kind == NODE_LIST && names->count == 0)
        return node_fail(names, err, "the list is empty; name an agent, or remove it to mean all");
    ONE_OR_EACH (name, names) {
        const struct agent *agent = rules_agent(rules, name->text);
        if (!agent)
            return node_fail_unknown(name, "agent", names_list(rules->agent_names), err);
        bool has_one = false;
        for (size_t i = 0; i < tools.count; i++)
            has_one = has_one || may_use(rules, agent, tools.items[i]);
        if (!has_one)
            return node_fail(name, err,
                             "the agent \"%.*s\" has no tool of this rule, so it would never fire; "
                             "add %.*s to the agent's tools",
                             STR_ARG(agent->name), STR_ARG(tools.items[0]->name));
    }
    return true;
}

static bool find_rule_tools(struct rules *rules, const struct node *map, struct named_tools *out,
                            struct error *err)
{
    const struct node *names = NULL;
    if (!node_require(map, "tool", &names, err))
        return false;
    ONE_OR_EACH (name, names) {
        struct tool *tool = rules_require_tool(rules, name, err);
        if (!tool)
            return false;
        for (size_t i = 0; i < out->count; i++)
            if (out->items[i] == tool)
                return node_fail(name, err, "this tool is listed twice; remove one");
        // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
        struct tool **added = ARENA_PUSH(&rules->arena, out->items, out->count, err);
        if (!added)
            return false;
        *added = tool;
    }
    return out->count > 0 || node_fail(names, err, "the list is empty; name a tool");
}

static bool check_owners(const struct rules *rules, const struct node *map, const struct rule *rule,
                         const struct tool *tool, struct error *err)
{
    for (size_t i = 0; rule->excludes_owner && i < rules->agent_names.count; i++) {
        const struct agent *agent = &rules->agents[i];
        if (agent->owners.count == 0 && agent_has_tool(agent, tool) &&
            (rule->agents.count == 0 || str_list_has(rule->agents, agent->name)))
            return node_fail(
                node_get(node_get(map, "approval"), "exclude_owner"), err,
                "the agent \"%.*s\" has no owner to exclude; give it \"owner: ACCOUNT\"",
                STR_ARG(agent->name));
    }
    return true;
}

static bool load_rule(struct rules *rules, const struct node *map, struct error *err)
{
    struct rule common;
    struct named_tools tools = {0};
    if (!rule_load(&rules->arena, map, &common, err) || !find_rule_tools(rules, map, &tools, err) ||
        !check_rule_agents(rules, node_get(map, "agent"), tools, err) ||
        (common.need.group.len &&
         !names_add_once(&rules->arena, &rules->groups, common.need.group, err)))
        return false;
    for (size_t i = 0; i < tools.count; i++) {
        struct tool *tool = tools.items[i];
        struct rule *rule = ARENA_PUSH(&rules->arena, tool->rules, tool->rule_count, err);
        if (!rule || !check_owners(rules, map, &common, tool, err))
            return false;
        *rule = common;
        if (!rule_load_clauses(&rules->arena, map, tool, rule, err) ||
            !file_rules_load(rules, tool, rule, err) ||
            !stateful_config_add_rule(&rules->stateful, map, tool, rule, err))
            return tools.count > 1 &&
                   fail(err, err->kind, "%s (for the tool %.*s)", err->text, STR_ARG(tool->name));
        if (rule->covers_all && !rule->is_watched && !(rule->tool_blockers & BLOCKED_BY_CONTAINED))
            tool_take_unsplit_commands(tool);
    }
    return try_examples(node_get(map, "examples"), tools.items, tools.count, err);
}

static bool refuse_repeated_ids(struct arena *arena, const struct node *list, struct error *err)
{
    struct id {
        struct str text;
        const struct node *node;
    } *ids = ARENA_NEW(arena, struct id, list->count, err);
    if (!ids)
        return false;
    size_t count = 0;
    NODE_EACH (map, list)
        ids[count++] = (struct id){node_get(map, "id")->text, node_get(map, "id")};
    names_sort(ids, count, sizeof *ids);
    for (size_t i = 1; i < count; i++) {
        const struct node *a = ids[i - 1].node, *b = ids[i].node;
        if (!str_equal(a->text, b->text))
            continue;
        if (a->file != b->file)
            return node_fail(b, err, "duplicate id \"%.*s\", also at %s:%zu; rename one",
                             STR_ARG(a->text), a->file, a->line);
        return node_fail(a->line > b->line ? a : b, err,
                         "duplicate id \"%.*s\", also on line %zu; rename one", STR_ARG(a->text),
                         a->line > b->line ? b->line : a->line);
    }
    return true;
}

static bool load_rules(struct rules *rules, const struct node *list, struct error *err)
{
    if (!list)
        return true;
    if (!node_expect(list, NODE_LIST, err))
        return false;
    NODE_EACH (node, list)
        if (!load_rule(rules, node, err))
            return false;
    for (size_t i = 0; i < rules->tool_names.count; i++) {
        struct tool *tool = &rules->tools[i];
        names_sort(tool->rules, tool->rule_count, sizeof *tool->rules);
        if (!watch_set_apart(&rules->arena, tool, err) ||
            !prefix_filter_make(&rules->arena, tool->rules, tool->rule_count, &tool->prefix_filter,
                                err))
            return false;
    }
    return refuse_repeated_ids(&rules->arena, list, err);
}

static bool load_secrets(struct rules *rules, const struct node *root, struct error *err)
{
    const struct node *map = node_get(root, "secrets");
    return !map || ((rules->secrets = ARENA_NEW(&rules->arena, struct secret_list, 1, err)) &&
                    secret_list_load(&rules->arena, map, rules->secrets, err) &&
                    secret_use_check(&rules->arena, root, *rules->secrets, err));
}

/* From `tree`, or else from `path`. */
static bool load_set(const struct node *tree, const char *path,
                     const struct source_observer *observer, struct rules **out, struct error *err)
{
    *out = NULL;
    CLEANUP(rules_freep) struct rules *rules = calloc(1, sizeof *rules);
    if (!rules)
        return fail(err, ERR_RETRY, "no memory for the rules");
    rules->arena = arena_with_limit(RULES_ARENA_BYTES);
    rules->sources = (struct sources){.arena = &rules->arena, .observer = observer};

    rules->root = tree;
    if (!tree && !include_tree(&rules->sources, path, FILE_KEYS, &rules->root, err))
        return false;
    const struct node *root = rules->root;
    if (!stateful_config_open(&rules->arena, rules, root, &rules->stateful, err) ||
        !load_tools(rules, root, err) || !load_agents(rules, root, err) ||
        !load_secrets(rules, root, err) || !load_rules(rules, node_get(root, "rules"), err) ||
        !stateful_config_close(&rules->stateful, root, err) || !writable_check(rules, err))
        return false;
    rules->sources.observer = NULL;
    if (!source_digest(&rules->sources, &rules->digest, err))
        return false;
    *out = TAKE(rules);
    return true;
}

bool rules_load_observed(const char *path, const struct source_observer *observer,
                         struct rules **out, struct error *err)
{
    return load_set(NULL, path, observer, out, err);
}

bool rules_load_tree(const struct node *tree, struct rules **out, struct error *err)
{
    return load_set(tree, NULL, NULL, out, err);
}

bool rules_load(const char *path, struct rules **out, struct error *err)
{
    return rules_load_observed(path, NULL, out, err);
}
