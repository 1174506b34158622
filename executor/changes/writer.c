#include "executor/changes/writer.h"

#include "executor/changes/plan.h"
#include "executor/system/attributes.h"
#include "executor/system/path_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct writer {
    int folder, journal;
    struct plan plan;
    size_t *tops; /* for each step, the outermost one that replaces it; often itself */
};

enum side { IN_PLACE, NEW, OLD };

/* Where one side of a step is, beneath its root. */
struct place {
    char path[PATH_MAX];
};

static struct place place_of(const struct writer *writer, size_t index, enum side side)
{
    struct place place;
    const struct str path = writer->plan.steps[index].path;
    const size_t top = writer->tops[index], top_len = writer->plan.steps[top].path.len;
    const char *slash = memrchr(path.ptr, '/', top_len);
    if (side == IN_PLACE)
        snprintf(place.path, sizeof place.path, "%s", path.ptr);
    else
        snprintf(place.path, sizeof place.path, "%.*s.warden-%s-%zu.%s%s",
                 slash ? (int)(slash - path.ptr) + 1 : 0, path.ptr, writer->plan.token.ptr, top,
                 side == NEW ? "new" : "old", path.ptr + top_len);
    return place;
}

static const char *name_of(const struct place *place)
{
    const char *slash = strrchr(place->path, '/');
    return slash ? slash + 1 : place->path;
}

static int root_of(const struct writer *writer, size_t index)
{
    return writer->plan.roots[writer->plan.steps[index].root].fd;
}

static int open_parent(const struct writer *writer, size_t index, struct place place, int flags)
{
    place.path[name_of(&place) - place.path] = '\0';
    return entry_find(root_of(writer, index), place.path, flags | O_DIRECTORY);
}

static bool is_top(const struct writer *writer, size_t index)
{
    return writer->tops[index] == index && !plan_keeps_folder(&writer->plan.steps[index]);
}

static bool exists(int folder, const char *path)
{
    CLEANUP(closep) const int handle = entry_find(folder, path, O_PATH);
    return handle >= 0 || (folder >= 0 && !entry_is_unreachable(errno));
}

/* While we work, every folder in the plan lets its owner in. */
static struct entry opened(struct entry entry)
{
    entry.mode |= S_ISDIR(entry.mode) ? S_IRWXU : 0;
    return entry;
}

static bool fail_changed(void)
{
    errno = ESTALE;
    return false;
}

/* Changes the folder's permissions only if they are those of `from`. */
static bool change_mode(const struct writer *writer, size_t index, mode_t from, mode_t to)
{
    if (!S_ISDIR(from) || !((from ^ to) & ACCESSPERMS))
        return true;
    struct stat status;
    CLEANUP(closep)
    const int handle = entry_find(root_of(writer, index), writer->plan.steps[index].path.ptr,
                                  O_PATH | O_DIRECTORY);
    if (handle < 0 || fstat(handle, &status) < 0)
        return false;
    if ((status.st_mode ^ from) & ACCESSPERMS)
        return fail_changed();
    const mode_t special = status.st_mode & (S_ISUID | S_ISGID | S_ISVTX);
    return chmod(path_fd_path(handle).text, special | (to & ACCESSPERMS)) == 0;
}

static bool refuse_stranger(void *context, size_t root, struct str path)
{
    (void)context, (void)root, (void)path;
    return fail_changed();
}

/* Whether a top step and all beneath it are on this side exactly as before, or as after. */
static bool is_intact(const struct writer *writer, size_t top, enum side side, bool is_after)
{
    for (size_t i = top; i < writer->plan.count && writer->tops[i] == top; i++) {
        const struct step *step = &writer->plan.steps[i];
        const struct entry wanted = opened(is_after ? step->after : step->before);
        const struct place place = place_of(writer, i, side);
        struct entry now;
        if (!wanted.mode)
            continue;
        if (!entry_read(root_of(writer, i), place.path, NULL, NULL, &now))
            return false;
        if (!entry_equal(&now, &wanted))
            return fail_changed();
        if (S_ISDIR(now.mode) &&
            !plan_find_strangers(&writer->plan, i, place.path, refuse_stranger, NULL))
            return false;
    }
    return true;
}

/* Renames a top step from one side to another, and never over anything. */
static bool move(const struct writer *writer, size_t top, enum side from, enum side to)
{
    const struct place source = place_of(writer, top, from), target = place_of(writer, top, to);
    CLEANUP(closep) const int parent = open_parent(writer, top, source, O_PATH);
    if (parent < 0)
        return false;
    if (renameat2(parent, name_of(&source), parent, name_of(&target), RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL) /* as on NFS, which lacks the flag */
        return false;
    if (exists(parent, name_of(&target)))
        return fail_changed();
    return renameat(parent, name_of(&source), parent, name_of(&target)) == 0;
}

/* Makes the names on this side durable. A folder that is gone or closed to us is passed over. */
static bool sync_folders(const struct writer *writer, enum side side, struct error *err)
{
    struct stat status, last = {0};
    for (size_t i = 0; i < writer->plan.count; i++) {
        CLEANUP(closep)
        const int parent = open_parent(writer, i, place_of(writer, i, side), O_RDONLY);
        if (parent < 0 || fstat(parent, &status) < 0 ||
            (status.st_ino == last.st_ino && status.st_dev == last.st_dev))
            continue;
        if (fsync(parent) < 0 && errno != EINVAL)
            return plan_fail(&writer->plan, &writer->plan.steps[i], "flush the folder of", err);
        last = status;
    }
    return true;
}

static bool advance(const struct writer *writer, const char *from, const char *to,
                    struct error *err)
{
    return (renameat(writer->folder, from, writer->folder, to) == 0 &&
            fsync(writer->folder) == 0) ||
           fail_errno(err, "cannot write the journal");
}

/* Checks what is there, and notes its owner and size for the way back. */
static bool look(const struct writer *writer, size_t index, struct step *reverse)
{
    const struct step *step = &writer->plan.steps[index];
    *reverse = *step;
    reverse->before = step->after;
    reverse->after = step->before;
    if (!step->before.mode)
        return true;
    const int root = root_of(writer, index);
    if (!entry_read(root, step->path.ptr, NULL, NULL, &reverse->after))
        return false;
    if (!entry_equal(&reverse->after, &step->before))
        return fail_changed();
    /* What is in a folder that goes is removed after the commit, when it is too late to fail. */
    return change_mode(writer, index, step->before.mode, opened(step->before).mode) &&
           (!S_ISDIR(step->before.mode) || plan_keeps_folder(step) ||
            plan_skip(&writer->plan, index) == index + 1 ||
            faccessat(root, step->path.ptr, W_OK | X_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0);
}

static bool write_reverse(const struct writer *writer, struct plan reverse, struct error *err)
{
    reverse.kind = writer->plan.kind == PLAN_APPLY ? PLAN_UNDO : PLAN_UNDONE;
    reverse.count = reverse.kind == PLAN_UNDO ? reverse.count : 0;
    CLEANUP(closep)
    int fd = openat(writer->folder, WRITER_REVERSE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || !plan_write(&reverse, fd, err))
        return fail_errno(err, "cannot write the record for undoing it");
    for (size_t i = 0; i < reverse.count; i++) {
        const struct step *step = &reverse.steps[i];
        struct entry copied;
        if (step->after.size &&
            !(entry_read(root_of(writer, i), step->path.ptr, entry_to_fd, &fd, &copied) &&
              (entry_equal(&copied, &step->after) || fail_changed())))
            return plan_fail(&reverse, step, "keep a copy of", err);
    }
    return fsync(fd) == 0 || fail_errno(err, "cannot write the record for undoing it");
}

/* Only root can give a file away. Others can still choose among their groups. */
static bool set_owner(int handle, const struct entry *entry)
{
    const uid_t owner = geteuid() == 0 ? entry->owner : ENTRY_NO_OWNER;
    return fchownat(handle, "", owner, entry->group, AT_EMPTY_PATH) == 0 || errno == EPERM ||
           errno == EINVAL;
}

static bool make_file(const struct writer *writer, size_t index, int parent, const char *name,
                      const struct entry *entry)
{
    const struct step *step = &writer->plan.steps[index];
    CLEANUP(closep) int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || !entry_read_stored(entry, writer->journal, step->offset, entry_to_fd, &fd))
        return false;
    CLEANUP(closep)
    const int old =
        S_ISREG(step->before.mode) ? entry_open(root_of(writer, index), step->path.ptr) : -1;
    if (old >= 0)
        attributes_copy(old, fd);
    struct stat made;
    if (!set_owner(fd, entry) || fstat(fd, &made) < 0)
        return false;
    /* Only an undo has set-ID bits, which were given for one owner. */
    const bool is_theirs = made.st_uid == entry->owner && made.st_gid == entry->group;
    return fchmod(fd, entry->mode & (is_theirs ? ALLPERMS : ACCESSPERMS)) == 0 && fsync(fd) == 0;
}

static bool make_link(const struct writer *writer, size_t index, int parent, const char *name,
                      const struct entry *entry)
{
    CLEANUP(buf_release) struct buf bytes = buf_with_limit(PATH_MAX);
    struct str target;
    struct error ignored;
    if (!entry_read_stored(entry, writer->journal, writer->plan.steps[index].offset, entry_to_buf,
                           &bytes) ||
        !buf_finish(&bytes, &target, &ignored) || symlinkat(target.ptr, parent, name) < 0)
        return false;
    struct stat status;
    CLEANUP(closep) const int handle = entry_find(parent, name, O_PATH);
    return handle >= 0 && fstat(handle, &status) == 0 &&
           ((S_ISLNK(status.st_mode) && status.st_nlink == 1) || fail_changed()) &&
           set_owner(handle, entry);
}

static bool make_folder(int parent, const char *name, const struct entry *entry)
{
    struct stat status;
    if (mkdirat(parent, name, 0700) < 0)
        return false;
    CLEANUP(closep) const int fd = entry_find(parent, name, O_DIRECTORY);
    return fd >= 0 && fstat(fd, &status) == 0 && set_owner(fd, entry) &&
           fchmod(fd, (opened(*entry).mode & ALLPERMS) | (status.st_mode & S_ISGID)) == 0;
}

static bool make_new(const struct writer *writer, size_t index, const struct entry *old)
{
    const struct step *step = &writer->plan.steps[index];
    if (!step->after.mode || plan_keeps_folder(step))
        return true;
    const struct place place = place_of(writer, index, NEW);
    struct stat folder;
    CLEANUP(closep) const int parent = open_parent(writer, index, place, O_PATH);
    if (parent < 0 || fstat(parent, &folder) < 0)
        return false;
    struct entry entry = step->after;
    if (entry.owner == ENTRY_NO_OWNER) {
        entry.owner = old->mode ? old->owner : folder.st_uid;
        entry.group = old->mode ? old->group : geteuid() == 0 ? folder.st_gid : (gid_t)-1;
    }
    if (S_ISDIR(entry.mode))
        return make_folder(parent, name_of(&place), &entry);
    errno = EINVAL;
    return S_ISLNK(entry.mode)
               ? make_link(writer, index, parent, name_of(&place), &entry)
               : S_ISREG(entry.mode) && make_file(writer, index, parent, name_of(&place), &entry);
}

static bool swap(const struct writer *writer, size_t index)
{
    const struct step *step = &writer->plan.steps[index];
    if (plan_keeps_folder(step))
        return change_mode(writer, index, opened(step->before).mode, opened(step->after).mode);
    return !is_top(writer, index) || ((!step->before.mode || move(writer, index, IN_PLACE, OLD)) &&
                                      (!step->after.mode || move(writer, index, NEW, IN_PLACE)) &&
                                      is_intact(writer, index, OLD, false));
}

static bool fail_step(const struct writer *writer, size_t index, struct error *err)
{
    const bool has_changed = errno == ESTALE || errno == EEXIST || entry_is_unreachable(errno);
    plan_fail(&writer->plan, &writer->plan.steps[index], "change", err);
    char *cause = strrchr(err->text, ':');
    if (has_changed && cause)
        snprintf(cause, sizeof err->text - (size_t)(cause - err->text),
                 ": something else changed it meanwhile");
    return false;
}

static bool carry_out(const struct writer *writer, struct arena *arena, struct error *err)
{
    const struct plan *plan = &writer->plan;
    struct plan reverse = *plan;
    if (!(reverse.steps = ARENA_NEW(arena, struct step, plan->count, err)) ||
        !advance(writer, WRITER_PLAN, WRITER_PREPARING, err))
        return false;
    for (size_t i = 0; i < plan->count; i++)
        if (!look(writer, i, &reverse.steps[i]))
            return fail_step(writer, i, err);
    if (!write_reverse(writer, reverse, err))
        return false;
    for (size_t i = 0; i < plan->count; i++)
        if (!make_new(writer, i, &reverse.steps[i].after))
            return fail_step(writer, i, err);
    if (!sync_folders(writer, NEW, err) || !advance(writer, WRITER_PREPARING, WRITER_SWAPPING, err))
        return false;
    for (size_t i = 0; i < plan->count; i++)
        if (!swap(writer, i))
            return fail_step(writer, i, err);
    return sync_folders(writer, IN_PLACE, err) &&
           advance(writer, WRITER_REVERSE, plan->record.ptr, err);
}

/* If somebody has changed the new meanwhile, it stays, and the old stays beside it. */
static bool swap_back(const struct writer *writer, size_t index)
{
    const struct step *step = &writer->plan.steps[index];
    const int root = root_of(writer, index);
    if (plan_keeps_folder(step))
        change_mode(writer, index, opened(step->after).mode, opened(step->before).mode);
    if (!is_top(writer, index) || root < 0)
        return true;
    const bool is_swapped = step->after.mode && !exists(root, place_of(writer, index, NEW).path);
    if (is_swapped && is_intact(writer, index, IN_PLACE, true) &&
        !move(writer, index, IN_PLACE, NEW))
        return false;
    return !step->before.mode || !exists(root, place_of(writer, index, OLD).path) ||
           move(writer, index, OLD, IN_PLACE) || errno == EEXIST || errno == ESTALE;
}

/* Removes the side that has lost, name by name, and gives the folders of the other their modes. */
static void clear_away(const struct writer *writer, enum side side)
{
    for (size_t i = writer->plan.count; i-- > 0;) {
        const struct step *step = &writer->plan.steps[i];
        const struct entry *lost = side == OLD ? &step->before : &step->after;
        const struct entry *kept = side == OLD ? &step->after : &step->before;
        const struct place place = place_of(writer, i, side);
        if (lost->mode && !plan_keeps_folder(step)) {
            CLEANUP(closep) const int parent = open_parent(writer, i, place, O_PATH);
            unlinkat(parent, name_of(&place), S_ISDIR(lost->mode) ? AT_REMOVEDIR : 0);
        }
        change_mode(writer, i, opened(*kept).mode, kept->mode);
    }
}

static bool tell_layers(const struct plan *plan, struct error *err)
{
    for (size_t i = 0; i < plan->root_count; i++) {
        CLEANUP(closep) const int layer = open(plan->roots[i].layer.ptr, O_DIRECTORY | O_CLOEXEC);
        if ((layer < 0 || renameat(layer, WRITER_APPLYING, layer, WRITER_APPLIED) < 0 ||
             fsync(layer) < 0) &&
            errno != ENOENT)
            return fail_errno(err, "cannot tell the session");
    }
    return true;
}

static bool settle(const struct writer *writer, struct error *err)
{
    const bool is_swapping = exists(writer->folder, WRITER_SWAPPING);
    const bool is_committed = is_swapping && !exists(writer->folder, WRITER_REVERSE);
    if (is_swapping && !is_committed) {
        for (size_t i = writer->plan.count; i-- > 0;)
            if (!swap_back(writer, i))
                return plan_fail(&writer->plan, &writer->plan.steps[i], "put back", err);
        if (!sync_folders(writer, IN_PLACE, err) ||
            !advance(writer, WRITER_SWAPPING, WRITER_PREPARING, err))
            return false;
    }
    clear_away(writer, is_committed ? OLD : NEW);
    if (!sync_folders(writer, IN_PLACE, err) || (is_committed && !tell_layers(&writer->plan, err)))
        return false;
    unlinkat(writer->folder, WRITER_REVERSE, 0);
    return unlinkat(writer->folder, is_committed ? WRITER_SWAPPING : WRITER_PREPARING, 0) == 0 ||
           errno == ENOENT || fail_errno(err, "cannot remove the journal");
}

bool writer_run(int folder, struct error *err)
{
    const bool is_new = exists(folder, WRITER_PLAN);
    const char *name = is_new                            ? WRITER_PLAN
                       : exists(folder, WRITER_SWAPPING) ? WRITER_SWAPPING
                                                         : WRITER_PREPARING;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(PLAN_ARENA_BYTES);
    CLEANUP(closep) const int journal = entry_open(folder, name);
    if (journal < 0)
        return fail_errno(err, "cannot open the journal");
    struct writer writer = {.folder = folder, .journal = journal};
    const struct plan *plan = &writer.plan;
    if (!plan_read(&arena, journal, &writer.plan, err))
        return fail_context(err, "the journal");
    if (!plan_open_roots(&arena, &writer.plan, err) ||
        !(writer.tops = ARENA_NEW(&arena, size_t, plan->count, err)))
        return false;
    for (size_t i = 0; i < plan->count;) {
        const size_t top = i, end = plan_keeps_folder(&plan->steps[i]) ? i + 1 : plan_skip(plan, i);
        while (i < end)
            writer.tops[i++] = top;
    }
    const bool is_done = !is_new || carry_out(&writer, &arena, err);
    return settle(&writer, err) && is_done;
}
