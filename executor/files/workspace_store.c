#include "common/clock.h"
#include "common/io.h"
#include "common/log.h"
#include "executor/files/workspace_store_internal.h"
#include "executor/system/dir.h"
#include "executor/system/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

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

bool workspace_store_open(const struct workspace_store *workspace_store, int *folder, int *lock,
                          struct error *err)
{
    if (!workspace_store->path[0])
        return fail(err, ERR_INVALID,
                    "this executor keeps no workspaces; set executor.workspaces to a folder");
    struct stat status;
    if ((mkdir(workspace_store->path, 0700) < 0 && errno != EEXIST) ||
        (*folder = open(workspace_store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        fstat(*folder, &status) < 0)
        return fail_errno(err, "cannot use %s for executor.workspaces", workspace_store->path);
    if (workspace_store->temporary && status.st_uid != geteuid())
        return fail(err, ERR_INTERNAL, "%s belongs to another user", workspace_store->path);

    /* Of executors that make it at once one wins, and all read that one. */
    const bool made = faccessat(*folder, ID_FILE, F_OK, 0) == 0 ||
                      io_write_file(workspace_store->id_path, str_from(digest_random().hex), 0600,
                                    IO_KEEP_EXISTING, err);
    *lock = openat(*folder, ID_FILE, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (*lock < 0 && made)
        error_set_errno(err, "cannot open %s", workspace_store->id_path);
    return *lock >= 0;
}

const char *workspace_store_path(const struct workspace_store *workspace_store)
{
    return workspace_store->path;
}

bool workspace_store_id(const struct workspace_store *workspace_store, struct digest *out,
                        struct error *err)
{
    CLEANUP(closep) int folder = -1;
    CLEANUP(closep) int lock = -1;
    *out = (struct digest){0};
    if (!workspace_store_open(workspace_store, &folder, &lock, err))
        return false;
    return (read(lock, out->hex, sizeof out->hex - 1) == sizeof out->hex - 1 &&
            str_is_name(str_from(out->hex), "", sizeof out->hex)) ||
           fail(err, ERR_INTERNAL, "%s is damaged; remove it", workspace_store->id_path);
}

static bool set_lock(int lock, const char *key, short type)
{
    char digits[WORKSPACE_STORE_KEY_DIGITS + 1] = "";
    memcpy(digits, key, WORKSPACE_STORE_KEY_DIGITS);
    const struct flock range = {.l_type = type, .l_start = strtoll(digits, NULL, 16), .l_len = 1};
    return fcntl(lock, F_OFD_SETLK, &range) == 0;
}

bool workspace_store_try_lock(int lock, const char *key)
{
    return set_lock(lock, key, F_WRLCK);
}

void workspace_store_unlock(int lock, const char *key)
{
    set_lock(lock, key, F_UNLCK);
}

int64_t workspace_store_expiry_of(int agent_folder, const char *name)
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
    if (!dot || strspn(dot + 1, "0123456789abcdef") != WORKSPACE_STORE_KEY_DIGITS)
        return NULL;
    const char *rest = dot + 1 + WORKSPACE_STORE_KEY_DIGITS;
    return !*rest || strcmp(rest, WORKSPACE_STORE_DRAFT) == 0 ? dot + 1 : NULL;
}

static bool remove_if_expired(int lock, int folder, const char *name, int64_t now)
{
    if (!workspace_store_try_lock(lock, key_of(name)))
        return false;
    const int64_t expiry = workspace_store_expiry_of(folder, name);
    const bool gone = expiry == 0 || (expiry > 0 && expiry <= now && !unlinkat(folder, name, 0));
    workspace_store_unlock(lock, key_of(name));
    return gone;
}

/* A draft that nobody holds was left by a crash, and its time of change makes it expired. */
static bool sweep_agent(const struct workspace_store *workspace_store, int parent, const char *name,
                        struct sweep *sweep)
{
    CLEANUP(closep)
    const int lock = open(workspace_store->id_path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(closedirp) DIR *listing = lock < 0 ? NULL : dir_list(parent, name);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = dir_next(listing));) {
        if (!key_of(entry->d_name))
            continue;
        const int64_t expiry = workspace_store_expiry_of(dirfd(listing), entry->d_name);
        if (expiry > sweep->now)
            sweep->next_expiry = MIN(sweep->next_expiry, expiry);
        else if (remove_if_expired(lock, dirfd(listing), entry->d_name, sweep->now))
            continue;
        sweep->kept += !str_ends(str_from(entry->d_name), STR(WORKSPACE_STORE_DRAFT));
    }
    return true;
}

/* Returns when to come again. */
static int64_t sweep_all(const struct workspace_store *workspace_store, int64_t now)
{
    struct sweep sweep = {.now = now, .next_expiry = clock_now() + SWEEP_EVERY_MS};
    CLEANUP(closedirp) DIR *listing = opendir(workspace_store->path);
    for (const struct dirent *entry; (entry = dir_next(listing));)
        if (entry->d_name[0] != '.' &&
            sweep_agent(workspace_store, dirfd(listing), entry->d_name, &sweep) && now == INT64_MAX)
            unlinkat(dirfd(listing), entry->d_name, AT_REMOVEDIR);
    return sweep.next_expiry;
}

bool workspace_store_check_room(const struct workspace_store *workspace_store, int agent_folder,
                                struct error *err)
{
    struct sweep sweep = {.now = clock_now()};
    if (!sweep_agent(workspace_store, agent_folder, ".", &sweep))
        return fail_errno(err, "cannot count the agent's workspaces");
    return sweep.kept < workspace_store->per_agent ||
           fail(err, ERR_INVALID,
                "this agent has %" PRId64 " workspaces, which is all that "
                "executor.workspaces_per_agent allows; use a session that has one, or wait until "
                "one expires",
                sweep.kept);
}

void workspace_store_expect_expiry(struct workspace_store *workspace_store, int64_t when)
{
    pthread_mutex_lock(&workspace_store->mutex);
    when = MAX(when, clock_now() + SWEEP_REST_MS);
    if (when < workspace_store->sweep_at) {
        workspace_store->sweep_at = when;
        pthread_cond_signal(&workspace_store->changed);
    }
    pthread_mutex_unlock(&workspace_store->mutex);
}

static void *keep_sweeping(void *argument)
{
    struct workspace_store *workspace_store = argument;
    pthread_mutex_lock(&workspace_store->mutex);
    while (workspace_store->sweeping) {
        const struct timespec until = {workspace_store->sweep_at / 1000,
                                       workspace_store->sweep_at % 1000 * 1000000};
        if (clock_now() < workspace_store->sweep_at) {
            pthread_cond_timedwait(&workspace_store->changed, &workspace_store->mutex, &until);
            continue;
        }
        workspace_store->sweep_at = INT64_MAX;
        pthread_mutex_unlock(&workspace_store->mutex);
        workspace_store_expect_expiry(workspace_store, sweep_all(workspace_store, clock_now()));
        pthread_mutex_lock(&workspace_store->mutex);
    }
    pthread_mutex_unlock(&workspace_store->mutex);
    return NULL;
}

static bool start_sweeper(struct workspace_store *workspace_store, struct error *err)
{
    workspace_store->sweeping = true;
    if (thread_start(&workspace_store->sweeper, keep_sweeping, workspace_store,
                     "to sweep workspaces", err))
        return true;
    workspace_store->sweeping = false;
    return false;
}

bool workspace_store_new(const struct config *config, struct workspace_store **out,
                         struct error *err)
{
    CLEANUP(workspace_store_freep)
    struct workspace_store *workspace_store = malloc(sizeof *workspace_store);
    if (!workspace_store)
        return fail(err, ERR_RETRY, "no memory for workspaces");
    const char *path = config_text(config, "executor.workspaces");
    *workspace_store = (struct workspace_store){
        .temporary = !path && config_flag(config, "executor.trust_rules"),
        .per_agent = config_number(config, "executor.workspaces_per_agent"),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER};
    if (path || workspace_store->temporary) {
        const char *tmp = secure_getenv("TMPDIR");
        const int len =
            path ? snprintf(workspace_store->path, sizeof workspace_store->path, "%s", path)
                 : snprintf(workspace_store->path, sizeof workspace_store->path, "%s/warden-%.32s",
                            tmp && tmp[0] ? tmp : "/tmp", digest_random().hex);
        if (len >= (int)sizeof workspace_store->path)
            return fail(err, ERR_INVALID, "the path for workspaces is too long");
        snprintf(workspace_store->id_path, sizeof workspace_store->id_path, "%s/" ID_FILE,
                 workspace_store->path);
        struct digest id;
        if ((path && !workspace_store_id(workspace_store, &id, err)) ||
            !start_sweeper(workspace_store, err))
            return false;
    }
    *out = TAKE(workspace_store);
    return true;
}

void workspace_store_free(struct workspace_store *workspace_store)
{
    if (workspace_store && workspace_store->sweeping) {
        pthread_mutex_lock(&workspace_store->mutex);
        workspace_store->sweeping = false;
        pthread_cond_signal(&workspace_store->changed);
        pthread_mutex_unlock(&workspace_store->mutex);
        pthread_join(workspace_store->sweeper, NULL);
    }
    if (workspace_store && workspace_store->temporary &&
        access(workspace_store->id_path, F_OK) == 0) {
        sweep_all(workspace_store, INT64_MAX);
        if (unlink(workspace_store->id_path) < 0 || rmdir(workspace_store->path) < 0)
            log_warning("cannot remove the temporary workspaces in %s", workspace_store->path);
    }
    free(workspace_store);
}
