#include "executor/changes/apply_store.h"

#include "common/io.h"
#include "common/log.h"
#include "common/spawn.h"
#include "executor/changes/writer.h"
#include "executor/host/host_paths.h"
#include "executor/system/await.h"
#include "executor/system/dir.h"
#include "executor/system/path_fd.h"
#include "executor/system/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define STUCK "stuck"
enum { TRY_LOCK_EVERY_MS = 5 };

static bool find_path(const struct config *config, char path[static PATH_MAX])
{
    const char *workspaces = config_text(config, "executor.workspaces");
    return workspaces ? snprintf(path, PATH_MAX, "%s/.applied", workspaces) < PATH_MAX
                      : host_paths_default_journal(path);
}

static int open_existing(const struct config *config)
{
    char path[PATH_MAX];
    return find_path(config, path) ? open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
}

static bool open_folder(const struct config *config, struct apply_store *store, struct error *err)
{
    char path[PATH_MAX];
    if (!find_path(config, path))
        return fail(err, ERR_INVALID,
                    "there is no folder for the journal; set HOME or executor.workspaces");
    if (!io_make_folders(path, 0700, err))
        return fail_context(err, "cannot use %s for the journal", path);
    struct stat status;
    if ((store->folder = open_existing(config)) < 0 || fstat(store->folder, &status) < 0)
        return fail_errno(err, "cannot use %s for the journal", path);
    /* Whoever can write a journal can have us write anywhere. */
    if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)))
        return fail(err, ERR_INVALID, "%s must belong to this user, with the mode 700", path);
    store->lock = openat(store->folder, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return store->lock >= 0 || fail_errno(err, "cannot open the lock in %s", path);
}

static bool has(int folder, const char *name)
{
    return faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_half_done(int folder)
{
    return has(folder, WRITER_PREPARING) || has(folder, WRITER_SWAPPING);
}

/* Waits for it even if the job is stopped, since the result has to be known. */
static bool run_writer(const struct apply_store *store, struct error *err)
{
    CLEANUP(closep) const int words = memfd_create("writer", MFD_CLOEXEC);
    /* Above the numbers that they get, so that none is overwritten before its turn. */
    CLEANUP(closep) const int folder = fcntl(store->folder, F_DUPFD_CLOEXEC, 4);
    CLEANUP(closep) const int lock = fcntl(store->lock, F_DUPFD_CLOEXEC, 4);
    CLEANUP(closep) const int output = fcntl(words, F_DUPFD_CLOEXEC, 4);
    pid_t pid = 0;
    if (folder < 0 || lock < 0 || output < 0 ||
        (errno = spawn_alone("/proc/self/exe", (char *[]){"warden-executor", WRITER_COMMAND, NULL},
                             (char *[]){NULL}, (int[]){folder, output, -1, lock}, 4, &pid)))
        return fail_errno(err, "cannot start the process that writes");
    int status = -1;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
    char text[sizeof err->text] = "";
    const bool has_spoken = pread(words, text, sizeof text - 1, 0) > 0;
    return status == 0 ||
           fail(err, ERR_INTERNAL, "%s", has_spoken ? text : "the process that writes was killed");
}

static bool clear_up(const struct apply_store *store, struct error *err)
{
    if (unlinkat(store->folder, WRITER_PLAN, 0) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot remove an old journal");
    return !is_half_done(store->folder) || run_writer(store, err) ||
           fail_context(err, "a change that was interrupted cannot be cleared up yet");
}

static const char *half_done_name(int folder)
{
    return has(folder, WRITER_SWAPPING) ? WRITER_SWAPPING : WRITER_PREPARING;
}

/* Makes room for other plans. The journal moves last: without the reverse it says "committed". */
static bool set_aside(int folder, struct error *err)
{
    char name[32];
    snprintf(name, sizeof name, STUCK "/%.16s", digest_random().hex);
    mkdirat(folder, STUCK, 0700);
    CLEANUP(closep)
    const int aside = mkdirat(folder, name, 0700) < 0 ? -1 : entry_find(folder, name, O_DIRECTORY);
    const char *journal = half_done_name(folder);
    return (aside >= 0 &&
            (!has(folder, WRITER_REVERSE) ||
             mknodat(aside, WRITER_REVERSE, S_IFREG | 0600, 0) == 0) &&
            syncfs(aside) == 0 && renameat(folder, journal, aside, journal) == 0) ||
           fail_errno(err, "cannot set the journal of an interrupted change aside");
}

/* One that cannot be read might be for any folder. */
static bool is_for(int aside, struct str host)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(PLAN_ARENA_BYTES);
    CLEANUP(closep) const int fd = entry_open(aside, half_done_name(aside));
    struct plan plan;
    struct error ignored;
    if (fd < 0 || !plan_read(&arena, fd, &plan, &ignored))
        return true;
    for (size_t i = 0; i < plan.root_count; i++)
        if (sandbox_spec_lies_in(host, plan.roots[i].host) ||
            sandbox_spec_lies_in(plan.roots[i].host, host))
            return true;
    return false;
}

static bool fail_stuck(int aside, struct error *err)
{
    char path[PATH_MAX];
    const struct error why = *err;
    return fail(err, ERR_INVALID,
                "an interrupted apply or undo has left the folder half changed (%.400s). Mend that "
                "and ask again; or put the folder right by hand, where .warden-*.old are the old "
                "files, and remove %s",
                why.text, realpath(path_fd_path(aside).text, path) ? path : "its journal");
}

bool apply_store_settle(const struct apply_store *store, struct str host, struct error *err)
{
    CLEANUP(closedirp) DIR *listing = dir_list(store->folder, STUCK);
    if (!listing)
        return errno == ENOENT || fail_errno(err, "cannot list the journals");
    bool is_settled = true;
    for (const struct dirent *entry; (entry = dir_next(listing));) {
        CLEANUP(closep) const int aside = entry_find(dirfd(listing), entry->d_name, O_DIRECTORY);
        if (aside < 0)
            return fail_errno(err, "cannot open a journal");
        if (is_half_done(aside) && is_for(aside, host) &&
            !run_writer(&(struct apply_store){aside, store->lock}, err))
            is_settled = fail_stuck(aside, err);
        if (!is_half_done(aside) && !tree_remove(dirfd(listing), entry->d_name))
            log_warning("cannot remove an old journal: %s", strerror(errno));
    }
    unlinkat(store->folder, STUCK, AT_REMOVEDIR); /* if it is empty */
    return is_settled;
}

static void remove_expired(int folder)
{
    CLEANUP(closedirp) DIR *listing = dir_list(folder, ".");
    struct stat status;
    for (const struct dirent *entry; (entry = dir_next(listing));)
        if (strlen(entry->d_name) == 2 * (size_t)DIGEST_BYTES &&
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime * SECOND_MS + APPLY_STORE_KEEPS_MS < clock_now())
            unlinkat(folder, entry->d_name, 0);
}

bool apply_store_take(const struct config *config, int64_t wait_ms, int stop_fd,
                      struct apply_store *out, struct error *err)
{
    *out = APPLY_STORE_NONE;
    if (!open_folder(config, out, err))
        return false;
    const int64_t deadline = clock_monotonic_ms() + wait_ms;
    while (flock(out->lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return fail_errno(err, "cannot lock the journal");
        if (clock_monotonic_ms() >= deadline || await_readable(stop_fd, TRY_LOCK_EVERY_MS))
            return fail(err, ERR_RETRY, "other changes are being applied; ask again after that");
    }
    struct error why = {0};
    if (!clear_up(out, &why)) {
        log_warning("%s", why.text);
        if (!set_aside(out->folder, err))
            return false;
    }
    remove_expired(out->folder);
    return true;
}

void apply_store_release(struct apply_store *store)
{
    closep(&store->folder);
    closep(&store->lock);
    *store = APPLY_STORE_NONE;
}

bool apply_store_is_unsettled(const struct config *config)
{
    CLEANUP(closep) const int folder = open_existing(config);
    /* In the order of the renames, so that none of them can slip between two looks. */
    return folder >= 0 && (has(folder, WRITER_PLAN) || is_half_done(folder) ||
                           has(folder, WRITER_PREPARING) || has(folder, STUCK));
}

void apply_store_tidy(const struct config *config)
{
    CLEANUP(closep) const int folder = open_existing(config);
    CLEANUP(apply_store_release) struct apply_store store = APPLY_STORE_NONE;
    struct error why = {0};
    if (folder >= 0 &&
        !(apply_store_take(config, 0, -1, &store, &why) &&
          apply_store_settle(&store, STR("/"), &why)) &&
        why.kind != ERR_RETRY)
        log_warning("%s", why.text);
}

static bool read_record(const struct apply_store *store, const char *name, struct arena *arena,
                        struct plan *out, struct error *err)
{
    CLEANUP(closep) const int fd = entry_open(store->folder, name);
    if (fd < 0 && errno == ENOENT)
        return fail(err, ERR_INVALID,
                    "there is no record that it applied anything; records are kept for %d days",
                    (int)(APPLY_STORE_KEEPS_MS / DAY_MS));
    if (fd < 0)
        return fail_errno(err, "cannot open its record");
    return plan_read(arena, fd, out, err) || fail_context(err, "its record");
}

/* Of the plan in WRITER_PLAN. If the writer fails or dies, the record tells how far it came. */
static bool carry_out(const struct apply_store *store, const struct plan *plan, struct error *err)
{
    if (run_writer(store, err))
        return true;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(PLAN_ARENA_BYTES);
    struct error why = {0}, ignored;
    struct plan record;
    const bool is_cleared = clear_up(store, &why);
    if (!is_cleared)
        log_warning("%s", why.text);
    if (read_record(store, plan->record.ptr, &arena, &record, &ignored) &&
        str_equal(record.token, plan->token) && record.kind != plan->kind)
        return true;
    return is_cleared ? fail(err, err->kind, "%s, so nothing was changed", err->text)
                      : fail(err, why.kind, "some files may have changed: %s", why.text);
}

static bool run_plan(const struct apply_store *store, const struct plan *plan,
                     apply_content_fn *content, void *context, struct error *err)
{
    CLEANUP(closep)
    int fd = openat(store->folder, WRITER_PLAN, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_written = fd >= 0 && plan_write(plan, fd, err);
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++)
        is_written = is_written && (!step->after.size || content(context, step, entry_to_fd, &fd));
    if (is_written && fsync(fd) == 0)
        return carry_out(store, plan, err);
    error_set_errno(err, "nothing was changed, since the journal cannot be written");
    unlinkat(store->folder, WRITER_PLAN, 0);
    return false;
}

bool apply_store_apply(const struct apply_store *store, struct plan plan, struct str id,
                       apply_content_fn *content, void *context, struct error *err)
{
    const struct digest token = digest_random(), record = digest_of(id);
    plan.token = (struct str){token.hex, 16};
    plan.record = str_from(record.hex);
    plan.kind = PLAN_APPLY;
    return run_plan(store, &plan, content, context, err);
}

bool apply_store_find(const struct apply_store *store, struct str id, struct arena *arena,
                      struct plan *out, struct error *err)
{
    return read_record(store, digest_of(id).hex, arena, out, err) &&
           (out->kind == PLAN_UNDO || fail(err, ERR_INVALID, "it was undone already"));
}

static bool recorded_content(void *fd, const struct step *step, entry_sink *sink, void *context)
{
    return entry_read_stored(&step->after, *(const int *)fd, step->offset, sink, context);
}

bool apply_store_undo(const struct apply_store *store, const struct plan *plan, struct error *err)
{
    CLEANUP(closep) int fd = entry_open(store->folder, plan->record.ptr);
    return run_plan(store, plan, recorded_content, &fd, err);
}
