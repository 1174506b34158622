#include "executor/system/beneath.h"

#include "common/base.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* One name, and no link: O_NOFOLLOW alone would let O_PATH open the link itself. */
static int open_name(int folder, const char *name, int flags)
{
    struct stat status;
    const bool leaves = strcmp(name, "..") == 0;
    if (leaves ||
        (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode))) {
        errno = leaves ? EXDEV : ELOOP;
        return -1;
    }
    return openat(folder, name, flags | O_NOFOLLOW | O_CLOEXEC, 0666);
}

/* For gVisor, which has no openat2. */
static int open_stepwise(int folder, const char *path, int flags)
{
    CLEANUP(closep) int reached = -1;
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
        CLEANUP(freep) char *name = strndup(path, (size_t)(slash - path));
        CLEANUP(closep) const int above = reached;
        folder = reached = name ? open_name(folder, name, O_PATH | O_DIRECTORY) : -1;
        if (reached < 0)
            return -1;
    }
    return open_name(folder, path, flags);
}

int beneath_open(int folder, const char *path, int flags)
{
    const struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .mode = flags & O_CREAT ? 0666 : 0,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    const int fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    return fd < 0 && errno == ENOSYS ? open_stepwise(folder, path, flags) : fd;
}

int beneath_root(const char *path, int flags)
{
    CLEANUP(closep) const int root = open("/", O_PATH | O_CLOEXEC);
    return beneath_open(root, path[1] ? path + 1 : ".", flags);
}

int beneath_parent(int folder, const char *path, enum beneath_missing missing, const char **name)
{
    CLEANUP(closep) int parent = beneath_open(folder, ".", O_PATH | O_DIRECTORY);
    for (const char *slash; parent >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        CLEANUP(freep) char *segment = strndup(path, (size_t)(slash - path));
        if (!segment ||
            (missing == BENEATH_MAKE && mkdirat(parent, segment, 0777) < 0 && errno != EEXIST))
            return -1;
        CLEANUP(closep) const int above = parent;
        parent = beneath_open(above, segment, O_PATH | O_DIRECTORY);
    }
    *name = path;
    return TAKE_FD(parent);
}
