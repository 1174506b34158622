#include "executor/files/workspace_store.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/log.h"
#include "executor/archive/archive.h"
#include "executor/system/await.h"
#include "executor/system/dir.h"
#include "executor/system/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEY_DIGITS = 15 }; /* in hex, so that it is a file offset */
#define DRAFT ".new"
#define ID_FILE ".id"
#define SWEEP_EVERY_MS MINUTE_MS /* for what other executors have left */
#define SWEEP_REST_MS SECOND_MS

struct workspace_store {
    char path[PATH_MAX - sizeof "/" ID_FILE], id_path[PATH_MAX]; /* empty if there is none */
    bool temporary;
    int64_t per_agent;

    pthread_t sweeper;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int64_t sweep_at;
    bool sweeping;
};

struct sweep {
    int64_t now;
    int64_t kept, next_expiry;
};

DEFINE_CLEANUP(struct workspace_store *, workspace_store_free)

/* Opens the folder and its `.id`, making what is missing. The caller closes both, always. */
static bool open_store(const struct workspace_store *store, int *folder, int *lock,
                       struct error *err)
{
    if (!store->path[0])
        return fail(err, ERR_INVALID,
                    "this executor keeps no workspaces; set executor.workspaces to a folder");
    struct stat status;
    if ((mkdir(store->path, 0700) < 0 && errno != EEXIST) ||
        (*folder = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        fstat(*folder, &status) < 0)
        return fail_errno(err, "cannot use %s for executor.workspaces", store->path);
    if (store->temporary && status.st_uid != geteuid())
        return fail(err, ERR_INTERNAL, "%s belongs to another user", store->path);

    /* Of executors that make it at once one wins, and all read that one. */
    const bool made =
        faccessat(*folder, ID_FILE, F_OK, 0) == 0 ||
        io_write_file(store->id_path, str_from(digest_random().hex), 0600, IO_KEEP_EXISTING, err);
    *lock = openat(*folder, ID_FILE, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (*lock < 0 && made)
        error_set_errno(err, "cannot open %s", store->id_path);
    return *lock >= 0;
}

const char *workspace_store_path(const struct workspace_store *store)
{
    return store->path;
}

bool workspace_store_id(const struct workspace_store *store, struct digest *out, struct error *err)
{
    CLEANUP(closep) int folder = -1;
    CLEANUP(closep) int lock = -1;
    *out = (struct digest){0};
    if (!open_store(store, &folder, &lock, err))
        return false;
    return (read(lock, out->hex, sizeof out->hex - 1) == sizeof out->hex - 1 &&
            str_is_name(str_from(out->hex), "", sizeof out->hex)) ||
           fail(err, ERR_INTERNAL, "%s is damaged; remove it", store->id_path);
}

static bool set_lock(int lock, const char *key, short type)
{
    char digits[KEY_DIGITS + 1] = "";
    memcpy(digits, key, KEY_DIGITS);
    const struct flock range = {.l_type = type, .l_start = strtoll(digits, NULL, 16), .l_len = 1};
    return fcntl(lock, F_OFD_SETLK, &range) == 0;
}

/* Takes the lock that `key` starts with. False with errno EAGAIN if somebody has it. */
static bool try_lock(int lock, const char *key)
{
    return set_lock(lock, key, F_WRLCK);
}

static void unlock(int lock, const char *key)
{
    set_lock(lock, key, F_UNLCK);
}

/* Of a workspace's file; 0 if there is none, and -1 with errno set if that cannot be told. */
static int64_t expiry_of(int agent_folder, const char *name)
{
    /* Opened, since NFS may answer a bare stat from its cache. */
    struct stat status;
    CLEANUP(closep)
    const int fd = openat(agent_folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT ? 0 : -1;
    return MAX(1, status.st_mtim.tv_sec * SECOND_MS + status.st_mtim.tv_nsec / 1000000);
}

/* NULL for a name that is not ours, so that a wrong setting removes nobody's files. */
static const char *key_of(const char *name)
{
    const char *dot = strchr(name, '.');
    if (!dot || strspn(dot + 1, "0123456789abcdef") != KEY_DIGITS)
        return NULL;
    const char *rest = dot + 1 + KEY_DIGITS;
    return !*rest || strcmp(rest, DRAFT) == 0 ? dot + 1 : NULL;
}

static bool remove_if_expired(int lock, int folder, const char *name, int64_t now)
{
    if (!try_lock(lock, key_of(name)))
        return false;
    const int64_t expiry = expiry_of(folder, name);
    const bool gone = expiry == 0 || (expiry > 0 && expiry <= now && !unlinkat(folder, name, 0));
    unlock(lock, key_of(name));
    return gone;
}

/* A draft that nobody holds was left by a crash, and its time of change makes it expired. */
static bool sweep_agent(const struct workspace_store *store, int parent, const char *name,
                        struct sweep *sweep)
{
    CLEANUP(closep)
    const int lock = open(store->id_path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(closedirp) DIR *listing = lock < 0 ? NULL : dir_list(parent, name);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = dir_next(listing));) {
        if (!key_of(entry->d_name))
            continue;
        const int64_t expiry = expiry_of(dirfd(listing), entry->d_name);
        if (expiry > sweep->now)
            sweep->next_expiry = MIN(sweep->next_expiry, expiry);
        else if (remove_if_expired(lock, dirfd(listing), entry->d_name, sweep->now))
            continue;
        sweep->kept += !str_ends(str_from(entry->d_name), STR(DRAFT));
    }
    return true;
}

/* Returns when to come again. */
static int64_t sweep_all(const struct workspace_store *store, int64_t now)
{
    struct sweep sweep = {.now = now, .next_expiry = clock_now() + SWEEP_EVERY_MS};
    CLEANUP(closedirp) DIR *listing = opendir(store->path);
    for (const struct dirent *entry; (entry = dir_next(listing));)
        if (entry->d_name[0] != '.' && sweep_agent(store, dirfd(listing), entry->d_name, &sweep) &&
            now == INT64_MAX)
            unlinkat(dirfd(listing), entry->d_name, AT_REMOVEDIR);
    return sweep.next_expiry;
}

/* Fails if the agent, whose folder this is, may not have one more workspace. */
static bool check_room(const struct workspace_store *store, int agent_folder, struct error *err)
{
    struct sweep sweep = {.now = clock_now()};
    if (!sweep_agent(store, agent_folder, ".", &sweep))
        return fail_errno(err, "cannot count the agent's workspaces");
    return sweep.kept < store->per_agent ||
           fail(err, ERR_INVALID,
                "this agent has %" PRId64 " workspaces, which is all that "
                "executor.workspaces_per_agent allows; use a session that has one, or wait until "
                "one expires",
                sweep.kept);
}

/* Has the sweeper look again at this time, if not before. */
static void expect_expiry(struct workspace_store *store, int64_t when)
{
    pthread_mutex_lock(&store->mutex);
    when = MAX(when, clock_now() + SWEEP_REST_MS);
    if (when < store->sweep_at) {
        store->sweep_at = when;
        pthread_cond_signal(&store->changed);
    }
    pthread_mutex_unlock(&store->mutex);
}

static void *keep_sweeping(void *argument)
{
    struct workspace_store *store = argument;
    pthread_mutex_lock(&store->mutex);
    while (store->sweeping) {
        const struct timespec until = {store->sweep_at / 1000, store->sweep_at % 1000 * 1000000};
        if (clock_now() < store->sweep_at) {
            pthread_cond_timedwait(&store->changed, &store->mutex, &until);
            continue;
        }
        store->sweep_at = INT64_MAX;
        pthread_mutex_unlock(&store->mutex);
        expect_expiry(store, sweep_all(store, clock_now()));
        pthread_mutex_lock(&store->mutex);
    }
    pthread_mutex_unlock(&store->mutex);
    return NULL;
}

static bool start_sweeper(struct workspace_store *store, struct error *err)
{
    store->sweeping = true;
    if (thread_start(&store->sweeper, keep_sweeping, store, "to sweep workspaces", err))
        return true;
    store->sweeping = false;
    return false;
}

bool workspace_store_new(const struct config *config, struct workspace_store **out,
                         struct error *err)
{
    CLEANUP(workspace_store_freep)
    struct workspace_store *store = malloc(sizeof *store);
    if (!store)
        return fail(err, ERR_RETRY, "no memory for workspaces");
    const char *path = config_text(config, "executor.workspaces");
    *store = (struct workspace_store){
        .temporary = !path && config_flag(config, "executor.trust_rules"),
        .per_agent = config_number(config, "executor.workspaces_per_agent"),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER};
    if (path || store->temporary) {
        const char *tmp = secure_getenv("TMPDIR");
        const int len = path ? snprintf(store->path, sizeof store->path, "%s", path)
                             : snprintf(store->path, sizeof store->path, "%s/warden-%.32s",
                                        tmp && tmp[0] ? tmp : "/tmp", digest_random().hex);
        if (len >= (int)sizeof store->path)
            return fail(err, ERR_INVALID, "the path for workspaces is too long");
        snprintf(store->id_path, sizeof store->id_path, "%s/" ID_FILE, store->path);
        struct digest id;
        if ((path && !workspace_store_id(store, &id, err)) || !start_sweeper(store, err))
            return false;
    }
    *out = TAKE(store);
    return true;
}

void workspace_store_free(struct workspace_store *store)
{
    if (store && store->sweeping) {
        pthread_mutex_lock(&store->mutex);
        store->sweeping = false;
        pthread_cond_signal(&store->changed);
        pthread_mutex_unlock(&store->mutex);
        pthread_join(store->sweeper, NULL);
    }
    if (store && store->temporary && access(store->id_path, F_OK) == 0) {
        sweep_all(store, INT64_MAX);
        if (unlink(store->id_path) < 0 || rmdir(store->path) < 0)
            log_warning("cannot remove the temporary workspaces in %s", store->path);
    }
    free(store);
}

enum { TRY_LOCK_EVERY_MS = 10, QUOTA_WAIT_MS = 10000 };

static bool await_lock(int lock, const char *key, int64_t wait_ms, int stop_fd, struct error *err)
{
    const int64_t deadline = clock_monotonic_ms() + wait_ms;
    while (!try_lock(lock, key)) {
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
    expect_expiry(workspace->store, when);
    return futimens(fd, times) == 0;
}

/* An empty file holds its place among the agent's workspaces from now on. */
static bool start_afresh(struct workspace *workspace, const struct workspace_request *request,
                         struct error *err)
{
    const struct digest agent_key = digest_of(request->agent);
    if (unlinkat(workspace->folder, workspace->name, 0) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot remove the expired workspace");
    if (!await_lock(workspace->lock, agent_key.hex, QUOTA_WAIT_MS, request->stop_fd, err) ||
        !check_room(workspace->store, workspace->folder, err))
        return false;
    CLEANUP(closep)
    const int fd = openat(workspace->folder, workspace->name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    unlock(workspace->lock, agent_key.hex);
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

bool workspace_take(struct workspace_store *store, const struct workspace_request *request,
                    struct workspace *out, struct error *err)
{
    *out = WORKSPACE_NONE;
    out->expires_ms = request->expires_ms;
    const struct digest key = DIGEST_OF_LINES(request->agent, request->session);
    snprintf(out->name, sizeof out->name, "%.*s.%.*s", STR_ARG(request->session), KEY_DIGITS,
             key.hex);
    CLEANUP(closep) int top = -1;
    if (!open_store(store, &top, &out->lock, err) ||
        !await_lock(out->lock, key.hex, request->wait_ms, request->stop_fd, err))
        return false;
    out->store = store;

    const char *agent = request->agent.ptr;
    int64_t expiry = -1;
    if ((mkdirat(top, agent, 0700) < 0 && errno != EEXIST) ||
        (out->folder = openat(top, agent, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0 ||
        (expiry = expiry_of(out->folder, out->name)) < 0)
        return fail_errno(err, "cannot reach the workspace");
    return expiry > clock_now() ? open_stored(out, err) : start_afresh(out, request, err);
}

bool workspace_save(struct workspace *workspace, int work, int64_t disk, bool *full,
                    struct error *err)
{
    const int folder = workspace->folder;
    char draft[sizeof workspace->name + sizeof DRAFT];
    snprintf(draft, sizeof draft, "%s" DRAFT, workspace->name);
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
