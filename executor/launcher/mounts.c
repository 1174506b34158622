#include "executor/launcher/mounts.h"

#include "executor/system/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static bool set_attributes(int tree, struct mount_attr attributes)
{
    return mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) ==
           0;
}

int mounts_copy(const char *path, bool writable)
{
    const struct mount_attr attributes = {
        .attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (writable ? 0 : MOUNT_ATTR_RDONLY),
        .propagation = MS_PRIVATE,
    };
    CLEANUP(closep) const int place = beneath_root(path, O_PATH);
    if (place < 0)
        return -1;
    CLEANUP(closep)
    int copy =
        open_tree(place, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
    return copy >= 0 && set_attributes(copy, attributes) ? TAKE_FD(copy) : -1;
}

/* Lets the job act as the owner. Where the file system cannot do that, the job is left with what
 * any user may do, and mounts_check() says if that is too little. */
static void map_owner(int tree, const struct stat *status, const struct identity *identity)
{
    CLEANUP(closep) const int swap = identity_open_swap(identity, status->st_uid, status->st_gid);
    if (swap >= 0)
        set_attributes(
            tree, (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)swap});
}

bool mounts_detach(const struct sandbox_mount *mount, const struct identity *identity, int init_fd,
                   int *tree, struct error *err)
{
    CLEANUP(closep) int copy = mounts_copy(mount->host.ptr, mount->write);
    if (copy < 0 && errno == EPERM && setns(init_fd, CLONE_NEWUSER) == 0 &&
        unshare(CLONE_NEWNS) == 0)
        copy = mounts_copy(mount->host.ptr, mount->write);

    struct stat status;
    if (copy < 0 || fstat(copy, &status) < 0)
        return fail_errno(err, "cannot mount %s", mount->host.ptr);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return fail(err, ERR_INVALID, "cannot mount %s: it is neither a folder nor a plain file",
                    mount->host.ptr);
    if (identity->by_root && status.st_uid != identity->uid)
        map_owner(copy, &status, identity);
    *tree = TAKE_FD(copy);
    return true;
}

int mounts_make_point(int top, const char *path, int tree)
{
    struct stat status;
    const char *name = NULL;
    CLEANUP(closep) const int parent = beneath_parent(top, path, BENEATH_MAKE, &name);
    if (parent < 0 || fstat(tree, &status) < 0)
        return -1;
    const int made = S_ISDIR(status.st_mode) ? mkdirat(parent, name, 0755)
                                             : mknodat(parent, name, S_IFREG | 0644, 0);
    return made < 0 && errno != EEXIST ? -1 : beneath_open(parent, name, O_PATH);
}

bool mounts_attach(const struct sandbox_mount *mount, int tree, struct error *err)
{
    CLEANUP(closep) const int root = open("/", O_PATH | O_CLOEXEC);
    CLEANUP(closep) const int point = mounts_make_point(root, mount->at.ptr + 1, tree);
    if (point < 0 ||
        move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return fail_errno(err, "cannot put a mount at %s", mount->at.ptr);
    return true;
}

/* One page more than the limit, so that a full disk means that the job went beyond it. */
struct mounts_options mounts_disk_options(int64_t bytes)
{
    struct mounts_options options;
    snprintf(options.text, sizeof options.text, "size=%" PRId64 ",nr_inodes=%" PRId64,
             bytes + getpagesize(), bytes / 4096 + 1024);
    return options;
}

bool mounts_seal(const char *path)
{
    return mount(NULL, path, NULL, MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) == 0;
}

bool mounts_check(const struct sandbox_mount *mount, struct error *err)
{
    const bool writes = sandbox_spec_may_write(mount);
    const bool is_hidden = mount->hidden.len && !mount->hidden.ptr[0];
    if (is_hidden || access(mount->at.ptr, writes ? W_OK : R_OK) == 0)
        return true;
    return fail(
        err, ERR_INVALID,
        "it may not %s the mount %s (%s). Give the executor's user that right. Under a root "
        "executor, use a file system with id-mapped mounts (ext4, XFS, Btrfs) or open the "
        "folder to all users",
        writes ? "write to" : "read", mount->host.ptr, strerror(errno));
}
