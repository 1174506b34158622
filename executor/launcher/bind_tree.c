#include "executor/launcher/bind_tree.h"

#include "executor/system/dir.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static bool bind_entry(const char *name, const char *place)
{
    struct stat status;
    if (lstat(name, &status) < 0)
        return false;
    if (S_ISLNK(status.st_mode)) {
        char target[PATH_MAX] = "";
        return readlink(name, target, sizeof target - 1) > 0 && symlink(target, place) == 0;
    }
    return (S_ISDIR(status.st_mode) ? mkdir(place, 0755) : mknod(place, S_IFREG | 0644, 0)) == 0 &&
           mount(name, place, NULL, MS_BIND | MS_REC, NULL) == 0;
}

bool bind_tree_entries(int from, const char *to, bool (*wanted)(const char *name))
{
    CLEANUP(closedirp) DIR *folder = fchdir(from) == 0 ? opendir(".") : NULL;
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = dir_next(folder));) {
        const char *name = entry->d_name;
        if (wanted && !wanted(name))
            continue;
        char place[PATH_MAX];
        errno = ENAMETOOLONG;
        if (snprintf(place, sizeof place, "%s/%s", to, name) >= (int)sizeof place)
            return false;
        /* ENOENT: it has gone since the folder was read. */
        if (!bind_entry(name, place) && errno != EEXIST && errno != ENOENT)
            return false;
    }
    return errno == 0;
}
