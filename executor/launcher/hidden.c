#include "executor/launcher/hidden.h"

#include "common/io.h"
#include "executor/launcher/root.h"
#include "executor/system/beneath.h"
#include "executor/system/path_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#define FILE_COVER "/job/.hidden-file"
#define FOLDER_COVER "/job/.hidden-folder"
#define STAND_IN "/job/.stand-in"
#define ONTO_DESCRIPTOR (MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH)

/* The zeroed str if it has none. */
static struct str stand_in_of(const struct sandbox_mount *mount, struct str path)
{
    for (struct str name, text, rest = mount->stand_ins;
         str_cut(rest, '\0', &name, &rest) && str_cut(rest, '\0', &text, &rest);)
        if (str_equal(name, path))
            return text;
    return (struct str){0};
}

/* An overlay's folder has the attributes of the topmost one of its name. Sets errno. */
static bool copy_attributes(int top, int layer, int real, const char *path)
{
    struct stat status;
    CLEANUP(closep) const int changed = path_fd_find(layer, path, &status);
    CLEANUP(closep) const int original = changed < 0 ? path_fd_find(real, path, &status) : -1;
    if (changed < 0 && original < 0)
        return errno == ENOENT;
    const struct timespec times[] = {status.st_atim, status.st_mtim};
    return (geteuid() != 0 || fchownat(top, path, status.st_uid, status.st_gid, 0) == 0) &&
           utimensat(top, path, times, 0) == 0 &&
           fchmodat(top, path, status.st_mode & ALLPERMS, 0) == 0;
}

/* Sets errno. */
static bool write_stand_in(int parent, const char *name, struct str text)
{
    struct error ignored;
    CLEANUP(closep)
    const int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && io_write_all(fd, text, &ignored);
}

bool hidden_make_whiteouts(const struct sandbox_mount *mount, int top, int layer, int real,
                           struct error *err)
{
    for (struct str path, rest = mount->hidden; str_cut(rest, '\0', &path, &rest);) {
        const char *name = NULL;
        CLEANUP(closep) const int parent = beneath_parent(top, path.ptr, BENEATH_MAKE, &name);
        const struct str text = stand_in_of(mount, path);
        if (parent < 0 || !(text.ptr ? write_stand_in(parent, name, text) &&
                                           copy_attributes(top, layer, real, path.ptr)
                                     : mknodat(parent, name, S_IFCHR, 0) == 0))
            return fail_errno(err, "cannot hide %s/%s", mount->at.ptr, path.ptr);
    }
    for (struct str path, rest = mount->hidden; str_cut(rest, '\0', &path, &rest);) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s", path.ptr);
        for (char *slash; (slash = strrchr(folder, '/'));) {
            *slash = '\0';
            if (!copy_attributes(top, layer, real, folder))
                return fail_errno(err, "cannot hide %s/%s", mount->at.ptr, path.ptr);
        }
    }
    return true;
}

/* A tree that is not yet attached. Sets errno. */
static int make_cover(struct str stand_in, bool is_folder)
{
    const unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC;
    if (!stand_in.ptr)
        return open_tree(AT_FDCWD, is_folder ? FOLDER_COVER : FILE_COVER, flags);
    static unsigned count;
    char path[32];
    snprintf(path, sizeof path, STAND_IN "-%u", count++);
    return root_add_file(path, stand_in) ? open_tree(AT_FDCWD, path, flags) : -1;
}

static bool cover(const struct sandbox_spec *spec, const struct sandbox_mount *mount,
                  struct str path, struct error *err)
{
    char place[2 * PATH_MAX];
    snprintf(place, sizeof place, "%s%s%s", mount->at.ptr, path.len ? "/" : "", path.ptr);
    if (sandbox_spec_mount_of(spec, str_from(place)) != mount)
        return true; /* another mount lies over it */
    struct stat status;
    CLEANUP(closep) const int root = open("/", O_PATH | O_CLOEXEC);
    CLEANUP(closep) const int point = path_fd_find(root, place + 1, &status);
    if (point < 0 && errno == EACCES)
        return true; /* we may do all that the job may */
    if (point < 0)
        return fail(err, ERR_RETRY, "%s was moved while it was being hidden", place);
    CLEANUP(closep)
    const int tree = make_cover(stand_in_of(mount, path), S_ISDIR(status.st_mode));
    struct mount_attr sealed = {.attr_set = MOUNT_ATTR_RDONLY};
    return (tree >= 0 && mount_setattr(tree, "", AT_EMPTY_PATH, &sealed, sizeof sealed) == 0 &&
            move_mount(tree, "", point, "", ONTO_DESCRIPTOR) == 0) ||
           fail_errno(err, "cannot hide %s", place);
}

/* The last first, so that a folder is covered after what is in it. */
static bool cover_all(const struct sandbox_spec *spec, const struct sandbox_mount *mount,
                      struct str paths, struct error *err)
{
    while (paths.len) {
        const char *end = memrchr(paths.ptr, '\0', paths.len - 1);
        paths.len = end ? (size_t)(end + 1 - paths.ptr) : 0;
        if (!cover(spec, mount, str_from(paths.ptr + paths.len), err))
            return false;
    }
    return true;
}

/* A name cannot be renamed while it is a mount point anywhere in the namespace. So these become
 * mount points in a mount that a copy of it then covers, and stay usable in the copy. */
static bool hold(const struct sandbox_spec *spec, const struct sandbox_mount *mount,
                 struct error *err)
{
    CLEANUP(closep) const int top = beneath_root(mount->at.ptr, O_PATH);
    struct mount_attr apart = {.propagation = MS_PRIVATE};
    CLEANUP(closep)
    const int copy =
        open_tree(top, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
    if (copy < 0 || mount_setattr(copy, "", AT_EMPTY_PATH | AT_RECURSIVE, &apart, sizeof apart) < 0)
        return fail_errno(err, "cannot hide files in %s", mount->at.ptr);
    return cover_all(spec, mount, mount->held, err) &&
           (move_mount(copy, "", top, "", ONTO_DESCRIPTOR) == 0 ||
            fail_errno(err, "cannot hide files in %s", mount->at.ptr));
}

bool hidden_cover(const struct sandbox_spec *spec, struct error *err)
{
    bool has_covers = false;
    for (const struct sandbox_mount *mount = spec->mounts; mount < spec->mounts + spec->mount_count;
         mount++) {
        if (mount->staged || !(mount->hidden.len || mount->held.len))
            continue;
        if (!has_covers && (mknod(FILE_COVER, S_IFREG, 0) < 0 || mkdir(FOLDER_COVER, 0) < 0))
            return fail_errno(err, "cannot make covers for hidden files");
        has_covers = true;
        if (!cover_all(spec, mount, mount->hidden, err) ||
            (mount->held.len && !hold(spec, mount, err)))
            return false;
    }
    return true;
}
