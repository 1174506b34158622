#include "executor/launcher/pins.h"

#include "common/path_walk.h"
#include "executor/launcher/bind_tree.h"
#include "executor/launcher/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#define COPY_PREFIX "/job/pinned-"

enum { MAX_COVERS = 256 };

/* The file systems that nobody but init can change: the root, and the covers. */
struct covers {
    dev_t devices[MAX_COVERS];
    size_t count;
};

static bool note_cover(struct covers *covers, const char *path, struct error *err)
{
    struct stat status;
    if (covers->count == MAX_COVERS)
        return fail(err, ERR_INVALID, "the pins lead through over %d folders", MAX_COVERS);
    if (stat(path, &status) < 0)
        return fail_errno(err, "%s", path);
    covers->devices[covers->count++] = status.st_dev;
    return true;
}

static bool is_covered(const struct covers *covers, dev_t device)
{
    for (size_t i = 0; i < covers->count; i++)
        if (covers->devices[i] == device)
            return true;
    return false;
}

static bool seal(const char *path)
{
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY};
    return mount_setattr(AT_FDCWD, path, 0, &attributes, sizeof attributes) == 0;
}

static bool check_read_only(int fd, const char *path, struct error *err)
{
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return fail_errno(err, "%s", path);
    return ((system.f_flags & ST_RDONLY) && system.f_type != PROC_SUPER_MAGIC) ||
           fail(err, ERR_INVALID, "the job could change %s; keep it in a read-only mount", path);
}

static bool cover(void *context, const char *path, struct error *err)
{
    struct covers *covers = context;
    struct stat status;
    CLEANUP(closep) const int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || fstat(folder, &status) < 0)
        return fail_errno(err, "%s", path);
    if (is_covered(covers, status.st_dev))
        return true;
    if (!check_read_only(folder, path, err))
        return false;
    if (mount("tmpfs", path, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0 ||
        !bind_tree_entries(folder, path, NULL) || !mounts_seal(path))
        return fail_errno(err, "cannot hold the folder %s still", path);
    return note_cover(covers, path, err);
}

static bool replace(const struct sandbox_spec *spec, const char *path, struct str sha256,
                    size_t number, struct error *err)
{
    struct stat status;
    CLEANUP(closep) const int original = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (original < 0 || fstat(original, &status) < 0)
        return fail_errno(err, "cannot read it");
    if (!S_ISREG(status.st_mode))
        return fail(err, ERR_INVALID, "it is not a plain file");
    if (status.st_size >= spec->memory)
        return fail(err, ERR_INVALID, "its copy does not fit into the job's memory; raise that");
    if (!check_read_only(original, path, err))
        return false;

    char name[sizeof COPY_PREFIX + 20];
    snprintf(name, sizeof name, COPY_PREFIX "%zu", number);
    const mode_t mode = access(path, X_OK) == 0 ? 0555 : 0444;
    CLEANUP(closep) const int copy = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (copy < 0)
        return fail_errno(err, "cannot copy it");
    return pinned_copy(original, copy, sha256, err) &&
           ((mount(name, path, NULL, MS_BIND, NULL) == 0 && seal(path)) ||
            fail_errno(err, "cannot put its copy in its place"));
}

bool pins_apply(const struct sandbox_spec *spec, struct error *err)
{
    struct covers covers = {0};
    const struct path_walk_steps steps = {.enter = cover, .context = &covers};
    size_t number = 0;
    JSON_EACH (pin, spec->pinned.programs) {
        char real[PATH_MAX];
        if ((!covers.count && !note_cover(&covers, "/", err)) ||
            !path_walk(pin->key.ptr, steps, real, err) ||
            !replace(spec, real, pin->text, ++number, err))
            return fail_context(err, "the pinned file %s", pin->key.ptr);
    }
    return true;
}
