#include "warden/policy/set/shared_keys.h"

#include "warden/policy/syntax/path.h"

static struct member_copy *copy_empty(struct arena *arena, const struct node *node,
                                      struct error *err)
{
    struct member_copy *copy = ARENA_NEW(arena, struct member_copy, 1, err);
    if (copy) {
        copy->node = *node;
        member_clear(copy);
    }
    return copy;
}

/* Appends the members of `map` that the copy lacks, but for those whose keys are in `except`. */
static bool add_missing(struct arena *arena, struct member_copy *copy, const struct node *map,
                        const char *except, struct error *err)
{
    if (map && !node_expect(map, NODE_MAP, err))
        return false;
    NODE_EACH (member, map)
        if (!node_get(&copy->node, member->key->text.ptr) &&
            !str_is_among(member->key->text, except) && !member_append(arena, copy, member, err))
            return false;
    return true;
}

bool shared_keys_add_defaults(struct arena *arena, const struct node *defaults,
                              const struct node **tool, struct error *err)
{
    const struct node *kind = node_get(node_get(*tool, "run"), "kind");
    if (!defaults || !kind || !str_is_among(kind->text, "command code file changes"))
        return true;
    struct member_copy *copy = copy_empty(arena, *tool, err);
    if (!copy || !add_missing(arena, copy, *tool, "", err) ||
        !add_missing(arena, copy, defaults, "", err))
        return false;
    *tool = &copy->node;
    return true;
}

static bool has_mount_in_work(struct arena *arena, const struct node *sandbox)
{
    NODE_EACH (mount, node_get(sandbox, "mounts")) {
        const struct node *at = node_get(mount, "at");
        struct str folded;
        if (at && path_fold(arena, (struct str){0}, at->text, &folded, &(struct error){0}) &&
            path_is_under(folded, STR("/work")))
            return true;
    }
    return false;
}

/* `over` wins where both have a key, and its mount in /work takes the place of a workspace. */
static bool add_sandbox(struct arena *arena, struct member_copy *tool, const struct node *over,
                        const struct node *under, struct error *err)
{
    if (!over && !under)
        return true;
    struct member_copy *both = member_append(arena, tool, over ? over : under, err);
    if (!both)
        return false;
    member_clear(both);
    const char *replaced = has_mount_in_work(arena, over) ? "workspace" : "";
    return add_missing(arena, both, over, "", err) &&
           add_missing(arena, both, under, replaced, err);
}

static bool add_hide(struct arena *arena, struct member_copy *tool, const struct node *own,
                     const struct node *more, struct error *err)
{
    if (!own && !more)
        return true;
    struct member_copy *both = member_append(arena, tool, more ? more : own, err);
    if (!both)
        return false;
    member_clear(both);
    both->node.kind = NODE_LIST;
    const struct node *const lists[] = {own, more};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        ONE_OR_EACH (glob, lists[i])
            if (!member_append(arena, both, glob, err))
                return false;
    return true;
}

bool shared_keys_add_included(struct arena *arena, const struct node *item, bool has_packs_sandbox,
                              const struct node **tool, struct error *err)
{
    if (!node_get(*tool, "run"))
        return true;
    const struct node *own = node_get(*tool, "sandbox"), *given = node_get(item, "sandbox");
    struct member_copy *copy = copy_empty(arena, *tool, err);
    if (!copy || !add_missing(arena, copy, *tool, "sandbox hide", err) ||
        !add_sandbox(arena, copy, has_packs_sandbox ? given : own, has_packs_sandbox ? own : given,
                     err) ||
        !add_hide(arena, copy, node_get(*tool, "hide"), node_get(item, "hide"), err))
        return false;
    *tool = &copy->node;
    return true;
}
