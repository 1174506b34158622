#include "executor/staging/git_commits.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_TAGS = 16, MAX_DEPTH = 64 };

/* One of two trees that are read side by side. */
struct side {
    struct git_object object;
    struct str rest, name;
    struct git_file file; /* with no mode once all are taken */
};

/* Takes a line "KEY value" off the front, if there is one. */
static bool take_field(struct str *rest, const char *key, struct str *value)
{
    const size_t len = strlen(key);
    return str_starts(*rest, str_from(key)) && str_cut(str_skip(*rest, len), '\n', value, rest);
}

bool git_commit_take_parent(struct str *parents, struct git_id *out)
{
    struct str hex;
    return take_field(parents, "parent ", &hex) && git_id_parse(hex, out);
}

bool git_commit_parse(struct str content, struct git_commit *out, struct error *err)
{
    *out = (struct git_commit){0};
    struct str rest = content, hex, committer, when;
    bool sound = take_field(&rest, "tree ", &hex) && git_id_parse(hex, &out->tree) &&
                 !git_id_is_zero(out->tree);
    out->parents = rest;
    for (struct git_id parent; sound && str_starts(rest, STR("parent "));)
        sound = git_commit_take_parent(&rest, &parent);
    if (!sound || !take_field(&rest, "author ", &out->author) ||
        !take_field(&rest, "committer ", &committer))
        return fail(err, ERR_INVALID, "a commit is damaged");
    out->author = str_slice(out->author, 0, str_find(out->author, STR(">")) + 1);
    when = str_skip(committer, str_find(committer, STR("> ")) + 2);
    if (!str_to_int(str_take_digits(&when), &out->time))
        out->time = 0;
    rest = str_trim(str_skip(content, str_find(content, STR("\n\n"))));
    str_cut(rest, '\n', &out->subject, &rest);
    return true;
}

bool git_peel(struct git_objects *objects, struct git_id *id, struct git_object *commit,
              struct error *err)
{
    for (int i = 0; i < MAX_TAGS; i++) {
        git_object_release(commit);
        if (!git_objects_read(objects, *id, commit, err))
            return false;
        if (commit->type == GIT_COMMIT)
            return true;
        struct str rest = commit->content, hex;
        if (commit->type != GIT_TAG || !take_field(&rest, "object ", &hex) ||
            !git_id_parse(hex, id))
            break;
    }
    return fail(err, ERR_INVALID, "%s is not a commit", git_id_hex(*id).text);
}

bool git_tree_take(struct str *tree, struct str *name, struct git_file *file, struct error *err)
{
    const struct str digits = str_take_digits(tree);
    file->mode = str_is_among(digits, "40000 040000")    ? GIT_MODE_TREE
                 : str_is_among(digits, "100644 100664") ? S_IFREG | 0644
                 : str_is(digits, "100755")              ? S_IFREG | 0755
                 : str_is(digits, "120000")              ? S_IFLNK
                 : str_is(digits, "160000")              ? GIT_MODE_SUBMODULE
                                                         : 0;
    if (!file->mode || !str_take_byte(tree, ' ') || !str_cut(*tree, '\0', name, tree) ||
        tree->len < GIT_ID_BYTES || !git_is_entry_name(*name) || str_has(*name, '/') ||
        git_id_is_zero(git_id_from(tree->ptr)))
        return fail(err, ERR_INVALID, "a tree is damaged, or has a name like \"..\" or \".git\"");
    file->id = git_id_from(tree->ptr);
    *tree = str_skip(*tree, GIT_ID_BYTES);
    return true;
}

bool git_file_equal(struct git_file a, struct git_file b)
{
    return a.mode == b.mode && git_id_equal(a.id, b.id);
}

static void release_side(struct side *side)
{
    git_object_release(&side->object);
}

/* A folder sorts as if its name ended in a slash. A side that has ended comes last. */
static int compare_sides(const struct side *a, const struct side *b)
{
    if (!a->file.mode || !b->file.mode)
        return !a->file.mode - !b->file.mode;
    const size_t len = MIN(a->name.len, b->name.len);
    const int order = memcmp(a->name.ptr, b->name.ptr, len);
    const struct side *const both[] = {a, b};
    int next[2];
    for (size_t i = 0; i < 2; i++)
        next[i] = len < both[i]->name.len ? (unsigned char)both[i]->name.ptr[len]
                                          : '/' * (both[i]->file.mode == GIT_MODE_TREE);
    return order ? order : next[0] - next[1];
}

static bool advance(struct side *side, struct error *err)
{
    const struct side before = *side;
    side->file = (struct git_file){0};
    return !side->rest.len || (git_tree_take(&side->rest, &side->name, &side->file, err) &&
                               (!before.file.mode || compare_sides(&before, side) < 0 ||
                                fail(err, ERR_INVALID, "a tree is out of order")));
}

static bool open_side(struct git_objects *objects, struct git_id id, struct side *side,
                      struct error *err)
{
    if (git_id_is_zero(id))
        return true;
    if (!git_objects_read(objects, id, &side->object, err))
        return false;
    side->rest = side->object.content;
    return side->object.type == GIT_TREE
               ? advance(side, err)
               : fail(err, ERR_INVALID, "%s is not a tree", git_id_hex(id).text);
}

bool git_tree_find(struct git_objects *objects, struct git_id tree, struct str path,
                   struct git_file *out, struct error *err)
{
    *out = (struct git_file){GIT_MODE_TREE, tree};
    while (path.len && out->mode == GIT_MODE_TREE) {
        CLEANUP(release_side) struct side side = {0};
        struct str name;
        str_cut(path, '/', &name, &path);
        if (!open_side(objects, out->id, &side, err))
            return false;
        while (side.file.mode && !str_equal(side.name, name))
            if (!advance(&side, err))
                return false;
        *out = side.file;
    }
    if (path.len || out->mode == GIT_MODE_TREE)
        *out = (struct git_file){0};
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH
static bool compare(struct git_comparison *comparison, struct str folder, struct git_id before,
                    struct git_id after, int depth, struct error *err)
{
    CLEANUP(release_side) struct side old = {0};
    CLEANUP(release_side) struct side new = {0};
    if (!open_side(comparison->objects, before, &old, err) ||
        !open_side(comparison->objects, after, &new, err))
        return false;
    while (old.file.mode || new.file.mode) {
        const int order = compare_sides(&old, &new);
        const struct git_file from = order <= 0 ? old.file : (struct git_file){0};
        const struct git_file to = order >= 0 ? new.file : (struct git_file){0};
        if (!git_file_equal(from, to)) {
            const struct git_path path = git_path_join(folder, order <= 0 ? old.name : new.name);
            if (depth > MAX_DEPTH || !comparison->steps--)
                return fail(err, ERR_INVALID, "its commits change too much to be checked");
            if (from.mode == GIT_MODE_TREE || to.mode == GIT_MODE_TREE
                    ? !compare(comparison, str_from(path.text), from.id, to.id, depth + 1, err)
                    : !comparison->differ(comparison->context, str_from(path.text), from, to, err))
                return false;
        }
        if ((order <= 0 && !advance(&old, err)) || (order >= 0 && !advance(&new, err)))
            return false;
    }
    return true;
}

bool git_trees_compare(struct git_comparison *comparison, struct git_id before, struct git_id after,
                       struct error *err)
{
    return compare(comparison, STR(""), before, after, 0, err);
}
