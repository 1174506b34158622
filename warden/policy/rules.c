#include "warden/policy/rules.h"
#include "warden/policy/run/confinement.h"

#include "common/sign.h"
#include "warden/policy/example.h"
#include "warden/policy/memory/book.h"
#include "warden/policy/memory/guard.h"
#include "warden/policy/preview/dry_run.h"
#include "warden/policy/run/mcp.h"
#include "warden/policy/run/secret_use.h"
#include "warden/policy/set/exposure.h"
#include "warden/policy/set/gather.h"
#include "warden/policy/watch.h"

#include <stdlib.h>

#define FILE_KEYS "version include programs secrets servers marks agents tools rules"
#define RULES_ARENA_BYTES (512 * MIB)

enum { AGENT_NAME_MAX_BYTES = 64, ACCOUNT_NAME_MAX_BYTES = 128 };

struct names {
    struct str *items;
    size_t count;
};

/* Agents, tools and each agent's tools are sorted by name. */
struct rules {
    struct arena arena;
    struct sources sources;
    struct digest digest;
    const struct node *root;
    struct agent *agents;
    struct tool *tools;
    struct names agent_names, tool_names, pools, groups;
    struct secret_list *secrets;
    struct memory_book book;
    const struct mcp_servers *servers;
};

/* These all start with their name, so one comparison sorts and finds them all. */
_Static_assert(offsetof(struct agent, name) == 0 && offsetof(struct tool, name) == 0 &&
                   offsetof(struct rule, id) == 0,
               "the name comes first");

static int by_name(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

static void sort_by_name(void *items, size_t count, size_t size)
{
    if (count > 0)
        qsort(items, count, size, by_name);
}

static void *find_by_name(struct str name, const void *items, size_t count, size_t size)
{
    return count > 0 ? bsearch(&name, items, count, size, by_name) : NULL;
}

static struct str_list list_of(struct names names)
{
    return (struct str_list){names.items, names.count};
}

static bool add_name(struct rules *rules, struct names *names, struct str name, struct error *err)
{
    struct str *added = ARENA_PUSH(&rules->arena, names->items, names->count, err);
    if (added)
        *added = name;
    return added != NULL;
}

/* Leaves out an empty name, and one that is there. */
static bool note_name(struct rules *rules, struct names *names, struct str name, struct error *err)
{
    return name.len == 0 || str_list_has(list_of(*names), name) ||
           add_name(rules, names, name, err);
}

/* For keys that take one scalar or a list of them. */
#define ONE_OR_EACH(item, given)                                                          \
    for (const struct node *item = (given) && (given)->kind == NODE_LIST ? (given)->first \
                                                                         : (given);       \
         (item); (item) = (item) == (given) ? NULL : (item)->next)

static struct tool *find_tool(const struct rules *rules, struct str name)
{
    return find_by_name(name, rules->tools, rules->tool_names.count, sizeof *rules->tools);
}

struct tool *rules_require_tool(const struct rules *rules, const struct node *name,
                                struct error *err)
{
    if (!node_expect(name, NODE_SCALAR, err))
        return NULL;
    struct tool *tool = find_tool(rules, name->text);
    if (!tool)
        node_fail_unknown(name, "tool", list_of(rules->tool_names), err);
    return tool;
}

static bool add_tool(struct rules *rules, const struct programs *programs, const struct node *map,
                     struct error *err)
{
    struct tool *tool = &rules->tools[rules->tool_names.count];
    return tool_load(&rules->arena, programs, rules->servers, map, tool, err) &&
           book_add_tool(&rules->book, map, tool, err) &&
           add_name(rules, &rules->tool_names, tool->name, err) &&
           note_name(rules, &rules->pools, tool->pool, err);
}

static bool load_tools(struct rules *rules, const struct node *root, struct error *err)
{
    const struct programs *programs = NULL;
    const struct node *map = NULL;
    if (!programs_load_from(&rules->sources, node_get(root, "programs"), &programs, err) ||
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
    sort_by_name(rules->tools, rules->tool_names.count, sizeof *rules->tools);
    NODE_EACH (node, map)
        if (!dry_run_load_all(&rules->arena, rules, node, find_tool(rules, node->key->text), err))
            return false;
    return true;
}

static bool load_identity(struct arena *arena, const struct node *map, struct agent *agent,
                          struct error *err)
{
    const struct node *auth = node_get(map, "auth"), *keys = node_get(map, "key");
    if ((auth != NULL) == (keys != NULL) || (auth && !str_is(auth->text, "topic")))
        return node_fail(auth ? auth : map->key, err,
                         "an agent needs exactly one of \"auth: topic\" and \"key: ed25519:...\", "
                         "which `warden keygen` prints");
    agent->auth = auth ? AGENT_BY_TOPIC : AGENT_BY_KEY;
    if (!node_texts(arena, keys, &agent->keys, err))
        return false;
    if (keys && agent->keys.count == 0)
        return node_fail(keys, err, "the list is empty; give the key that `warden keygen` prints");
    ONE_OR_EACH (key, keys)
        if (!sign_check_public(key->text, err))
            return node_blame(key, err);
    return true;
}

static bool load_owners(struct arena *arena, const struct node *names, struct agent *agent,
                        struct error *err)
{
    if (!node_texts(arena, names, &agent->owners, err))
        return false;
    ONE_OR_EACH (name, names)
        if (!str_is_name(name->text, "_.@+-", ACCOUNT_NAME_MAX_BYTES))
            return node_fail(name, err,
                             "expected an account's name, as `warden user list` shows it");
    return true;
}

static bool load_agent(struct rules *rules, const struct node *map, struct agent *agent,
                       struct error *err)
{
    agent->name = map->key->text;
    if (!str_is_name(agent->name, "_-", AGENT_NAME_MAX_BYTES))
        return node_fail(map->key, err, "an agent's name is 1 to %d of A-Za-z0-9_-",
                         AGENT_NAME_MAX_BYTES);
    const struct node *list = NULL;
    if (!node_expect_keys(map, "auth key tools owner " GUARD_KEYS, err) ||
        !book_add_agent(&rules->book, map, agent, err) ||
        !load_identity(&rules->arena, map, agent, err) ||
        !load_owners(&rules->arena, node_get(map, "owner"), agent, err) ||
        !node_require(map, "tools", &list, err))
        return false;
    struct names tools = {0};
    ONE_OR_EACH (name, list)
        if (!rules_require_tool(rules, name, err) || !note_name(rules, &tools, name->text, err))
            return false;
    sort_by_name(tools.items, tools.count, sizeof *tools.items);
    agent->tools = list_of(tools);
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
    NODE_EACH (node, map)
        if (!load_agent(rules, node, &rules->agents[rules->agent_names.count], err) ||
            !add_name(rules, &rules->agent_names, node->key->text, err))
            return false;
    sort_by_name(rules->agents, map->count, sizeof *rules->agents);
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
    for (size_t i = 0; i < agent->tools.count; i++) {
        const struct tool *own = find_tool(rules, agent->tools.items[i]);
        for (size_t d = 0; d < own->dry_run_count; d++)
            if (own->dry_runs[d].tool == tool)
                return true;
    }
    return rules_agent_has_tool(agent, tool->name);
}

static bool check_rule_agents(const struct rules *rules, const struct node *names,
                              struct named_tools tools, struct error *err)
{
    if (names && names->kind == NODE_LIST && names->count == 0)
        return node_fail(names, err, "the list is empty; name an agent, or remove it to mean all");
    ONE_OR_EACH (name, names) {
        const struct agent *agent = rules_agent(rules, name->text);
        if (!agent)
            return node_fail_unknown(name, "agent", list_of(rules->agent_names), err);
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
        if (agent->owners.count == 0 && rules_agent_has_tool(agent, tool->name) &&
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
        !note_name(rules, &rules->groups, common.need.group, err))
        return false;
    for (size_t i = 0; i < tools.count; i++) {
        struct tool *tool = tools.items[i];
        struct rule *rule = ARENA_PUSH(&rules->arena, tool->rules, tool->rule_count, err);
        if (!rule || !check_owners(rules, map, &common, tool, err))
            return false;
        *rule = common;
        if (!rule_load_clauses(&rules->arena, map, &tool->parameters, tool->run, rule, err) ||
            !book_add_rule(&rules->book, map, tool, rule, err))
            return tools.count > 1 &&
                   fail(err, err->kind, "%s (for the tool %.*s)", err->text, STR_ARG(tool->name));
    }
    return example_try_all(node_get(map, "examples"), tools.items, tools.count, err);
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
    sort_by_name(ids, count, sizeof *ids);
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
        sort_by_name(rules->tools[i].rules, rules->tools[i].rule_count, sizeof(struct rule));
        if (!watch_set_apart(&rules->arena, &rules->tools[i], err))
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
    if (!tree && !gather(&rules->sources, path, FILE_KEYS, &rules->root, err))
        return false;
    const struct node *root = rules->root;
    if (!book_open(&rules->arena, rules, root, &rules->book, err) ||
        !load_tools(rules, root, err) || !load_agents(rules, root, err) ||
        !load_secrets(rules, root, err) || !load_rules(rules, node_get(root, "rules"), err) ||
        !book_close(&rules->book, root, err) || !exposure_check(rules, err))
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

void rules_free(struct rules *rules)
{
    if (rules)
        arena_release(&rules->arena);
    free(rules);
}

size_t rules_agent_count(const struct rules *rules)
{
    return rules->agent_names.count;
}

const struct agent *rules_agent_at(const struct rules *rules, size_t index)
{
    REQUIRE(index < rules->agent_names.count);
    return &rules->agents[index];
}

const struct agent *rules_agent(const struct rules *rules, struct str name)
{
    return find_by_name(name, rules->agents, rules->agent_names.count, sizeof *rules->agents);
}

const struct tool *rules_tool(const struct rules *rules, struct str name)
{
    return find_tool(rules, name);
}

bool rules_agent_has_tool(const struct agent *agent, struct str name)
{
    return find_by_name(name, agent->tools.items, agent->tools.count, sizeof name) != NULL;
}

struct str_list rules_agent_names(const struct rules *rules)
{
    return list_of(rules->agent_names);
}

bool rules_next_need(const struct rules *rules, size_t *next, struct tool_need *out)
{
    while (*next < rules->tool_names.count) {
        const struct tool *tool = &rules->tools[(*next)++];
        if (tool->run) {
            *out = (struct tool_need){tool->name, tool->pool,
                                      .isolation = confinement_isolation(tool->confinement)};
            for (size_t i = 0; i < tool->rule_count; i++)
                out->has_code_check |= tool->rules[i].checks_code;
            return true;
        }
    }
    return false;
}

struct str_list rules_pools(const struct rules *rules)
{
    return list_of(rules->pools);
}

struct str_list rules_tool_marks(const struct rules *rules, struct str tool)
{
    const struct tool *found = find_tool(rules, tool);
    return found ? found->marks : (struct str_list){0};
}

const struct memory_book *rules_book(const struct rules *rules)
{
    return &rules->book;
}

bool rules_use_memory(const struct rules *rules)
{
    return rules->book.is_used;
}

const struct secret_list *rules_secrets(const struct rules *rules)
{
    return rules->secrets;
}

struct str_list rules_groups(const struct rules *rules)
{
    return list_of(rules->groups);
}

struct str rules_digest(const struct rules *rules)
{
    return str_from(rules->digest.hex);
}

const struct sources *rules_sources(const struct rules *rules)
{
    return &rules->sources;
}

const struct node *rules_tree(const struct rules *rules)
{
    return rules->root;
}

size_t rules_tool_count(const struct rules *rules)
{
    return rules->tool_names.count;
}

const struct tool *rules_tool_at(const struct rules *rules, size_t index)
{
    REQUIRE(index < rules->tool_names.count);
    return &rules->tools[index];
}
