#include "warden/policy/set/include.h"

#include "common/io.h"
#include "warden/policy/yaml_member.h"

struct gathering {
    struct sources *sources;
    const char *keys;
    struct error *err;
};

static bool check_file(const struct gathering *g, const struct node *root)
{
    if (!node_expect(root, NODE_MAP, g->err))
        return false;
    if (node_get(root, "program"))
        return node_fail(root, g->err,
                         "this is a program table, not a rule file; keep it in a subfolder, and "
                         "name it under \"programs\"");
    if (node_get(root, "cases"))
        return node_fail(root, g->err,
                         "this is a case file, not a rule file; end its name in " SOURCE_CASES);
    if (!node_expect_keys(root, g->keys, g->err))
        return false;
    const struct node *version = node_get(root, "version");
    if (!version)
        return node_fail(root, g->err,
                         "\"version\" is missing; a rule file starts with version: 1");
    return str_is(version->text, "1") ||
           node_fail(version, g->err, "this warden reads version 1 of the rule file only");
}

static bool read_file(const struct gathering *g, const char *path, const struct node *named_at)
{
    const struct node *root = NULL;
    if (!source_read_file(g->sources, path, &root, g->err))
        return named_at && g->err->kind != ERR_INVALID && node_blame(named_at, g->err);
    return !root || check_file(g, root);
}

/* `named_at` is NULL for the path that loading began with. */
static bool read_path(const struct gathering *g, const char *path, const struct node *named_at)
{
    if (!source_is_folder(path))
        return read_file(g, path, named_at);
    if (g->sources->observer)
        g->sources->observer->reading(g->sources->observer->context, path);
    struct str_list files = {0};
    if (!source_list(g->sources->arena, path, SOURCE_RULE_FILES, &files, g->err) ||
        (files.count == 0 &&
         !fail(g->err, ERR_INVALID, "the folder %s has no rule file (*.yaml or *.yml)", path)))
        return named_at && node_blame(named_at, g->err);
    for (size_t i = 0; i < files.count; i++)
        if (!read_file(g, files.items[i].ptr, named_at))
            return false;
    return true;
}

static bool read_included(const struct gathering *g, const struct node *item)
{
    struct str name = {0}, path = {0};
    if (!node_text(item, &name, g->err))
        return false;
    if (source_is_path(name))
        return io_beside(g->sources->arena, item->file, name, &path, g->err) &&
               read_path(g, path.ptr, item);
    const struct node *root = NULL;
    if (!source_read_built_in(g->sources, SOURCE_PACKS, "pack", item, &root, g->err))
        return fail(g->err, g->err->kind, "%s (for a file or a folder, write ./%s)", g->err->text,
                    name.ptr);
    return !root || check_file(g, root);
}

/* The list of sources grows while it is walked, and holds each once, so cycles end. */
static bool read_all(const struct gathering *g, const char *path)
{
    if (!read_path(g, path, NULL))
        return false;
    for (size_t i = 0; i < g->sources->count; i++) {
        const struct node *include = node_get(g->sources->items[i].root, "include");
        ONE_OR_EACH (item, include)
            if (!read_included(g, item))
                return false;
    }
    return true;
}

static struct member_copy *append(const struct gathering *g, struct member_copy *parent,
                                  const struct node *member)
{
    return member_append(g->sources->arena, parent, member, g->err);
}

/* All members of `map` have been appended, so each is a copy too. */
static struct member_copy *member_named(const struct member_copy *map, const struct node *like)
{
    return (struct member_copy *)node_get(&map->node, like->key->text.ptr);
}

static bool is_built_in(const struct gathering *g, const struct node *node)
{
    return source_of(g->sources, node)->built_in;
}

/* A pack cannot know where its tool runs, so one file may add keys to it, or replace them. */
static bool complete_tool(const struct gathering *g, struct member_copy *own,
                          const struct node *packed)
{
    if (!node_expect(&own->node, NODE_MAP, g->err))
        return false;
    const struct node given = own->node;
    member_clear(own);
    NODE_EACH (member, &given)
        if (!append(g, own, member))
            return false;
    NODE_EACH (member, packed)
        if (!member_named(own, member) && !append(g, own, member))
            return false;
    return true;
}

static bool refuse_repeat(const struct gathering *g, const struct node *again,
                          const struct node *first)
{
    return node_fail(again->key, g->err, "duplicate key \"%s\", first at %s:%zu; keep one",
                     again->key->text.ptr, first->file, first->key->line);
}

static bool merge_member(const struct gathering *g, struct member_copy *section,
                         const struct node *member)
{
    struct member_copy *old = member->key ? member_named(section, member) : NULL;
    if (!old)
        return append(g, section, member) != NULL;
    if (str_is(section->node.key->text, "tools") && is_built_in(g, member) &&
        !is_built_in(g, &old->node) && !old->last)
        return complete_tool(g, old, member);
    return refuse_repeat(g, member, &old->node);
}

static bool merge_section(const struct gathering *g, struct member_copy *root,
                          const struct node *given)
{
    struct member_copy *section = member_named(root, given);
    if (!section) {
        section = append(g, root, given);
        if (!section)
            return false;
        member_clear(section);
    } else if (given->kind != section->node.kind) {
        return node_fail(given, g->err, "\"%s\" has another form at %s:%zu; mend one of the two",
                         given->key->text.ptr, section->node.file, section->node.key->line);
    } else if (given->kind == NODE_SCALAR) {
        return refuse_repeat(g, given, &section->node);
    }
    NODE_EACH (member, given)
        if (!merge_member(g, section, member))
            return false;
    return true;
}

/* What is left when a file's only rule is deleted. */
static bool is_bare_rules(const struct node *section)
{
    return str_is(section->key->text, "rules") && section->kind == NODE_SCALAR &&
           section->text.len == 0 && !section->quoted;
}

static bool merge_files(const struct gathering *g, struct member_copy *root, bool built_in)
{
    for (size_t i = 0; i < g->sources->count; i++) {
        if (g->sources->items[i].built_in != built_in)
            continue;
        NODE_EACH (section, g->sources->items[i].root)
            if (!str_is_among(section->key->text, "version include") && !is_bare_rules(section) &&
                !merge_section(g, root, section))
                return false;
    }
    return true;
}

bool include_tree(struct sources *sources, const char *path, const char *keys,
                  const struct node **out, struct error *err)
{
    const struct gathering g = {sources, keys, err};
    struct member_copy *root = ARENA_NEW(sources->arena, struct member_copy, 1, err);
    if (!root || !read_all(&g, path))
        return false;
    const struct node *first = sources->items[0].root;
    root->node = (struct node){NODE_MAP, .file = first->file, first->line, first->column};
    *out = &root->node;
    return merge_files(&g, root, false) && merge_files(&g, root, true);
}
