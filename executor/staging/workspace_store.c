#include "executor/staging/workspace_store.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/log.h"
#include "executor/system/await.h"
#include "executor/system/dir.h"
#include "executor/system/thread.h"
#include "executor/system/tree.h"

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
#define FOLDER ".d"
#define DRAFT ".new" /* of an archive */
#define STAGED_EXPIRY "expires"
#define WORKSPACE_EXPIRY WORKSPACE_LAYER ".expires"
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

/* A file's time of change; 0 if there is none, and -1 with errno set if that cannot be told. */
static int64_t read_time(int folder, const char *name, const char *inner)
{
    char path[2 * NAME_MAX];
    snprintf(path, sizeof path, "%s%s", name, inner);
    /* Opened, since NFS may answer a bare stat from its cache. */
    struct stat status;
    CLEANUP(closep)
    const int fd = openat(folder, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT ? 0 : -1;
    return MAX(1, status.st_mtim.tv_sec * SECOND_MS + status.st_mtim.tv_nsec / 1000000);
}

/* Of a session's folder or an archive. Each is as read_time() gives it. */
struct expiry {
    int64_t whole;
    int64_t first; /* earlier, if the session outlasts its workspace */
};

static struct expiry expiry_of(int agent_folder, const char *name)
{
    if (!str_ends(str_from(name), STR(FOLDER))) {
        const int64_t changed = read_time(agent_folder, name, "");
        return (struct expiry){changed, changed};
    }
    const int64_t staged = read_time(agent_folder, name, "/" STAGED_EXPIRY),
                  workspace = read_time(agent_folder, name, "/" WORKSPACE_EXPIRY);
    if (staged < 0 || workspace < 0)
        return (struct expiry){-1, -1};
    return (struct expiry){MAX(staged, workspace), workspace ? workspace : staged};
}

/* NULL for a name that is not ours, so that a wrong setting removes nobody's files. */
static const char *key_of(const char *name)
{
    const char *dot = strchr(name, '.');
    if (!dot || strspn(dot + 1, "0123456789abcdef") != KEY_DIGITS)
        return NULL;
    const char *rest = dot + 1 + KEY_DIGITS;
    return !*rest || strcmp(rest, FOLDER) == 0 || strcmp(rest, DRAFT) == 0 ? dot + 1 : NULL;
}

/* With its lock held. Sets errno. What says that a thing has expired is never removed before it. */
static bool remove_expired(int agent_folder, const char *name, int64_t now, bool *is_gone)
{
    const struct expiry expiry = expiry_of(agent_folder, name);
    *is_gone = expiry.whole >= 0 && expiry.whole <= now && tree_remove(agent_folder, name);
    if (expiry.whole <= now)
        return *is_gone;
    if (expiry.first > now)
        return true;
    CLEANUP(closep) const int session = openat(agent_folder, name, O_PATH | O_CLOEXEC);
    return session >= 0 && tree_remove(session, WORKSPACE_LAYER) &&
           tree_remove(session, WORKSPACE_EXPIRY);
}

/* Whether all of it has gone. */
static bool remove_if_free(int lock, int agent_folder, const char *name, int64_t now)
{
    if (!try_lock(lock, key_of(name)))
        return false;
    bool is_gone = false;
    remove_expired(agent_folder, name, now, &is_gone);
    unlock(lock, key_of(name));
    return is_gone;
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
        const int64_t expiry = expiry_of(dirfd(listing), entry->d_name).first;
        if (expiry > sweep->now)
            sweep->next_expiry = MIN(sweep->next_expiry, expiry);
        else if (remove_if_free(lock, dirfd(listing), entry->d_name, sweep->now))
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
                "this agent has %" PRId64 " sessions with a workspace or staged changes, which is "
                "all that executor.workspaces_per_agent allows; use one of them, or wait until "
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

static bool set_expiry(const struct workspace_lock *lock, const char *file, int64_t after_ms)
{
    if (!after_ms)
        return true;
    const int64_t when = clock_now() + after_ms;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {when / 1000, when % 1000 * 1000000}};
    CLEANUP(closep)
    const int fd = openat(lock->session, file, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    const bool is_set = fd >= 0 && futimens(fd, times) == 0;
    expect_expiry(lock->store, when);
    return is_set;
}

static bool renew(const struct workspace_lock *lock)
{
    return set_expiry(lock, STAGED_EXPIRY, lock->staged_ms) &&
           set_expiry(lock, WORKSPACE_EXPIRY, lock->workspace_ms);
}

/* The folder holds its place among the agent's sessions from now on. An archive has one already. */
static bool make_session(const struct workspace_lock *lock, const char *name,
                         const struct workspace_request *request, struct error *err)
{
    const struct digest agent_key = digest_of(request->agent);
    if (!await_lock(lock->lock, agent_key.hex, QUOTA_WAIT_MS, request->stop_fd, err))
        return false;
    const bool made =
        (lock->archive >= 0 || check_room(lock->store, lock->agent, err)) &&
        (mkdirat(lock->agent, name, 0700) == 0 || fail_errno(err, "cannot make the workspace"));
    unlock(lock->lock, agent_key.hex);
    return made;
}

bool workspace_store_take(struct workspace_store *store, const struct workspace_request *request,
                          struct workspace_lock *out, struct error *err)
{
    *out = WORKSPACE_LOCK_NONE;
    out->store = store;
    out->staged_ms = request->staged_ms;
    out->workspace_ms = request->workspace_ms;
    const struct digest key = DIGEST_OF_LINES(request->agent, request->session);
    char name[sizeof out->archive_name + sizeof FOLDER];
    snprintf(out->archive_name, sizeof out->archive_name, "%.*s.%.*s", STR_ARG(request->session),
             KEY_DIGITS, key.hex);
    snprintf(name, sizeof name, "%s" FOLDER, out->archive_name);
    CLEANUP(closep) int top = -1;
    if (!open_store(store, &top, &out->lock, err) ||
        !await_lock(out->lock, key.hex, request->wait_ms, request->stop_fd, err))
        return false;

    const int flags = O_RDONLY | O_NOFOLLOW | O_CLOEXEC;
    bool is_new = false, has_no_archive = false;
    if ((mkdirat(top, request->agent.ptr, 0700) < 0 && errno != EEXIST) ||
        (out->agent = openat(top, request->agent.ptr, flags | O_DIRECTORY)) < 0 ||
        !remove_expired(out->agent, name, clock_now(), &is_new) ||
        !remove_expired(out->agent, out->archive_name, clock_now(), &has_no_archive) ||
        (!has_no_archive && (out->archive = openat(out->agent, out->archive_name, flags)) < 0))
        return fail_errno(err, "cannot reach the workspace");
    if (is_new && !make_session(out, name, request, err))
        return false;
    out->session = openat(out->agent, name, flags | O_DIRECTORY);
    return (out->session >= 0 && renew(out)) || fail_errno(err, "cannot open the workspace");
}

bool workspace_store_remove_archive(struct workspace_lock *lock, struct error *err)
{
    return (unlinkat(lock->agent, lock->archive_name, 0) == 0 && fsync(lock->agent) == 0) ||
           fail_errno(err, "cannot remove the workspace's old file");
}

void workspace_store_release(struct workspace_lock *lock)
{
    /* Its time runs from the end of its last job, whether that was kept or not. */
    if (lock->session >= 0)
        renew(lock);
    closep(&lock->session);
    closep(&lock->archive);
    closep(&lock->agent);
    closep(&lock->lock);
    *lock = WORKSPACE_LOCK_NONE;
}
