/* Doing to the tree of the rule files what a proposal tells people to do to their text. */
#include "warden/history/proposal.h"

/* A list or a map that is rebuilt. Its members are copies, since a node knows its successor. */
struct rebuilt {
    struct arena *arena;
    struct node *node, *last;
    struct error *err;
};

static struct rebuilt rebuild(struct arena *arena, struct node *node, struct error *err)
{
    node->first = NULL;
    node->count = 0;
    return (struct rebuilt){arena, node, NULL, err};
}

static struct node *append(struct rebuilt *parent, const struct node *member)
{
    struct node *copy = ARENA_NEW(parent->arena, struct node, 1, parent->err);
    if (!copy)
        return NULL;
    *copy = *member;
    copy->next = NULL;
    *(parent->last ? &parent->last->next : &parent->node->first) = copy;
    parent->node->count++;
    return parent->last = copy;
}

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

static bool keep_rule(struct rebuilt *list, struct proposals proposals, const struct node *rule)
{
    const struct node *tools = node_get(rule, "tool");
    if (tools->kind == NODE_SCALAR)
        return is_taken_out(proposals, rule, tools->text) || append(list, rule);
    struct node left = *tools;
    struct rebuilt names = rebuild(list->arena, &left, list->err);
    NODE_EACH (tool, tools)
        if (!is_taken_out(proposals, rule, tool->text) && !append(&names, tool))
            return false;
    if (left.count == 0)
        return true;

    struct node *copy = append(list, rule);
    if (!copy)
        return false;
    struct rebuilt members = rebuild(list->arena, copy, list->err);
    NODE_EACH (member, rule)
        if (!str_is(member->key->text, "examples") &&
            !append(&members, member == tools ? &left : member))
            return false;
    return true;
}

static bool rebuild_rules(struct rebuilt *list, const struct node *old, struct proposals proposals)
{
    NODE_EACH (rule, old)
        if (!keep_rule(list, proposals, rule))
            return false;
    for (size_t i = 0; i < proposals.count; i++) {
        const struct node *added = NULL;
        if (proposals.items[i].obstacle.len == 0 &&
            !node_parse(list->arena, "suggestion", proposals.items[i].rules, &added, list->err))
            return false;
        NODE_EACH (rule, added)
            if (!append(list, rule))
                return false;
    }
    return true;
}

bool proposal_apply(struct arena *arena, const struct rules *rules,
                    const struct proposal *proposals, size_t count, struct rules **out,
                    struct error *err)
{
    const struct node *old = rules_tree(rules);
    struct node *root = ARENA_NEW(arena, struct node, 1, err);
    if (!root)
        return false;
    *root = *old;
    struct rebuilt sections = rebuild(arena, root, err);
    NODE_EACH (section, old) {
        struct node *copy = append(&sections, section);
        if (!copy)
            return false;
        if (!str_is(section->key->text, "rules"))
            continue;
        struct rebuilt list = rebuild(arena, copy, err);
        if (!rebuild_rules(&list, section, (struct proposals){proposals, count}))
            return false;
    }
    return rules_load_tree(root, out, err);
}
