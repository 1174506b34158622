#include "executor/staging/git_history.h"

#include <search.h>
#include <string.h>

enum { MAX_ADDED = 20000 };

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct git_id)); /* with which a node starts */
}

static void leave(void *node)
{
    (void)node;
}

void git_history_release(struct git_history *history)
{
    tdestroy(history->nodes, leave);
}

static bool push(struct git_history *history, struct git_nodes *nodes, struct git_node *node,
                 struct error *err)
{
    // NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers
    struct git_node **item = ARENA_PUSH(history->arena, nodes->items, nodes->count, err);
    if (item)
        *item = node;
    return item != NULL;
}

bool git_history_node(struct git_history *history, struct git_id id, struct git_node **out,
                      struct error *err)
{
    struct git_node **found = tfind(&id, &history->nodes, compare_ids);
    if (!found) {
        CLEANUP(git_object_release) struct git_object object = {0};
        struct git_commit commit;
        struct git_node *node = ARENA_NEW(history->arena, struct git_node, 1, err);
        if (!node || !git_peel(history->after, &id, &object, err) ||
            !git_commit_parse(object.content, &commit, err))
            return false;
        *node = (struct git_node){.id = id, .tree = commit.tree, .time = commit.time};
        while (git_commit_take_parent(&commit.parents, &id)) {
            struct git_id *parent =
                ARENA_PUSH(history->arena, node->parents, node->parent_count, err);
            if (!parent)
                return false;
            *parent = id;
        }
        found = tsearch(node, &history->nodes, compare_ids);
    }
    *out = found ? *found : NULL;
    return found || fail(err, ERR_RETRY, "no memory for commits");
}

bool git_history_add_old(struct git_history *history, struct git_id id, struct error *err)
{
    struct git_node *node = NULL;
    /* A shallow clone lacks old commits, and an old tag may name a blob. */
    if (git_id_is_zero(id) || !git_history_node(history, id, &node, err) || node->is_old)
        return true;
    node->is_old = true;
    return push(history, &history->edge, node, err);
}

static bool add_old(void *history, struct git_id id, struct error *err)
{
    return git_history_add_old(history, id, err);
}

/* Goes back from the real refs as far as the commit's date, to set its is_old. */
static bool settle_age(struct git_history *history, const struct git_node *node, struct error *err)
{
    if (node->is_old || !git_objects_has(history->before, node->id))
        return true;
    if (!history->has_old_refs && !git_refs_each(history->old_refs, add_old, history, err))
        return false;
    history->has_old_refs = true;
    struct git_nodes *edge = &history->edge;
    for (size_t i = 0; i < edge->count && !node->is_old;) {
        const struct git_node *old = edge->items[i];
        if (old->time < node->time) {
            i++;
            continue;
        }
        edge->items[i] = edge->items[--edge->count];
        for (size_t j = 0; j < old->parent_count; j++)
            if (!git_history_add_old(history, old->parents[j], err))
                return false;
    }
    return true;
}

static bool add_if_new(struct git_history *history, struct git_id id, struct git_node **node,
                       struct error *err)
{
    if (!git_history_node(history, id, node, err) ||
        (!(*node)->is_new && !settle_age(history, *node, err)))
        return false;
    if ((*node)->is_old || (*node)->is_new)
        return true;
    (*node)->is_new = true;
    return history->added.count < MAX_ADDED
               ? push(history, &history->added, *node, err)
               : fail(err, ERR_INVALID, "it has over %d new commits", MAX_ADDED);
}

bool git_history_add_new(struct git_history *history, struct git_id id, struct error *err)
{
    size_t next = history->added.count;
    struct git_node *found = NULL;
    if (!add_if_new(history, id, &found, err))
        return false;
    for (; next < history->added.count; next++) {
        const struct git_node *node = history->added.items[next];
        for (size_t i = 0; i < node->parent_count; i++) {
            if (!add_if_new(history, node->parents[i], &found, err))
                return false;
            if (!git_id_equal(found->id, node->parents[i]))
                return fail(err, ERR_INVALID, "a commit has a tag for its parent");
        }
    }
    return true;
}

bool git_history_leads_to(struct git_history *history, struct git_id from, struct git_id to)
{
    struct error ignored;
    struct git_node *node = NULL, *goal = NULL;
    struct git_nodes queue = {0};
    const unsigned mark = ++history->searches;
    if (!git_history_node(history, to, &goal, &ignored) ||
        !git_history_node(history, from, &node, &ignored) || !push(history, &queue, node, &ignored))
        return false;
    for (size_t next = 0; next < queue.count; next++) {
        const struct git_node *child = queue.items[next];
        if (child == goal)
            return true;
        for (size_t i = 0; i < child->parent_count && (child->is_new || child->time >= goal->time);
             i++) {
            if (!git_history_node(history, child->parents[i], &node, &ignored) ||
                node->mark == mark)
                continue;
            node->mark = mark;
            if (!push(history, &queue, node, &ignored))
                return false;
        }
    }
    return false;
}
