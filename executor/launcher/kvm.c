#include "executor/launcher/kvm.h"

#include "executor/launcher/mounts.h"
#include "executor/launcher/root.h"

#include <fcntl.h>
#include <sys/mount.h>

bool kvm_build_root(struct error *err)
{
    const struct grant_mount device = {.at = STR("/dev/kvm")};
    CLEANUP(closep)
    const int tree = open_tree(AT_FDCWD, device.at.ptr, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID};
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) < 0)
        return fail_errno(err, "cannot mount %s", device.at.ptr);
    return root_build(err) && mounts_attach(&device, tree, err);
}
