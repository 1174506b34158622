/* Doing to the tree of the rule files what a proposal tells people to do to their text. */
#include "warden/authoring/proposal.h"
#include "warden/policy/yaml_member.h"

struct proposals {
    const struct proposal *items;
    size_t count;
};

static bool is_taken_out(struct proposals proposals, const struct node *rule, struct str tool)
{
    for (const struct proposal *p = proposals.items; p < proposals.items + proposals.count; p++)
        for (size_t i = 0; p->obstacle.len == 0 && i < p->asking_count; i++)
            if (p->asking[i]->node == rule && str_equal(p->use->tool->name, tool))
                return true;
    return false;
}

static bool keep_rule(struct arena *arena, struct member_copy *list, struct proposals proposals,
                      const struct node *rule, struct error *err)
{
    const struct node *tools = node_get(rule, "tool");
    if (tools->kind == NODE_SCALAR)
        return is_taken_out(proposals, rule, tools->text) || member_append(arena, list, rule, err);
    struct member_copy left = {.node = *tools};
    member_clear(&left);
    NODE_EACH (tool, tools)
        if (!is_taken_out(proposals, rule, tool->text) && !member_append(arena, &left, tool, err))
            return false;
    if (left.node.count == 0)
        return true;
    struct member_copy *copy = member_append(arena, list, rule, err);
    if (!copy)
        return false;
    member_clear(copy);
    NODE_EACH (member, rule)
        if (!str_is(member->key->text, "examples") &&
            !member_append(arena, copy, member == tools ? &left.node : member, err))
            return false;
    return true;
}

static bool rebuild_rules(struct arena *arena, struct member_copy *list, const struct node *old,
                          struct proposals proposals, struct error *err)
{
    member_clear(list);
    NODE_EACH (rule, old)
        if (!keep_rule(arena, list, proposals, rule, err))
            return false;
    for (size_t i = 0; i < proposals.count; i++) {
        const struct node *added = NULL;
        if (proposals.items[i].obstacle.len == 0 &&
            !node_parse(arena, "suggestion", proposals.items[i].rules, &added, err))
            return false;
        NODE_EACH (rule, added)
            if (!member_append(arena, list, rule, err))
                return false;
    }
    return true;
}

bool proposal_apply(struct arena *arena, const struct rules *rules,
                    const struct proposal *proposals, size_t count, struct rules **out,
                    struct error *err)
{
    const struct node *old = rules_tree(rules);
    struct member_copy *root = ARENA_NEW(arena, struct member_copy, 1, err);
    if (!root)
        return false;
    root->node = *old;
    member_clear(root);
    NODE_EACH (section, old) {
        struct member_copy *copy = member_append(arena, root, section, err);
        if (!copy ||
            (str_is(section->key->text, "rules") &&
             !rebuild_rules(arena, copy, section, (struct proposals){proposals, count}, err)))
            return false;
    }
    return rules_load_tree(&root->node, out, err);
}
