#include "executor/launcher/host_mounts.h"

#include "executor/launcher/mounts.h"
#include "executor/system/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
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

/* Sets errno. */
static bool attach(int root, const struct host_file *file, int tree)
{
    const char *name = NULL;
    CLEANUP(closep)
    const int place = file->is_link ? beneath_parent(root, file->at.ptr + 1, BENEATH_MAKE, &name)
                                    : mounts_make_point(root, file->at.ptr + 1, tree);
    if (place < 0)
        return errno == EACCES; /* a folder that the job cannot enter either */
    return (file->is_link ? symlinkat(file->source.ptr, place, name)
                          : move_mount(tree, "", place, "",
                                       MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH)) == 0;
}

bool host_mounts_attach(struct host_mounts *mounts, struct error *err)
{
    CLEANUP(closep) const int root = open(".", O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < mounts->count; i++) {
        CLEANUP(closep) const int tree = TAKE_FD(mounts->trees[i]);
        if (!attach(root, &mounts->files[i], tree))
            return fail_errno(err, "cannot make the sandbox's %s", mounts->files[i].at.ptr);
    }
    return true;
}
