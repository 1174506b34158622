#include "executor/launcher/devices.h"

#include "executor/launcher/mounts.h"

#include <fcntl.h>
#include <sys/mount.h>

static bool detach(struct str path, struct devices *devices, struct error *err)
{
    REQUIRE(devices->count < SANDBOX_MAX_DEVICES);
    CLEANUP(closep) int tree = open_tree(AT_FDCWD, path.ptr, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID};
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) < 0)
        return fail_errno(err, "cannot mount %s", path.ptr);
    devices->items[devices->count].path = path;
    devices->items[devices->count++].tree = TAKE_FD(tree);
    return true;
}

bool devices_detach(const struct json *paths, bool with_kvm, struct devices *out, struct error *err)
{
    out->count = 0;
    JSON_EACH (path, paths)
        if (!detach(path->text, out, err))
            return false;
    return !with_kvm || detach(STR("/dev/kvm"), out, err);
}

bool devices_attach(struct devices *devices, struct error *err)
{
    for (size_t i = 0; i < devices->count; i++) {
        CLEANUP(closep) const int tree = TAKE_FD(devices->items[i].tree);
        if (!mounts_attach(&(struct sandbox_mount){.at = devices->items[i].path}, tree, err))
            return false;
    }
    return true;
}
