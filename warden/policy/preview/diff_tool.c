#include "warden/policy/preview/dry_run.h"

/* A copy of a map with those of its keys alone, or of a list if `keys` is NULL. The copies of the
 * values lie in a row, and may be changed. */
static struct node *copy_children(struct arena *arena, struct node *parent, const char *keys,
                                  struct error *err)
{
    struct node *copies = ARENA_NEW(arena, struct node, parent->count, err);
    if (!copies)
        return NULL;
    size_t count = 0;
    NODE_EACH (child, parent)
        if (!keys || str_is_among(child->key->text, keys))
            copies[count++] = *child;
    for (size_t i = 0; i < count; i++)
        copies[i].next = i + 1 < count ? &copies[i + 1] : NULL;
    parent->first = count ? copies : NULL;
    parent->count = count;
    return copies;
}

static bool make_diff(struct arena *arena, struct node *run, struct error *err)
{
    struct node *values = copy_children(arena, run, NULL, err);
    for (size_t i = 0; values && i < run->count; i++)
        if (str_is(values[i].key->text, "action"))
            values[i].text = STR("diff");
    return values;
}

static bool make_read_only(struct arena *arena, struct node *sandbox, struct error *err)
{
    struct node *values = copy_children(
        arena, sandbox, "isolation time cpu memory disk output mounts workspace", err);
    for (size_t i = 0; values && i < sandbox->count; i++) {
        if (!str_is(values[i].key->text, "mounts"))
            continue;
        struct node *mounts = copy_children(arena, &values[i], NULL, err);
        for (size_t m = 0; m < values[i].count; m++)
            if (!mounts || !copy_children(arena, &mounts[m], "host at", err))
                return false;
    }
    return values;
}

bool dry_run_diff_tool(struct arena *arena, const struct node *map, const struct node **out,
                       struct error *err)
{
    *out = NULL;
    const struct node *preview = node_get(map, "preview"), *run = node_get(map, "run");
    if (!preview || !str_is(preview->text, "diff"))
        return true;
    const struct node *action = run ? node_get(run, "action") : NULL;
    if (!action || !str_is_among(action->text, "write edit delete"))
        return node_fail(preview, err,
                         "preview: diff is for a file tool that writes, edits or deletes; for "
                         "others name a dry run, as in {tool: NAME}");

    struct node *tool = ARENA_NEW(arena, struct node, 2, err);
    if (!tool)
        return false;
    struct node *name = tool + 1;
    *name = *preview;
    *tool = *map;
    tool->key = name;
    struct node *values = copy_children(arena, tool, "parameters run sandbox mask pool", err);
    if (!values || !arena_printf(arena, &name->text, err, "%.*s.diff", STR_ARG(map->key->text)))
        return false;
    for (struct node *value = values; value < values + tool->count; value++)
        if ((str_is(value->key->text, "run") && !make_diff(arena, value, err)) ||
            (str_is(value->key->text, "sandbox") && !make_read_only(arena, value, err)))
            return false;
    *out = tool;
    return true;
}
