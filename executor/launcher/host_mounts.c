#include "executor/launcher/host_mounts.h"

#include "executor/launcher/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

bool host_mounts_detach(struct str list, struct host_mounts *out, struct error *err)
{
    out->count = 0;
    for (struct host_file file; host_files_next(&list, &file);) {
        REQUIRE(out->count < HOST_FILES_MAX);
        const int tree = file.is_link ? -1 : mounts_copy(file.source.ptr, false);
        if (!file.is_link && tree < 0) {
            if (errno == ENOENT || errno == EACCES || errno == ELOOP)
                continue;
            return fail_errno(err, "cannot mount %s", file.source.ptr);
        }
        out->files[out->count] = file;
        out->trees[out->count++] = tree;
    }
    return true;
}

/* The root is ours alone so far, and so are these paths. The three functions set errno. */

static bool make_entry(const struct host_file *file, int tree)
{
    const char *path = file->at.ptr + 1;
    struct stat status;
    if (file->is_link)
        return symlink(file->source.ptr, path) == 0;
    return fstat(tree, &status) == 0 &&
           ((S_ISDIR(status.st_mode) ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0)) == 0 ||
            errno == EEXIST);
}

static bool make_parents(const struct host_file *file)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", file->at.ptr + 1);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, 0755) < 0 && errno != EEXIST)
            return false;
    }
    return true;
}

static bool attach(const struct host_file *file, int tree)
{
    if (!make_entry(file, tree) &&
        !(errno == ENOENT && make_parents(file) && make_entry(file, tree)))
        return errno == EACCES; /* in a folder that the job cannot enter either */
    return file->is_link ||
           move_mount(tree, "", AT_FDCWD, file->at.ptr + 1, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

bool host_mounts_attach(struct host_mounts *mounts, struct error *err)
{
    for (size_t i = 0; i < mounts->count; i++) {
        CLEANUP(closep) const int tree = TAKE_FD(mounts->trees[i]);
        if (!attach(&mounts->files[i], tree))
            return fail_errno(err, "cannot make the sandbox's %s", mounts->files[i].at.ptr);
    }
    return true;
}
