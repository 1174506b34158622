#include "common/clock.h"
#include "common/io.h"
#include "common/log.h"
#include "executor/files/shelf_parts.h"
#include "executor/system/folder.h"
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

struct shelf {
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

DEFINE_CLEANUP(struct shelf *, shelf_free)

bool shelf_open(const struct shelf *shelf, int *folder, int *lock, struct error *err)
{
    if (!shelf->path[0])
        return fail(err, ERR_INVALID,
                    "this executor keeps no workspaces; set executor.workspaces to a folder");
    struct stat status;
    if ((mkdir(shelf->path, 0700) < 0 && errno != EEXIST) ||
        (*folder = open(shelf->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        fstat(*folder, &status) < 0)
        return fail_errno(err, "cannot use %s for executor.workspaces", shelf->path);
    if (shelf->temporary && status.st_uid != geteuid())
        return fail(err, ERR_INTERNAL, "%s belongs to another user", shelf->path);

    /* Of executors that make it at once one wins, and all read that one. */
    const bool made =
        faccessat(*folder, ID_FILE, F_OK, 0) == 0 ||
        io_write_file(shelf->id_path, str_from(digest_random().hex), 0600, IO_KEEP_EXISTING, err);
    *lock = openat(*folder, ID_FILE, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (*lock < 0 && made)
        error_set_errno(err, "cannot open %s", shelf->id_path);
    return *lock >= 0;
}

const char *shelf_path(const struct shelf *shelf)
{
    return shelf->path;
}

bool shelf_id(const struct shelf *shelf, struct digest *out, struct error *err)
{
    CLEANUP(closep) int folder = -1;
    CLEANUP(closep) int lock = -1;
    *out = (struct digest){0};
    if (!shelf_open(shelf, &folder, &lock, err))
        return false;
    return (read(lock, out->hex, sizeof out->hex - 1) == sizeof out->hex - 1 &&
            str_is_name(str_from(out->hex), "", sizeof out->hex)) ||
           fail(err, ERR_INTERNAL, "%s is damaged; remove it", shelf->id_path);
}

static bool set_lock(int lock, const char *key, short type)
{
    char digits[SHELF_KEY_DIGITS + 1] = "";
    memcpy(digits, key, SHELF_KEY_DIGITS);
    const struct flock range = {.l_type = type, .l_start = strtoll(digits, NULL, 16), .l_len = 1};
    return fcntl(lock, F_OFD_SETLK, &range) == 0;
}

bool shelf_try_lock(int lock, const char *key)
{
    return set_lock(lock, key, F_WRLCK);
}

void shelf_unlock(int lock, const char *key)
{
    set_lock(lock, key, F_UNLCK);
}

int64_t shelf_expiry_of(int agent_folder, const char *name)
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
    if (!dot || strspn(dot + 1, "0123456789abcdef") != SHELF_KEY_DIGITS)
        return NULL;
    const char *rest = dot + 1 + SHELF_KEY_DIGITS;
    return !*rest || strcmp(rest, SHELF_DRAFT) == 0 ? dot + 1 : NULL;
}

static bool remove_if_expired(int lock, int folder, const char *name, int64_t now)
{
    if (!shelf_try_lock(lock, key_of(name)))
        return false;
    const int64_t expiry = shelf_expiry_of(folder, name);
    const bool gone = expiry == 0 || (expiry > 0 && expiry <= now && !unlinkat(folder, name, 0));
    shelf_unlock(lock, key_of(name));
    return gone;
}

/* A draft that nobody holds was left by a crash, and its time of change makes it expired. */
static bool sweep_agent(const struct shelf *shelf, int parent, const char *name,
                        struct sweep *sweep)
{
    CLEANUP(closep) const int lock = open(shelf->id_path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(closedirp) DIR *listing = lock < 0 ? NULL : folder_list(parent, name);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = folder_next(listing));) {
        if (!key_of(entry->d_name))
            continue;
        const int64_t expiry = shelf_expiry_of(dirfd(listing), entry->d_name);
        if (expiry > sweep->now)
            sweep->next_expiry = MIN(sweep->next_expiry, expiry);
        else if (remove_if_expired(lock, dirfd(listing), entry->d_name, sweep->now))
            continue;
        sweep->kept += !str_ends(str_from(entry->d_name), STR(SHELF_DRAFT));
    }
    return true;
}

/* Returns when to come again. */
static int64_t sweep_all(const struct shelf *shelf, int64_t now)
{
    struct sweep sweep = {.now = now, .next_expiry = clock_now() + SWEEP_EVERY_MS};
    CLEANUP(closedirp) DIR *listing = opendir(shelf->path);
    for (const struct dirent *entry; (entry = folder_next(listing));)
        if (entry->d_name[0] != '.' && sweep_agent(shelf, dirfd(listing), entry->d_name, &sweep) &&
            now == INT64_MAX)
            unlinkat(dirfd(listing), entry->d_name, AT_REMOVEDIR);
    return sweep.next_expiry;
}

bool shelf_check_room(const struct shelf *shelf, int agent_folder, struct error *err)
{
    struct sweep sweep = {.now = clock_now()};
    if (!sweep_agent(shelf, agent_folder, ".", &sweep))
        return fail_errno(err, "cannot count the agent's workspaces");
    return sweep.kept < shelf->per_agent ||
           fail(err, ERR_INVALID,
                "this agent has %" PRId64 " workspaces, which is all that "
                "executor.workspaces_per_agent allows; use a session that has one, or wait until "
                "one expires",
                sweep.kept);
}

void shelf_expect_expiry(struct shelf *shelf, int64_t when)
{
    pthread_mutex_lock(&shelf->mutex);
    when = MAX(when, clock_now() + SWEEP_REST_MS);
    if (when < shelf->sweep_at) {
        shelf->sweep_at = when;
        pthread_cond_signal(&shelf->changed);
    }
    pthread_mutex_unlock(&shelf->mutex);
}

static void *keep_sweeping(void *argument)
{
    struct shelf *shelf = argument;
    pthread_mutex_lock(&shelf->mutex);
    while (shelf->sweeping) {
        const struct timespec until = {shelf->sweep_at / 1000, shelf->sweep_at % 1000 * 1000000};
        if (clock_now() < shelf->sweep_at) {
            pthread_cond_timedwait(&shelf->changed, &shelf->mutex, &until);
            continue;
        }
        shelf->sweep_at = INT64_MAX;
        pthread_mutex_unlock(&shelf->mutex);
        shelf_expect_expiry(shelf, sweep_all(shelf, clock_now()));
        pthread_mutex_lock(&shelf->mutex);
    }
    pthread_mutex_unlock(&shelf->mutex);
    return NULL;
}

static bool start_sweeper(struct shelf *shelf, struct error *err)
{
    shelf->sweeping = true;
    if (thread_start(&shelf->sweeper, keep_sweeping, shelf, "to sweep workspaces", err))
        return true;
    shelf->sweeping = false;
    return false;
}

bool shelf_new(const struct config *config, struct shelf **out, struct error *err)
{
    CLEANUP(shelf_freep) struct shelf *shelf = malloc(sizeof *shelf);
    if (!shelf)
        return fail(err, ERR_RETRY, "no memory for workspaces");
    const char *path = config_text(config, "executor.workspaces");
    *shelf = (struct shelf){.temporary = !path && config_flag(config, "executor.trust_rules"),
                            .per_agent = config_number(config, "executor.workspaces_per_agent"),
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
    if (path || shelf->temporary) {
        const char *tmp = secure_getenv("TMPDIR");
        const int len = path ? snprintf(shelf->path, sizeof shelf->path, "%s", path)
                             : snprintf(shelf->path, sizeof shelf->path, "%s/warden-%.32s",
                                        tmp && tmp[0] ? tmp : "/tmp", digest_random().hex);
        if (len >= (int)sizeof shelf->path)
            return fail(err, ERR_INVALID, "the path for workspaces is too long");
        snprintf(shelf->id_path, sizeof shelf->id_path, "%s/" ID_FILE, shelf->path);
        struct digest id;
        if ((path && !shelf_id(shelf, &id, err)) || !start_sweeper(shelf, err))
            return false;
    }
    *out = TAKE(shelf);
    return true;
}

void shelf_free(struct shelf *shelf)
{
    if (shelf && shelf->sweeping) {
        pthread_mutex_lock(&shelf->mutex);
        shelf->sweeping = false;
        pthread_cond_signal(&shelf->changed);
        pthread_mutex_unlock(&shelf->mutex);
        pthread_join(shelf->sweeper, NULL);
    }
    if (shelf && shelf->temporary && access(shelf->id_path, F_OK) == 0) {
        sweep_all(shelf, INT64_MAX);
        if (unlink(shelf->id_path) < 0 || rmdir(shelf->path) < 0)
            log_warning("cannot remove the temporary workspaces in %s", shelf->path);
    }
    free(shelf);
}
