/* drop - session_drop(): take paths out of a layer. */
#include "executor/staging/edit.h"
#include "executor/staging/session.h"
#include "executor/system/dir.h"

#include <errno.h>
#include <string.h>

#define DROP_BYTES (1024 * MIB)

struct paths {
    struct str *items;
    size_t count;
};

struct drop {
    struct edit edit;
    struct arena arena;
    struct paths named, leading; /* sorted. The second: the folders on the way to the first */
    struct paths emptied;        /* those of them that go too */
    struct buf bases;            /* new ones */
    struct sandbox_user owner;
    enum drop_reason reason;
};

static void sort(struct paths *paths)
{
    paths->count = str_sort(paths->items, paths->count).count;
}

static bool has(struct paths paths, struct str path)
{
    return str_sorted_has((struct str_list){paths.items, paths.count}, path);
}

/* Whether it has the path, or a folder above it. */
static bool covers(struct paths paths, struct str path)
{
    for (size_t len = 0; len <= path.len; len++)
        if ((len == 0 || len == path.len || path.ptr[len] == '/') &&
            has(paths, str_slice(path, 0, len)))
            return true;
    return false;
}

static bool add(struct drop *drop, struct paths *paths, struct str path, struct error *err)
{
    struct str *added = ARENA_PUSH(&drop->arena, paths->items, paths->count, err);
    return added && arena_copy(&drop->arena, path, added, err);
}

static bool index_paths(struct drop *drop, struct str_list paths, struct error *err)
{
    for (const struct str *path = paths.items; path < paths.items + paths.count; path++) {
        if (!add(drop, &drop->named, *path, err))
            return false;
        for (size_t len = 0; len < path->len; len++)
            if (path->ptr[len] == '/' && !add(drop, &drop->leading, str_slice(*path, 0, len), err))
                return false;
    }
    sort(&drop->named);
    sort(&drop->leading);
    return true;
}

static bool drop_entries(struct drop *drop, const struct edit_folder *folder, bool is_deleted,
                         bool *kept, struct error *err);

/* For a folder on the way to a named path. A deleted one comes back, with a whiteout for each of
 * its other entries. */
// NOLINTNEXTLINE(misc-no-recursion): edit_open() caps the depth
static bool drop_beneath(struct drop *drop, const struct edit_entry *entry, bool *kept,
                         struct error *err)
{
    const bool is_deleted = !S_ISDIR(entry->old.st_mode), is_real = S_ISDIR(entry->real.st_mode);
    if (is_deleted && !is_real)
        return add(drop, &drop->emptied, entry->path, err) && edit_remove(&drop->edit, entry, err);

    struct stat status = is_deleted ? entry->real : entry->old;
    if (is_deleted) {
        status.st_uid = drop->owner.uid;
        status.st_gid = drop->owner.gid;
    }
    CLEANUP(edit_close) struct edit_folder folder = EDIT_NO_FOLDER;
    struct journal *journal = &drop->edit.journal;
    const size_t steps_before = journal->steps.len;
    bool has_entries = false;
    edit_enter(&drop->edit, entry, &status);
    if (!edit_open(entry, &folder, err) ||
        !drop_entries(drop, &folder, is_deleted, &has_entries, err))
        return false;
    journal_leave(journal);

    const bool is_as_real = is_real && !((status.st_mode ^ entry->real.st_mode) & ACCESSPERMS);
    if (!has_entries && (is_as_real || !entry->real.st_mode)) {
        journal->steps.len = steps_before; /* none of them brought a file */
        journal_remove(journal, entry->name);
        drop->edit.state.entries--;
        return add(drop, &drop->emptied, entry->path, err);
    }
    if (is_as_real) /* perhaps since it has just been applied */
        layer_put_base(&drop->bases, &(struct layer_base){entry->path, .mode = status.st_mode});
    *kept = true;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): edit_open() caps the depth
static bool drop_entry(struct drop *drop, const struct edit_entry *entry, bool is_deleted,
                       bool *kept, struct error *err)
{
    if (has(drop->named, entry->path) || has(drop->named, STR("")))
        return edit_remove(&drop->edit, entry, err);
    const bool is_gone =
        is_deleted || (drop->reason == DROP_DISCARDED && layer_is_whiteout(&entry->old));
    if (has(drop->leading, entry->path) &&
        (S_ISDIR(entry->old.st_mode) ||
         (is_gone && (S_ISDIR(entry->real.st_mode) || !entry->real.st_mode))))
        return drop_beneath(drop, entry, kept, err);
    *kept = true;
    return !is_deleted || edit_whiteout(&drop->edit, entry, err);
}

// NOLINTNEXTLINE(misc-no-recursion): edit_open() caps the depth
static bool drop_entries(struct drop *drop, const struct edit_folder *folder, bool is_deleted,
                         bool *kept, struct error *err)
{
    CLEANUP(closedirp) DIR *listing = dir_list(is_deleted ? folder->real : folder->old.fd, ".");
    struct edit_entry entry;
    for (const struct dirent *each; (each = dir_next(listing));)
        if (!edit_find(&drop->edit, folder, each->d_name, &entry, err) ||
            !drop_entry(drop, &entry, is_deleted, kept, err))
            return false;
    return errno == 0 || fail_errno(err, "cannot list a folder");
}

static bool write_bases(struct drop *drop, const struct layer *layer, struct error *err)
{
    CLEANUP(buf_release) struct buf all = buf_with_limit(DROP_BYTES);
    struct layer_bases old;
    struct str text;
    if (!layer_read_bases(layer, &drop->arena, &old, err) || !buf_finish(&drop->bases, &text, err))
        return false;
    sort(&drop->emptied);
    for (const struct layer_base *base = old.items; base < old.items + old.count; base++)
        if (!covers(drop->named, base->path) && !covers(drop->emptied, base->path))
            layer_put_base(&all, base);
    buf_add(&all, text);
    drop->edit.state.bases_len = (int64_t)all.len;
    return buf_finish(&all, &text, err) &&
           layer_write_file(drop->edit.journal.folder, LAYER_BASES, text, err);
}

static void drop_release(struct drop *drop)
{
    edit_release(&drop->edit);
    arena_release(&drop->arena);
    buf_release(&drop->bases);
}

bool session_drop(struct session *session, struct layer *layer, struct str_list paths,
                  enum drop_reason reason, struct error *err)
{
    CLEANUP(drop_release)
    struct drop drop = {EDIT_NONE, arena_with_limit(DROP_BYTES),
                        .bases = buf_with_limit(DROP_BYTES), .owner = sandbox_host_user(),
                        .reason = reason};
    CLEANUP(edit_close) struct edit_folder top = EDIT_NO_FOLDER;
    bool kept = false;
    return journal_settle(session->folder, err) && index_paths(&drop, paths, err) &&
           edit_begin(session->folder, layer, &drop.edit, &top, err) &&
           drop_entries(&drop, &top, false, &kept, err) && write_bases(&drop, layer, err) &&
           journal_finish(&drop.edit.journal, &drop.edit.state, err) &&
           journal_commit(session->folder, err) && journal_settle(session->folder, err) &&
           layer_read_state(layer, err);
}
