#include "executor/staging/merge.h"

#include "common/io.h"
#include "common/log.h"
#include "executor/staging/edit.h"
#include "executor/staging/git.h"
#include "executor/staging/git_index.h"
#include "executor/system/dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define BASES_BYTES (512 * MIB)

struct merge {
    struct edit edit;
    const struct sandbox_overlay *overlay;
    struct timespec began; /* the job */
    int64_t disk;
    struct layer_state copied; /* alone, so that nothing too big is ever written */
    struct buf bases;
    const struct layer *layer;
};

/* A folder of the job's. */
struct source {
    int fd;
    bool is_whole; /* it does not add to what is beneath it, but replaces that */
    bool is_based; /* an earlier job deleted the real one, which noted all the bases in it */
    bool in_view;  /* it is the overlay's own, and not the upper folder's */
};

static bool is_before(struct timespec a, struct timespec b)
{
    return a.tv_sec < b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec < b.tv_nsec);
}

/* Whether git has only replaced the index, by one with the same entries, since the job began. */
static bool is_refreshed(const struct merge *merge, const struct layer_base *base)
{
    struct stat first;
    return str_equal(base->path, merge->layer->index_path) &&
           fstat(merge->layer->index, &first) == 0 && is_before(first.st_mtim, merge->began) &&
           strcmp(git_index_digest_found(merge->layer->index).hex, base->sha256.hex) == 0;
}

static void note_base(struct merge *merge, const struct edit_entry *entry)
{
    if (entry->old.st_mode || !entry->real.st_mode)
        return;
    const struct git_view view = {.layer = -1, .real = entry->folder->real};
    struct layer_base base = {entry->path, .mode = entry->real.st_mode};
    if (git_is_index(entry->path))
        base.sha256 = git_index_digest(view, str_from(entry->name));
    if (!base.sha256.hex[0])
        base.sha256 = layer_hash(view.real, entry->name);
    /* The job may have read it before such a change. Its time is asked for after the hashing. */
    struct stat now;
    if (fstatat(entry->folder->real, entry->name, &now, AT_SYMLINK_NOFOLLOW) < 0 ||
        (!is_before(now.st_ctim, merge->began) && !is_refreshed(merge, &base)))
        base.sha256 = (struct digest){0};
    layer_put_base(&merge->bases, &base);
}

/* For an entry that is about to hide the real one, and all beneath it. What lies too deep or cannot
 * be listed gets no base, so it can never be deleted for real. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than TREE_MAX_DEPTH
static bool note_bases(struct merge *merge, const struct edit_entry *entry, struct error *err)
{
    note_base(merge, entry);
    if (!S_ISDIR(entry->real.st_mode) || (entry->old.st_mode && !S_ISDIR(entry->old.st_mode)) ||
        entry->folder->depth == TREE_MAX_DEPTH)
        return true;
    CLEANUP(edit_close) struct edit_folder folder = EDIT_NO_FOLDER;
    if (!edit_open(entry, &folder, err))
        return false;
    CLEANUP(closedirp) DIR *listing = dir_list(folder.real, ".");
    struct edit_entry inner;
    for (const struct dirent *each; (each = dir_next(listing));)
        if (!edit_find(&merge->edit, &folder, each->d_name, &inner, err) ||
            !note_bases(merge, &inner, err))
            return false;
    return true;
}

static bool delete_entry(struct merge *merge, struct source source, const struct edit_entry *entry,
                         struct error *err)
{
    return (source.is_based || note_bases(merge, entry, err)) &&
           (entry->real.st_mode ? edit_whiteout : edit_remove)(&merge->edit, entry, err);
}

/* Deletes what the layer's folder, or else the real one, has and the job's has not. */
static bool delete_missing(struct merge *merge, struct source source,
                           const struct edit_folder *folder, bool of_layer, struct error *err)
{
    const int listed = of_layer ? folder->old.fd : folder->real;
    if (listed < 0)
        return true;
    CLEANUP(closedirp) DIR *listing = dir_list(listed, ".");
    struct edit_entry entry;
    struct stat status;
    for (const struct dirent *each; (each = dir_next(listing));) {
        if (fstatat(source.fd, each->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            continue;
        if (errno != ENOENT)
            break;
        if (!edit_find(&merge->edit, folder, each->d_name, &entry, err) ||
            ((of_layer || !entry.old.st_mode) && !delete_entry(merge, source, &entry, err)))
            return false;
    }
    return errno == 0 || fail_errno(err, "cannot list a folder");
}

/* Overlayfs says in an attribute that a folder was made anew, or was moved here. */
static bool read_mark(const struct merge *merge, int folder, const char *mark, bool *out,
                      struct error *err)
{
    char name[32];
    snprintf(name, sizeof name, "%s.overlay.%s", merge->overlay->by_root ? "trusted" : "user",
             mark);
    *out = fgetxattr(folder, name, NULL, 0) >= 0;
    return *out || errno == ENODATA || fail_errno(err, "cannot read a folder's attributes");
}

static bool merge_entries(struct merge *merge, struct source source,
                          const struct edit_folder *folder, struct error *err);

// NOLINTNEXTLINE(misc-no-recursion): edit_open() caps the depth
static bool merge_folder(struct merge *merge, struct source parent, const struct edit_entry *entry,
                         const struct stat *status, struct error *err)
{
    CLEANUP(edit_close) struct edit_folder folder = EDIT_NO_FOLDER;
    CLEANUP(tree_leave) struct tree_folder changed = tree_enter(parent.fd, entry->name);
    bool is_new = false, was_moved = false;
    if (changed.fd < 0)
        return fail_errno(err, "cannot open a folder");
    if (!edit_open(entry, &folder, err) ||
        (!parent.in_view &&
         (!read_mark(merge, changed.fd, "opaque", &is_new, err) ||
          (merge->overlay->by_root && !read_mark(merge, changed.fd, "redirect", &was_moved, err)))))
        return false;
    /* Its files are still where it was, so it is copied as the job saw it. */
    if (was_moved) {
        tree_leave(&changed);
        if ((changed = tree_enter(merge->overlay->view, entry->path.ptr)).fd < 0)
            return fail_errno(err, "cannot open a folder");
    }
    if (!parent.is_based)
        note_base(merge, entry);
    const bool was_deleted = entry->old.st_mode && !S_ISDIR(entry->old.st_mode);
    const struct source source = {changed.fd, parent.is_whole || is_new || was_moved || was_deleted,
                                  parent.is_based || was_deleted, parent.in_view || was_moved};
    edit_enter(&merge->edit, entry, status);
    if (!merge_entries(merge, source, &folder, err))
        return false;
    journal_leave(&merge->edit.journal);
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): edit_open() caps the depth
static bool merge_entry(struct merge *merge, struct source source, const struct edit_entry *entry,
                        struct error *err)
{
    struct stat status;
    if (fstatat(source.fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "cannot reach a file");
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return delete_entry(merge, source, entry, err);
    layer_count(&merge->copied, &status, 1);
    if (!layer_fits(&merge->copied, merge->disk))
        return false;
    if (S_ISDIR(status.st_mode))
        return merge_folder(merge, source, entry, &status, err);
    layer_count(&merge->edit.state, &status, 1);
    return (source.is_based || note_bases(merge, entry, err)) &&
           edit_uncount(&merge->edit, entry, err) &&
           journal_copy(&merge->edit.journal, source.fd, entry->name, &status, err);
}

// NOLINTNEXTLINE(misc-no-recursion): edit_open() caps the depth
static bool merge_entries(struct merge *merge, struct source source,
                          const struct edit_folder *folder, struct error *err)
{
    CLEANUP(closedirp) DIR *listing = dir_list(source.fd, ".");
    struct edit_entry entry;
    for (const struct dirent *each; (each = dir_next(listing));)
        if (!edit_find(&merge->edit, folder, each->d_name, &entry, err) ||
            !merge_entry(merge, source, &entry, err))
            return false;
    if (errno)
        return fail_errno(err, "cannot list a folder");
    return !source.is_whole || (delete_missing(merge, source, folder, true, err) &&
                                delete_missing(merge, source, folder, false, err));
}

/* They count only once the new state does. */
static bool append_bases(struct merge *merge, const struct layer *layer, struct error *err)
{
    struct str bases;
    if (!buf_finish(&merge->bases, &bases, err))
        return false;
    if (!bases.len)
        return true;
    merge->edit.state.bases_len += (int64_t)bases.len;
    CLEANUP(closep)
    const int fd = openat(layer->folder, LAYER_BASES, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || lseek(fd, layer->state.bases_len, SEEK_SET) < 0)
        return fail_errno(err, "cannot write");
    return io_write_all(fd, bases, err) && (fsync(fd) == 0 || fail_errno(err, "cannot write"));
}

static void merge_release(struct merge *merge)
{
    edit_release(&merge->edit);
    buf_release(&merge->bases);
}

static bool prepare_layer(const struct session *session, const struct layer *layer,
                          const struct sandbox_overlay *overlay, struct timespec began,
                          int64_t disk, bool *full, struct error *err)
{
    CLEANUP(tree_leave) struct tree_folder upper = tree_enter(overlay->upper, ".");
    CLEANUP(closedirp) DIR *listing = upper.fd < 0 ? NULL : dir_list(upper.fd, ".");
    if (!dir_next(listing))
        return errno == 0 || fail_errno(err, "cannot list the job's changes");

    CLEANUP(merge_release)
    struct merge merge = {EDIT_NONE,     overlay, began, disk, .bases = buf_with_limit(BASES_BYTES),
                          .layer = layer};
    CLEANUP(edit_close) struct edit_folder top = EDIT_NO_FOLDER;
    const bool merged = edit_begin(session->folder, layer, &merge.edit, &top, err) &&
                        merge_entries(&merge, (struct source){.fd = upper.fd}, &top, err);
    *full = !layer_fits(merged ? &merge.edit.state : &merge.copied, disk);
    if (*full)
        return fail(err, ERR_INVALID, "there is more than the limit `disk` allows");
    return merged && append_bases(&merge, layer, err) &&
           journal_finish(&merge.edit.journal, &merge.edit.state, err);
}

bool merge_prepare(struct session *session, const struct sandbox *sandbox, int64_t disk, bool *full,
                   struct error *err)
{
    REQUIRE(sandbox->overlay_count == session->layer_count);
    if (sandbox->is_lost)
        return fail(err, ERR_INTERNAL, "its sandbox was lost");
    for (size_t i = 0; i < session->layer_count; i++)
        if (!prepare_layer(session, &session->layers[i], &sandbox->overlays[i], session->taken_at,
                           disk, full, err))
            return false;
    return true;
}

bool merge_commit(struct session *session, struct error *err)
{
    if (!journal_commit(session->folder, err))
        return false;
    struct error why;
    if (!journal_settle(session->folder, &why))
        log_warning("%s; the session's next job will try again", why.text);
    return true;
}

bool merge_expect_durable(const struct session *session, struct error *err)
{
    for (size_t i = 0; i < session->layer_count; i++)
        if (!layer_write_file(session->layers[i].folder, LAYER_UNMERGED, STR(""), err))
            return false;
    return true;
}

bool merge_abandon_durable(const struct session *session, struct error *err)
{
    for (size_t i = 0; i < session->layer_count; i++) {
        const struct layer *layer = &session->layers[i];
        const bool was_there = unlinkat(layer->folder, LAYER_UNMERGED, 0) == 0;
        if (was_there ? fsync(layer->folder) < 0 || !layer_clear_scratch(layer) : errno != ENOENT)
            return fail_errno(err, "cannot write the session's layer");
    }
    return true;
}

/* Sets *found if the layer has unmerged changes. */
static bool prepare_durable(const struct session *session, const struct layer *layer, bool *found,
                            struct error *err)
{
    struct stat begun;
    if (fstatat(layer->folder, LAYER_UNMERGED, &begun, 0) < 0)
        return errno == ENOENT || fail_errno(err, "cannot read the session's layer");
    *found = true;
    CLEANUP(closep)
    const int upper =
        tree_open(layer->folder, SANDBOX_LAYER_SCRATCH "/" SANDBOX_LAYER_UPPER, O_PATH);
    if (upper < 0)
        return errno == ENOENT || fail_errno(err, "cannot open the job's changes");
    const struct sandbox_overlay overlay = {upper, .view = -1, .by_root = geteuid() == 0};
    return prepare_layer(session, layer, &overlay, begun.st_mtim, INT64_MAX / 2, &(bool){0}, err);
}

bool merge_durable(struct session *session, struct error *err)
{
    bool found = false;
    for (size_t i = 0; i < session->layer_count; i++)
        if (!prepare_durable(session, &session->layers[i], &found, err))
            return fail_context(err, "cannot take in the changes of the last run");
    if (!found)
        return true;
    if (!journal_commit(session->folder, err) || !journal_settle(session->folder, err))
        return false;
    for (size_t i = 0; i < session->layer_count; i++)
        if (!layer_read_state(&session->layers[i], err))
            return false;
    return merge_abandon_durable(session, err);
}
