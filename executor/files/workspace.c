#include "common/clock.h"
#include "executor/files/archive.h"
#include "executor/files/workspace_store_internal.h"
#include "executor/system/await.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TRY_LOCK_EVERY_MS = 10, QUOTA_WAIT_MS = 10000 };

static bool await_lock(int lock, const char *key, int64_t wait_ms, int stop_fd, struct error *err)
{
    const int64_t deadline = clock_monotonic_ms() + wait_ms;
    while (!workspace_store_try_lock(lock, key)) {
        if (errno != EAGAIN && errno != EACCES)
            return fail_errno(err, "cannot lock the workspace");
        if (clock_monotonic_ms() >= deadline)
            return fail(err, ERR_RETRY,
                        "another job has kept the session's workspace for %s; ask again when that "
                        "one has ended",
                        clock_format_span(wait_ms).text);
        if (await_readable(stop_fd, TRY_LOCK_EVERY_MS))
            return fail(err, ERR_RETRY, "it was stopped while it waited for its workspace");
    }
    return true;
}

static bool set_expiry(const struct workspace *workspace, int fd)
{
    const int64_t when = clock_now() + workspace->expires_ms;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {when / 1000, when % 1000 * 1000000}};
    workspace_store_expect_expiry(workspace->workspace_store, when);
    return futimens(fd, times) == 0;
}

/* An empty file holds its place among the agent's workspaces from now on. */
static bool start_afresh(struct workspace *workspace, const struct workspace_order *order,
                         struct error *err)
{
    const struct digest agent_key = digest_of(order->agent);
    if (unlinkat(workspace->folder, workspace->name, 0) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot remove the expired workspace");
    if (!await_lock(workspace->lock, agent_key.hex, QUOTA_WAIT_MS, order->stop_fd, err) ||
        !workspace_store_check_room(workspace->workspace_store, workspace->folder, err))
        return false;
    CLEANUP(closep)
    const int fd = openat(workspace->folder, workspace->name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    workspace_store_unlock(workspace->lock, agent_key.hex);
    return (fd >= 0 && set_expiry(workspace, fd)) || fail_errno(err, "cannot make the workspace");
}

static bool open_stored(struct workspace *workspace, struct error *err)
{
    struct stat status;
    CLEANUP(closep)
    int fd = openat(workspace->folder, workspace->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 || !set_expiry(workspace, fd))
        return fail_errno(err, "cannot open the workspace");
    if (status.st_size > 0)
        workspace->stored = TAKE_FD(fd);
    return true;
}

bool workspace_take(struct workspace_store *workspace_store, const struct workspace_order *order,
                    struct workspace *out, struct error *err)
{
    *out = WORKSPACE_NONE;
    out->expires_ms = order->expires_ms;
    const struct digest key = DIGEST_OF_LINES(order->agent, order->session);
    snprintf(out->name, sizeof out->name, "%.*s.%.*s", STR_ARG(order->session),
             WORKSPACE_STORE_KEY_DIGITS, key.hex);
    CLEANUP(closep) int top = -1;
    if (!workspace_store_open(workspace_store, &top, &out->lock, err) ||
        !await_lock(out->lock, key.hex, order->wait_ms, order->stop_fd, err))
        return false;
    out->workspace_store = workspace_store;

    const char *agent = order->agent.ptr;
    int64_t expiry = -1;
    if ((mkdirat(top, agent, 0700) < 0 && errno != EEXIST) ||
        (out->folder = openat(top, agent, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0 ||
        (expiry = workspace_store_expiry_of(out->folder, out->name)) < 0)
        return fail_errno(err, "cannot reach the workspace");
    return expiry > clock_now() ? open_stored(out, err) : start_afresh(out, order, err);
}

bool workspace_save(struct workspace *workspace, int work, int64_t disk, bool *full,
                    struct error *err)
{
    const int folder = workspace->folder;
    char draft[sizeof workspace->name + sizeof WORKSPACE_STORE_DRAFT];
    snprintf(draft, sizeof draft, "%s" WORKSPACE_STORE_DRAFT, workspace->name);
    CLEANUP(closep)
    const int fd =
        openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot write");

    /* The first flush: a late write to a file server would change the time again. */
    struct archive archive = {0};
    const bool saved =
        archive_begin(fd, disk, &archive, err) && archive_add_work(&archive, work, err) &&
        archive_finish(&archive, err) &&
        ((fdatasync(fd) == 0 && set_expiry(workspace, fd) && fsync(fd) == 0 &&
          renameat(folder, draft, folder, workspace->name) == 0 && fsync(folder) == 0) ||
         fail_errno(err, "cannot write"));
    *full = archive.full;
    if (!saved)
        unlinkat(folder, draft, 0);
    return saved;
}

void workspace_release(struct workspace *workspace)
{
    /* Its time runs from the end of its last job, saved or not. */
    if (workspace->folder >= 0) {
        CLEANUP(closep)
        const int fd =
            openat(workspace->folder, workspace->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0)
            set_expiry(workspace, fd);
    }
    closep(&workspace->stored);
    closep(&workspace->folder);
    closep(&workspace->lock);
    *workspace = WORKSPACE_NONE;
}
