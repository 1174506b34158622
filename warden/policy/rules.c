#include "warden/policy/rules_internal.h"

#include "common/arena.h"
#include "warden/policy/run/sandbox_spec.h"
#include "warden/policy/tool.h"

#include <stdlib.h>

/* Tools are found by a hash table. Operators choose what is in it, so a hostile name cannot make a
 * search long. */
struct tool_slot {
    struct tool *tool;
    uint32_t hash;
};

/* FNV-1a. */
static uint32_t hash_of(struct str name)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < name.len; i++)
        hash = (hash ^ (unsigned char)name.ptr[i]) * 16777619U;
    return hash;
}

/* The slot that has the name, or else the free one where it belongs. */
static struct tool_slot *find_slot(const struct rules *rules, struct str name, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct tool_slot *slot = &rules->slots[at & (rules->slot_count - 1)];
        if (!slot->tool || (slot->hash == hash && str_equal(slot->tool->name, name)))
            return slot;
    }
}

bool rules_index_tools(struct rules *rules, struct error *err)
{
    rules->slot_count = 1;
    while (rules->slot_count < 2 * rules->tool_names.count)
        rules->slot_count *= 2;
    rules->slots = ARENA_NEW(&rules->arena, struct tool_slot, rules->slot_count, err);
    for (size_t i = 0; rules->slots && i < rules->tool_names.count; i++) {
        struct tool *tool = &rules->tools[i];
        const uint32_t hash = hash_of(tool->name);
        *find_slot(rules, tool->name, hash) = (struct tool_slot){tool, hash};
    }
    return rules->slots != NULL;
}

struct tool *rules_find_tool(const struct rules *rules, struct str name)
{
    return rules->slots ? find_slot(rules, name, hash_of(name))->tool : NULL;
}

struct tool *rules_require_tool(const struct rules *rules, const struct node *name,
                                struct error *err)
{
    if (!node_expect(name, NODE_SCALAR, err))
        return NULL;
    struct tool *tool = rules_find_tool(rules, name->text);
    if (!tool)
        node_fail_unknown(name, "tool", names_list(rules->tool_names), err);
    return tool;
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
    return names_find(name, rules->agents, rules->agent_names.count, sizeof *rules->agents);
}

const struct tool *rules_tool(const struct rules *rules, struct str name)
{
    return rules_find_tool(rules, name);
}

struct str rules_reason(const struct rules *rules, struct str rule_id)
{
    for (size_t i = 0; i < rules->tool_names.count; i++) {
        const struct tool *tool = &rules->tools[i];
        for (size_t j = 0; j < tool->rule_count; j++)
            if (str_equal(tool->rules[j].id, rule_id))
                return tool->rules[j].reason;
    }
    return STR("");
}

struct str_list rules_agent_names(const struct rules *rules)
{
    return names_list(rules->agent_names);
}

bool rules_next_need(const struct rules *rules, size_t *next, struct tool_need *out)
{
    while (*next < rules->tool_names.count) {
        const struct tool *tool = &rules->tools[(*next)++];
        if (tool->run) {
            *out = (struct tool_need){tool->name, tool->pool,
                                      .isolation = sandbox_spec_isolation(tool->sandbox)};
            for (size_t i = 0; i < tool->rule_count; i++)
                out->has_code_check |= tool->rules[i].checks_code;
            return true;
        }
    }
    return false;
}

struct str_list rules_pools(const struct rules *rules)
{
    return names_list(rules->pools);
}

const struct stateful_config *rules_stateful_config(const struct rules *rules)
{
    return &rules->stateful;
}

bool rules_are_stateful(const struct rules *rules)
{
    return rules->stateful.is_used;
}

const struct secret_list *rules_secrets(const struct rules *rules)
{
    return rules->secrets;
}

struct str_list rules_groups(const struct rules *rules)
{
    return names_list(rules->groups);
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
