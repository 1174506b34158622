#include "warden/policy/set/include.h"

#include "common/io.h"
#include "warden/policy/set/shared_keys.h"

struct loader {
    struct sources *sources;
    const char *keys;
    struct error *err;
    struct pack_item *packs;
    size_t pack_count;
};

static bool check_file(const struct loader *l, const struct node *root)
{
    if (!node_expect(root, NODE_MAP, l->err))
        return false;
    if (node_get(root, "program") || node_get(root, "tables"))
        return node_fail(root, l->err,
                         "this is a program table, not a rule file; keep it in a subfolder, and "
                         "name it under \"programs\"");
    if (node_get(root, "cases"))
        return node_fail(root, l->err,
                         "this is a case file, not a rule file; end its name in " SOURCE_CASES);
    if (!node_expect_keys(root, l->keys, l->err))
        return false;
    const struct node *defaults = node_get(root, "defaults");
    if (defaults && !node_expect_keys(defaults, "sandbox hide", l->err))
        return false;
    const struct node *version = node_get(root, "version");
    if (!version)
        return node_fail(root, l->err,
                         "\"version\" is missing; a rule file starts with version: 1");
    return str_is(version->text, "1") ||
           node_fail(version, l->err, "this warden reads version 1 of the rule file only");
}

static bool read_file(const struct loader *l, const char *path, const struct node *named_at,
                      bool in_folder)
{
    const struct node *root = NULL;
    if (!source_read_file(l->sources, path, &root, l->err))
        return named_at && l->err->kind != ERR_INVALID && node_blame(named_at, l->err);
    l->sources->items[source_of(l->sources, root) - l->sources->items].in_folder |= in_folder;
    return check_file(l, root);
}

/* `named_at` is NULL for the path that loading began with. */
static bool read_path(const struct loader *l, const char *path, const struct node *named_at)
{
    if (!source_is_folder(path))
        return read_file(l, path, named_at, false);
    if (l->sources->observer)
        l->sources->observer->reading(l->sources->observer->context, path);
    struct str_list files = {0};
    if (!source_list(l->sources->arena, path, SOURCE_RULE_FILES, &files, l->err) ||
        (files.count == 0 &&
         !fail(l->err, ERR_INVALID, "the folder %s has no rule file (*.yaml or *.yml)", path)))
        return named_at && node_blame(named_at, l->err);
    for (size_t i = 0; i < files.count; i++)
        if (!read_file(l, files.items[i].ptr, named_at, true))
            return false;
    return true;
}

/* An item of `include` that gives keys to the tools of a pack. */
struct pack_item {
    const struct node *item, *root;
};

static bool read_pack_item(struct loader *l, const struct node *item)
{
    const struct node *name = NULL, *root = NULL;
    if (!node_expect_keys(item, "pack sandbox hide", l->err) ||
        !node_require(item, "pack", &name, l->err) || !node_expect(name, NODE_SCALAR, l->err) ||
        !source_read_built_in(l->sources, SOURCE_PACKS, "pack", name, &root, l->err))
        return false;
    for (size_t i = 0; i < l->pack_count; i++)
        if (l->packs[i].root == root)
            return node_fail(name, l->err, "this pack is given keys at %s:%zu too; keep one",
                             l->packs[i].item->file, l->packs[i].item->line);
    if (!ARENA_PUSH(l->sources->arena, l->packs, l->pack_count, l->err))
        return false;
    l->packs[l->pack_count - 1] = (struct pack_item){item, root};
    return check_file(l, root);
}

static bool read_included(struct loader *l, const struct node *item)
{
    struct str name = {0}, path = {0};
    if (item->kind == NODE_MAP)
        return read_pack_item(l, item);
    if (!node_text(item, &name, l->err))
        return false;
    if (source_is_path(name))
        return io_beside(l->sources->arena, item->file, name, &path, l->err) &&
               read_path(l, path.ptr, item);
    const struct node *root = NULL;
    if (!source_read_built_in(l->sources, SOURCE_PACKS, "pack", item, &root, l->err))
        return fail(l->err, l->err->kind, "%s (for a file or a folder, write ./%s)", l->err->text,
                    name.ptr);
    return check_file(l, root);
}

/* The list of sources grows while it is walked, and holds each once, so cycles end. */
static bool read_all(struct loader *l, const char *path)
{
    if (!read_path(l, path, NULL))
        return false;
    for (size_t i = 0; i < l->sources->count; i++) {
        const struct node *include = node_get(l->sources->items[i].root, "include");
        ONE_OR_EACH (item, include)
            if (!read_included(l, item))
                return false;
    }
    return true;
}

static struct member_copy *append(const struct loader *l, struct member_copy *parent,
                                  const struct node *member)
{
    return member_append(l->sources->arena, parent, member, l->err);
}

/* All members of `map` have been appended, so each is a copy too. */
static struct member_copy *member_named(const struct member_copy *map, const struct node *like)
{
    return (struct member_copy *)node_get(&map->node, like->key->text.ptr);
}

static bool is_built_in(const struct loader *l, const struct node *node)
{
    return source_of(l->sources, node)->built_in;
}

/* A pack cannot know where its tool runs, so one file may add keys to it, or replace them. */
static bool complete_tool(const struct loader *l, struct member_copy *own,
                          const struct node *packed)
{
    if (!node_expect(&own->node, NODE_MAP, l->err))
        return false;
    const struct node given = own->node;
    member_clear(own);
    NODE_EACH (member, &given)
        if (!append(l, own, member))
            return false;
    NODE_EACH (member, packed)
        if (!member_named(own, member) && !append(l, own, member))
            return false;
    return true;
}

static bool refuse_repeat(const struct loader *l, const struct node *again,
                          const struct node *first)
{
    return node_fail(again->key, l->err, "duplicate key \"%s\", first at %s:%zu; keep one",
                     again->key->text.ptr, first->file, first->key->line);
}

static bool merge_member(const struct loader *l, struct member_copy *section,
                         const struct node *member, const struct node *defaults)
{
    if (member->key && str_is(section->node.key->text, "tools") &&
        !shared_keys_add_defaults(l->sources->arena, defaults, &member, l->err))
        return false;
    struct member_copy *old = member->key ? member_named(section, member) : NULL;
    if (!old)
        return append(l, section, member) != NULL;
    if (str_is(section->node.key->text, "tools") && is_built_in(l, member) &&
        !is_built_in(l, &old->node) && !old->last)
        return complete_tool(l, old, member);
    return refuse_repeat(l, member, &old->node);
}

/* Whether the file's tool of that name has `replaceable: true`, and another file has one too. */
static bool is_replaced(const struct loader *l, const struct node *file, const struct node *name)
{
    if (!name || name->kind != NODE_SCALAR)
        return false;
    const struct node *tool = node_get(node_get(file, "tools"), name->text.ptr);
    const struct node *replaceable = node_get(tool, "replaceable");
    for (size_t i = 0; replaceable && str_is(replaceable->text, "true") && i < l->sources->count;
         i++) {
        const struct node *other = l->sources->items[i].root;
        const struct node *own = node_get(node_get(other, "tools"), name->text.ptr);
        if (own && !node_get(own, "replaceable"))
            return true;
    }
    return false;
}

/* Such a tool is left out, and so are the rules of its file that are for it alone. */
static bool is_left_out(const struct loader *l, const struct node *file, const struct node *section,
                        const struct node *member)
{
    if (str_is(section->key->text, "tools"))
        return is_replaced(l, file, member->key);
    return str_is(section->key->text, "rules") && is_replaced(l, file, node_get(member, "tool"));
}

static bool merge_section(const struct loader *l, struct member_copy *root,
                          const struct node *given, const struct node *file)
{
    struct member_copy *section = member_named(root, given);
    if (!section) {
        section = append(l, root, given);
        if (!section)
            return false;
        member_clear(section);
    } else if (given->kind != section->node.kind) {
        return node_fail(given, l->err, "\"%s\" has another form at %s:%zu; mend one of the two",
                         given->key->text.ptr, section->node.file, section->node.key->line);
    } else if (given->kind == NODE_SCALAR) {
        return refuse_repeat(l, given, &section->node);
    }
    NODE_EACH (member, given)
        if (!is_left_out(l, file, given, member) &&
            !merge_member(l, section, member, node_get(file, "defaults")))
            return false;
    return true;
}

/* What is left when a file's only rule is deleted. */
static bool is_bare_rules(const struct node *section)
{
    return str_is(section->key->text, "rules") && section->kind == NODE_SCALAR &&
           section->text.len == 0 && !section->quoted;
}

static bool merge_files(const struct loader *l, struct member_copy *root, bool built_in)
{
    for (size_t i = 0; i < l->sources->count; i++) {
        if (l->sources->items[i].built_in != built_in)
            continue;
        NODE_EACH (section, l->sources->items[i].root)
            if (!str_is_among(section->key->text, "version include defaults") &&
                !is_bare_rules(section) &&
                !merge_section(l, root, section, l->sources->items[i].root))
                return false;
    }
    return true;
}

static bool give_keys(const struct loader *l, const struct pack_item *pack,
                      const struct member_copy *root)
{
    const struct member_copy *tools = (struct member_copy *)node_get(&root->node, "tools");
    NODE_EACH (packed, node_get(pack->root, "tools")) {
        if (is_replaced(l, pack->root, packed->key))
            continue;
        struct member_copy *merged = member_named(tools, packed);
        const struct node *tool = &merged->node, *sandbox = node_get(tool, "sandbox");
        if (!shared_keys_add_included(l->sources->arena, pack->item,
                                      !sandbox || is_built_in(l, sandbox), &tool, l->err))
            return false;
        merged->node.first = tool->first;
        merged->node.count = tool->count;
    }
    return true;
}

bool include_tree(struct sources *sources, const char *path, const char *keys,
                  const struct node **out, struct error *err)
{
    struct loader l = {sources, keys, .err = err};
    struct member_copy *root = ARENA_NEW(sources->arena, struct member_copy, 1, err);
    if (!root || !read_all(&l, path))
        return false;
    const struct node *first = sources->items[0].root;
    root->node = (struct node){NODE_MAP, .file = first->file, first->line, first->column};
    *out = &root->node;
    if (!merge_files(&l, root, false) || !merge_files(&l, root, true))
        return false;
    for (size_t i = 0; i < l.pack_count; i++)
        if (!give_keys(&l, &l.packs[i], root))
            return false;
    return true;
}
