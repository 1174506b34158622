#include "executor/changes/apply_store.h"

#include "common/log.h"
#include "executor/changes/writer.h"
#include "executor/host/host_paths.h"
#include "executor/system/await.h"
#include "executor/system/dir.h"
#include "executor/system/spawn.h"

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
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    struct stat status;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || (store->folder = open_existing(config)) < 0 ||
        fstat(store->folder, &status) < 0)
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
    if (!clear_up(out, err))
        return false;
    remove_expired(out->folder);
    return true;
}

void apply_store_release(struct apply_store *store)
{
    closep(&store->folder);
    closep(&store->lock);
    *store = APPLY_STORE_NONE;
}

bool apply_store_recover(const struct config *config, int64_t wait_ms, int stop_fd,
                         struct error *err)
{
    CLEANUP(closep) const int folder = open_existing(config);
    CLEANUP(apply_store_release) struct apply_store store = APPLY_STORE_NONE;
    /* In the order of the renames, so that none of them can slip between two looks. */
    const bool is_begun = folder >= 0 && (has(folder, WRITER_PLAN) || is_half_done(folder) ||
                                          has(folder, WRITER_PREPARING));
    return !is_begun || apply_store_take(config, wait_ms, stop_fd, &store, err);
}

void apply_store_tidy(const struct config *config)
{
    CLEANUP(closep) const int folder = open_existing(config);
    CLEANUP(apply_store_release) struct apply_store store = APPLY_STORE_NONE;
    struct error why = {0};
    if (folder >= 0 && !apply_store_take(config, 0, -1, &store, &why) && why.kind != ERR_RETRY)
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
