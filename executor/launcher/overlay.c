#include "executor/launcher/overlay.h"

#include "executor/launcher/hidden.h"
#include "executor/launcher/mounts.h"
#include "executor/sandbox/sandbox.h"
#include "executor/system/beneath.h"
#include "executor/system/path_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define SCRATCH "/tmp" /* which every host has. Only we see what is mounted there */
#define UPPER SANDBOX_LAYER_UPPER
#define WORK SANDBOX_LAYER_JOB "/work"

enum { LAYER_TREE_FD, LAYER_SCRATCH_FD, LAYER_FD_COUNT };

/* An overlay would show what such a mount covers, and not the mount. */
static bool check_no_inner_mount(const struct sandbox_mount *mount, struct error *err)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return fail_errno(err, "cannot read the host's mounts");
    struct mntent entry;
    char line[4 * PATH_MAX];
    bool found = false;
    while (!found && getmntent_r(table, &entry, line, sizeof line))
        found = sandbox_spec_lies_in(str_from(entry.mnt_dir), mount->host) &&
                !str_is(mount->host, entry.mnt_dir);
    endmntent(table);
    return !found || fail(err, ERR_INVALID,
                          "cannot stage %s: the host has another file system mounted in it, at %s",
                          mount->host.ptr, entry.mnt_dir);
}

static bool can_mark(int folder, const char *attribute)
{
    return setxattr(path_fd_path(folder).text, attribute, "", 0, 0) == 0;
}

static bool mount_scratch(int64_t disk, struct error *err)
{
    /* In the job's user namespace, the job's is the only user that can own a file. */
    if (geteuid() != 0) {
        setfsgid(SANDBOX_ID);
        setfsuid(SANDBOX_ID);
    }
    umask(022);
    return (mount("tmpfs", SCRATCH, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") == 0 &&
            chdir(SCRATCH) == 0 && mkdir("changes", 0755) == 0 &&
            mount("tmpfs", "changes", "tmpfs", MS_NOSUID | MS_NODEV,
                  mounts_disk_options(disk).text) == 0) ||
           fail_errno(err, "cannot make room for the job's changes");
}

/* So that a mount in a staged one does not count as a change. Sets errno. */
static bool make_points(const struct sandbox_spec *spec, const struct sandbox_mount *outer,
                        const int *trees)
{
    CLEANUP(closep) const int points = open("points", O_PATH | O_CLOEXEC);
    for (size_t i = (size_t)(outer - spec->mounts) + 1; i < spec->mount_count; i++) {
        const struct str at = spec->mounts[i].at;
        if (!sandbox_spec_lies_in(at, outer->at))
            continue;
        CLEANUP(closep)
        const int point = mounts_make_point(points, at.ptr + outer->at.len + 1, trees[i]);
        if (point < 0)
            return false;
    }
    return true;
}

/* In a new working directory. Sets errno. */
static bool make_folders(const struct sandbox_spec *spec, size_t index, const int *trees)
{
    char name[32];
    snprintf(name, sizeof name, SCRATCH "/%zu", index);
    return mkdir(name, 0755) == 0 && chdir(name) == 0 && mkdir("hide", 0755) == 0 &&
           mkdir("real", 0755) == 0 && mkdir("points", 0755) == 0 && mkdir("view", 0755) == 0 &&
           make_points(spec, &spec->mounts[index], trees) &&
           move_mount(trees[index], "", AT_FDCWD, "real", MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

/* The overlay's top takes its attributes from the upper folder. Sets errno. */
static bool make_upper(int scratch)
{
    struct stat real;
    if (stat("real", &real) < 0 || mkdirat(scratch, SANDBOX_LAYER_JOB, 0700) < 0 ||
        mkdirat(scratch, WORK, 0700) < 0 || mkdirat(scratch, UPPER, 0700) < 0)
        return false;
    return (geteuid() != 0 || fchownat(scratch, UPPER, real.st_uid, real.st_gid, 0) == 0) &&
           fchmodat(scratch, UPPER, real.st_mode & ACCESSPERMS, 0) == 0;
}

static bool make_whiteouts(const struct sandbox_mount *mount, int tree, struct error *err)
{
    CLEANUP(closep) const int top = open("hide", O_PATH | O_CLOEXEC);
    CLEANUP(closep) const int real = open("real", O_PATH | O_CLOEXEC);
    return hidden_make_whiteouts(mount, top, tree, real, err);
}

static int open_scratch(size_t index, const int *layer, unsigned flags)
{
    if (flags & OVERLAYS_ON_DISK)
        return fcntl(layer[LAYER_SCRATCH_FD], F_DUPFD_CLOEXEC, 0);
    char name[48];
    snprintf(name, sizeof name, SCRATCH "/changes/%zu", index);
    return mkdir(name, 0700) < 0 ? -1 : open(name, O_PATH | O_CLOEXEC);
}

static int clone_view(void)
{
    return open_tree(AT_FDCWD, "view", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
}

static bool make_overlay(const struct sandbox_spec *spec, size_t index, const int *layer,
                         int *trees, struct channel_message *out, struct error *err)
{
    const char *at = spec->mounts[index].at.ptr;
    CLEANUP(closep) const int scratch = open_scratch(index, layer, out->value);
    if (scratch < 0 || !make_folders(spec, index, trees) || !make_upper(scratch))
        return fail_errno(err, "cannot prepare the overlay at %s", at);
    if (!make_whiteouts(&spec->mounts[index], layer[LAYER_TREE_FD], err))
        return false;
    if ((out->value & OVERLAYS_ON_DISK) && !can_mark(scratch, "user.warden"))
        return fail_errno(err, "%s has to be on a local disk with extended attributes",
                          spec->mounts[index].layer.ptr);

    /* Whatever the kernel's defaults are: each changed file is whole in the upper folder, and
     * nothing waits for the disk. */
    char options[320];
    const struct path_fd_path changes = path_fd_path(scratch);
    snprintf(options, sizeof options,
             "lowerdir=hide:%s:real:points,upperdir=%s/" UPPER ",workdir=%s/" WORK
             ",index=off,metacopy=off,xino=off,volatile,%s",
             path_fd_path(layer[LAYER_TREE_FD]).text, changes.text, changes.text,
             !(out->value & OVERLAYS_BY_ROOT) ? "userxattr"
             : spec->is_durable               ? "redirect_dir=off"
                                              : "redirect_dir=on");
    if (mount("overlay", "view", "overlay", MS_NOSUID | MS_NODEV, options) < 0)
        return fail_errno(err, "cannot mount an overlay (overlayfs) at %s", at);
    closep(&trees[index]);
    const int upper = out->fds[out->fd_count++] = beneath_open(scratch, UPPER, O_PATH);
    const int view = out->fds[out->fd_count++] = clone_view();
    trees[index] = clone_view();
    return (upper >= 0 && view >= 0 && trees[index] >= 0) ||
           fail_errno(err, "cannot pass on the overlay at %s", at);
}

/* Now, since the job's user may use these two but cannot get to them. */
static bool open_layer(const struct sandbox_mount *mount, struct channel_message *out,
                       struct error *err)
{
    CLEANUP(closep) const int folder = beneath_root(mount->layer.ptr, O_PATH);
    if (folder < 0 ||
        (out->fds[out->fd_count++] = beneath_open(folder, SANDBOX_LAYER_TREE, O_PATH)) < 0 ||
        (out->fds[out->fd_count++] = beneath_open(folder, SANDBOX_LAYER_SCRATCH, O_PATH)) < 0)
        return fail_errno(err, "cannot open the layer for %s", mount->at.ptr);
    return true;
}

bool overlay_make_all(const struct sandbox_spec *spec, int *trees, struct channel_message *overlays,
                      struct error *err)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(err, "cannot make a namespace for overlays");
    CLEANUP(channel_release) struct channel_message layers = {0}; /* for its descriptors */
    for (const struct sandbox_mount *each = spec->mounts; each < spec->mounts + spec->mount_count;
         each++)
        if (each->staged && (!open_layer(each, &layers, err) || !check_no_inner_mount(each, err)))
            return false;
    if (!mount_scratch(spec->disk, err))
        return false;

    CLEANUP(closep) const int changes = open("changes", O_PATH | O_CLOEXEC);
    overlays->value = can_mark(changes, "trusted.warden") ? OVERLAYS_BY_ROOT
                      : can_mark(changes, "user.warden")  ? 0
                                                          : OVERLAYS_ON_DISK;
    overlays->value |= spec->is_durable ? OVERLAYS_ON_DISK : 0;
    for (size_t i = 0, made = 0; i < spec->mount_count; i++)
        if (spec->mounts[i].staged &&
            !make_overlay(spec, i, &layers.fds[LAYER_FD_COUNT * made++], trees, overlays, err))
            return false;
    return true;
}
