#include "executor/staging/edit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

bool edit_begin(int session, const struct layer *layer, struct edit *edit, struct edit_folder *top,
                struct error *err)
{
    edit->state = layer->state;
    top->old = tree_enter(layer->tree, ".");
    top->real = fcntl(layer->real, F_DUPFD_CLOEXEC, 0);
    return ((top->old.fd >= 0 && top->real >= 0) || fail_errno(err, "cannot open the layer")) &&
           journal_begin(session, layer, &edit->journal, err);
}

void edit_release(struct edit *edit)
{
    journal_release(&edit->journal);
}

static bool look(int folder, const char *name, struct stat *out)
{
    if (folder >= 0 && fstatat(folder, name, out, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    *out = (struct stat){0};
    return folder < 0 || errno == ENOENT;
}

bool edit_find(struct edit *edit, const struct edit_folder *folder, const char *name,
               struct edit_entry *out, struct error *err)
{
    const size_t at = folder->path_len;
    if (strlen(name) > NAME_MAX)
        return fail(err, ERR_INVALID, "a name is longer than %d bytes", NAME_MAX);
    const int len = snprintf(edit->path + at, sizeof edit->path - at, "%s%s", at ? "/" : "", name);
    *out = (struct edit_entry){folder, name, .path = {edit->path, at + (size_t)len}};
    /* What we may not see in the real folder, the job could not either. */
    return (look(folder->old.fd, name, &out->old) &&
            (look(folder->real, name, &out->real) || errno == EACCES || errno == ENAMETOOLONG)) ||
           fail_errno(err, "cannot reach a file");
}

bool edit_open(const struct edit_entry *entry, struct edit_folder *out, struct error *err)
{
    const struct edit_folder *parent = entry->folder;
    out->path_len = entry->path.len;
    out->depth = parent->depth + 1;
    if (out->depth > TREE_MAX_DEPTH)
        return fail(err, ERR_INVALID, "folders are nested more than %d deep", TREE_MAX_DEPTH);
    if (S_ISDIR(entry->old.st_mode) && (out->old = tree_enter(parent->old.fd, entry->name)).fd < 0)
        return fail_errno(err, "cannot open a folder");
    if (S_ISDIR(entry->real.st_mode))
        out->real =
            openat(parent->real, entry->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return out->real >= 0 || !S_ISDIR(entry->real.st_mode) ||
           fail_errno(err, "cannot open a folder");
}

void edit_close(struct edit_folder *folder)
{
    tree_leave(&folder->old);
    closep(&folder->real);
}

static bool uncount_entry(void *state, struct tree_entry *entry, struct error *err)
{
    (void)err;
    layer_count(state, &entry->status, -1);
    return true;
}

bool edit_uncount(struct edit *edit, const struct edit_entry *entry, struct error *err)
{
    if (entry->old.st_mode)
        layer_count(&edit->state, &entry->old, -1);
    if (!S_ISDIR(entry->old.st_mode))
        return true;
    CLEANUP(tree_leave) struct tree_folder old = tree_enter(entry->folder->old.fd, entry->name);
    return old.fd < 0 ? fail_errno(err, "cannot open a folder")
                      : tree_walk(old.fd, uncount_entry, &edit->state, err);
}

bool edit_remove(struct edit *edit, const struct edit_entry *entry, struct error *err)
{
    journal_remove(&edit->journal, entry->name);
    return edit_uncount(edit, entry, err);
}

bool edit_whiteout(struct edit *edit, const struct edit_entry *entry, struct error *err)
{
    edit->state.entries++;
    return edit_uncount(edit, entry, err) && journal_whiteout(&edit->journal, entry->name, err);
}

void edit_enter(struct edit *edit, const struct edit_entry *entry, const struct stat *status)
{
    if (entry->old.st_mode)
        layer_count(&edit->state, &entry->old, -1);
    edit->state.entries++;
    journal_enter(&edit->journal, entry->name, status);
}
