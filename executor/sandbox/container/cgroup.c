#include "executor/sandbox/container/cgroup.h"

#include "common/digest.h"
#include "common/io.h"
#include "common/log.h"
#include "executor/system/dir.h"
#include "executor/system/kernel_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOME_PREFIX "warden-"
#define LEAF "warden.leaf" /* v2: where the processes of our own cgroup go */
#define FIX                                                                                        \
    "start the executor in a cgroup of its own, with Delegate=yes in its systemd unit or through " \
    "`systemd-run --user --scope -p Delegate=yes`"

enum { MOST_PIDS = 4 * 1024 * 1024 }; /* pids.max takes no more */

static const char *const controller_names[CGROUP_CONTROLLERS] = {"memory", "pids", "cpu",
                                                                 "cpuacct"};

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Removes the first field from *rest and returns it. */
static struct str next_field(struct str *rest, char separator)
{
    struct str field;
    str_cut(*rest, separator, &field, rest);
    return field;
}

static bool has_field(struct str list, char separator, const char *wanted)
{
    while (list.len)
        if (str_is(str_trim(next_field(&list, separator)), wanted))
            return true;
    return false;
}

/* Our path in a v1 controller's hierarchy or, for NULL, in v2's. Lines are "ID:NAMES:PATH". */
static struct str own_path(struct str memberships, const char *controller)
{
    while (memberships.len) {
        struct str line = next_field(&memberships, '\n');
        next_field(&line, ':');
        const struct str names = next_field(&line, ':');
        if (controller ? has_field(names, ',', controller) : !names.len)
            return line;
    }
    return (struct str){0};
}

/* Opens that path. Lines are "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS". */
static int open_own(struct str mounts, struct str path, const char *controller)
{
    while (path.len && mounts.len) {
        struct str line = next_field(&mounts, '\n');
        for (int i = 0; i < 3; i++)
            next_field(&line, ' ');
        const struct str root = next_field(&line, ' '), point = next_field(&line, ' ');
        while (line.len && !str_is(next_field(&line, ' '), "-"))
            continue;
        const struct str type = next_field(&line, ' ');
        next_field(&line, ' ');
        if (!str_is(type, controller ? "cgroup" : "cgroup2") || !str_starts(path, root) ||
            (controller && !has_field(line, ',', controller)))
            continue;
        char folder[PATH_MAX];
        const struct str below = str_is(root, "/") ? path : str_skip(path, root.len);
        snprintf(folder, sizeof folder, "%.*s%.*s", STR_ARG(point), STR_ARG(below));
        return open_folder(AT_FDCWD, folder);
    }
    return -1;
}

static bool find_own(struct cgroup *home, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    struct str memberships, mounts;
    if (!io_read_file(&arena, "/proc/self/cgroup", MIB, &memberships, err) ||
        !io_read_file(&arena, "/proc/self/mountinfo", 16 * MIB, &mounts, err))
        return false;

    home->v2 = !own_path(memberships, "memory").len;
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        const char *controller = home->v2 ? NULL : controller_names[i];
        struct str path = own_path(memberships, controller);
        if (home->v2 && str_ends(path, STR("/" LEAF)))
            path.len -= strlen(LEAF);
        home->parents[i] = open_own(mounts, path, controller);
        if (home->parents[i] < 0 && i < CGROUP_CPU)
            return fail(err, ERR_INTERNAL, "the %s controller is not mounted", controller_names[i]);
    }
    return true;
}

/* v2: lets a cgroup's children have limits. */
static bool share_controllers(int folder)
{
    if (!kernel_file_write(folder, "cgroup.subtree_control", "+memory +pids"))
        return false;
    kernel_file_write(folder, "cgroup.subtree_control",
                      "+cpu"); /* often not delegated, and no limit */
    return true;
}

/* v2 refuses that to a cgroup that has processes, so they move one level down, where the same
 * limits bind them. They may fork meanwhile, hence the rounds. */
static bool prepare_own_v2(int own, struct error *err)
{
    const struct kernel_file offered = kernel_file_read(own, "cgroup.controllers");
    for (int i = 0; i < CGROUP_CPU; i++)
        if (!has_field(str_from(offered.text), ' ', controller_names[i]))
            return fail(err, ERR_INTERNAL, "our cgroup has no %s controller", controller_names[i]);

    for (int round = 0; !share_controllers(own); round++) {
        if (errno != EBUSY || round == 16 || (mkdirat(own, LEAF, 0755) < 0 && errno != EEXIST))
            return fail_errno(err, "cannot divide our cgroup");
        const struct kernel_file members = kernel_file_read(own, "cgroup.procs");
        struct str pid, rest = str_from(members.text);
        while (str_cut(rest, '\n', &pid, &rest))
            kernel_file_write(own, LEAF "/cgroup.procs", "%.*s", STR_ARG(pid));
    }
    return true;
}

static void sweep_home(int parent, const char *name)
{
    /* The lock tells whether its executor lives. The pid covers the moment before it locks. */
    const pid_t owner = (pid_t)strtol(name + strlen(HOME_PREFIX), NULL, 10);
    if (owner <= 0 || (owner != getpid() && kill(owner, 0) == 0))
        return;
    CLEANUP(closedirp) DIR *home = dir_list(parent, name);
    if (!home || flock(dirfd(home), LOCK_EX | LOCK_NB) < 0)
        return;
    /* One that still has a dying process stays for the next sweep. */
    for (const struct dirent *entry; (entry = dir_next(home));)
        if (entry->d_type == DT_DIR)
            unlinkat(dirfd(home), entry->d_name, AT_REMOVEDIR);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void sweep(int parent)
{
    CLEANUP(closedirp) DIR *folder = dir_list(parent, ".");
    for (const struct dirent *entry; (entry = dir_next(folder));)
        if (str_starts(str_from(entry->d_name), STR(HOME_PREFIX)))
            sweep_home(parent, entry->d_name);
}

static bool make_folders(struct cgroup *cgroup, struct error *err)
{
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        /* Controllers that share a hierarchy share the folder. */
        if (mkdirat(cgroup->parents[i], cgroup->name, 0755) == 0 || errno == EEXIST)
            cgroup->folders[i] = open_folder(cgroup->parents[i], cgroup->name);
        if (cgroup->folders[i] < 0 && i < CGROUP_CPU)
            return fail_errno(err, "cannot make a %s cgroup", controller_names[i]);
    }
    return true;
}

static bool make_home(struct cgroup *home, struct error *err)
{
    if (!find_own(home, err) || (home->v2 && !prepare_own_v2(home->parents[0], err)))
        return false;
    for (int i = 0; i < CGROUP_CONTROLLERS; i++)
        sweep(home->parents[i]);
    snprintf(home->name, sizeof home->name, HOME_PREFIX "%d-%.8s", getpid(), digest_random().hex);
    if (!make_folders(home, err))
        return false;
    for (int i = 0; i < CGROUP_CONTROLLERS; i++)
        flock(home->folders[i], LOCK_SH | LOCK_NB);
    if (home->v2 && !share_controllers(home->folders[0]))
        return fail_errno(err, "cannot enable cgroup controllers");
    return true;
}

bool cgroup_make_home(struct cgroup *home, struct error *err)
{
    *home = CGROUP_NONE;
    if (make_home(home, err))
        return true;
    const char *fix =
        home->v2 ? FIX : "under cgroup v1 it takes root and a writable /sys/fs/cgroup";
    cgroup_remove(home);
    return fail(err, ERR_INTERNAL, "%s (%s)", err->text, fix);
}

static bool open_files(struct cgroup *cgroup, struct error *err)
{
    static const struct {
        const char *v1, *v2;
        enum cgroup_controller controller;
        int mode;
    } files[CGROUP_FILES] = {
        [CGROUP_MEMORY_LIMIT] = {"memory.limit_in_bytes", "memory.max", CGROUP_MEMORY, O_WRONLY},
        [CGROUP_SWAP_LIMIT] = {"memory.memsw.limit_in_bytes", "memory.swap.max", CGROUP_MEMORY,
                               O_WRONLY},
        [CGROUP_PIDS_LIMIT] = {"pids.max", "pids.max", CGROUP_PIDS, O_WRONLY},
        [CGROUP_MEMORY_EVENTS] = {"memory.oom_control", "memory.events", CGROUP_MEMORY, O_RDONLY},
        [CGROUP_PIDS_EVENTS] = {"pids.events", "pids.events", CGROUP_PIDS, O_RDONLY},
    };
    for (size_t i = 0; i < CGROUP_FILES; i++) {
        const char *name = cgroup->v2 ? files[i].v2 : files[i].v1;
        cgroup->files[i] =
            openat(cgroup->folders[files[i].controller], name, files[i].mode | O_CLOEXEC);
        /* That for swap exists only where the kernel accounts for it. */
        if (cgroup->files[i] < 0 && !(i == CGROUP_SWAP_LIMIT && errno == ENOENT))
            return fail_errno(err, "cannot open the cgroup's %s", name);
    }
    return true;
}

bool cgroup_make(const struct cgroup *home, uint64_t number, struct cgroup *out, struct error *err)
{
    *out = CGROUP_NONE;
    out->v2 = home->v2;
    snprintf(out->name, sizeof out->name, "%" PRIu64, number);
    for (int i = 0; i < CGROUP_CONTROLLERS; i++)
        out->parents[i] = fcntl(home->folders[i], F_DUPFD_CLOEXEC, 0);
    return make_folders(out, err) && open_files(out, err);
}

void cgroup_remove(struct cgroup *cgroup)
{
    for (int i = 0; i < CGROUP_FILES; i++)
        closep(&cgroup->files[i]);
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        if (cgroup->folders[i] >= 0 &&
            unlinkat(cgroup->parents[i], cgroup->name, AT_REMOVEDIR) < 0 && errno != ENOENT)
            log_warning("cannot remove the cgroup %s: %s", cgroup->name, strerror(errno));
        closep(&cgroup->folders[i]);
        closep(&cgroup->parents[i]);
    }
    *cgroup = CGROUP_NONE;
}

bool cgroup_open_procs(const struct cgroup *cgroup, int *fds, size_t *count, struct error *err)
{
    for (int i = 0; i < (cgroup->v2 ? 1 : CGROUP_CONTROLLERS); i++) {
        if (cgroup->folders[i] < 0)
            continue;
        /* A lone thread that moves itself through `tasks` spares the kernel a global lock. */
        const int fd =
            openat(cgroup->folders[i], cgroup->v2 ? "cgroup.procs" : "tasks", O_WRONLY | O_CLOEXEC);
        if (fd < 0)
            return fail_errno(err, "cannot open the %s cgroup", controller_names[i]);
        fds[(*count)++] = fd;
    }
    return true;
}

/* So that none comes on top of the memory. */
static bool forbid_swap(const struct cgroup *cgroup, int64_t memory)
{
    const int limit = cgroup->files[CGROUP_SWAP_LIMIT];
    if (cgroup->v2)
        return limit < 0 || kernel_file_set(limit, 0);
    return (limit >= 0 && kernel_file_set(limit, memory)) ||
           kernel_file_write(cgroup->folders[CGROUP_MEMORY], "memory.swappiness", "0") ||
           errno == ENOENT;
}

bool cgroup_limit(const struct cgroup *cgroup, int64_t memory, int64_t processes, struct error *err)
{
    if (!kernel_file_set(cgroup->files[CGROUP_MEMORY_LIMIT], memory))
        return errno == EBUSY ? fail(err, ERR_INVALID, "its memory limit is too low for a sandbox")
                              : fail_errno(err, "cannot limit memory");
    if (!forbid_swap(cgroup, memory))
        return fail_errno(err, "cannot limit swap");
    return kernel_file_set(cgroup->files[CGROUP_PIDS_LIMIT], MIN(processes, MOST_PIDS)) ||
           fail_errno(err, "cannot limit processes");
}

int64_t cgroup_cpu_ms(const struct cgroup *cgroup)
{
    const struct kernel_file usage = kernel_file_read(cgroup->folders[CGROUP_CPUACCT],
                                                      cgroup->v2 ? "cpu.stat" : "cpuacct.usage");
    if (!usage.text[0])
        return -1;
    return cgroup->v2 ? kernel_file_number(&usage, "usage_usec") / 1000
                      : strtoll(usage.text, NULL, 10) / 1000000;
}

enum sandbox_limit cgroup_reached(const struct cgroup *cgroup)
{
    const struct kernel_file pids = kernel_file_get(cgroup->files[CGROUP_PIDS_EVENTS]);
    if (kernel_file_number(&pids, "max"))
        return LIMIT_PROCESSES;
    const struct kernel_file memory = kernel_file_get(cgroup->files[CGROUP_MEMORY_EVENTS]);
    return kernel_file_number(&memory, "oom_kill") ? LIMIT_MEMORY : LIMIT_NONE;
}
