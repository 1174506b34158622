#include "executor/system/tree.h"

#include "executor/system/beneath.h"
#include "executor/system/dir.h"
#include "executor/system/path_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Opens `name` in the handle, or the handle itself for NULL, and leaves its mode as it was. */
static int open_widened(int handle, const char *name, int flags, mode_t needed)
{
    struct stat status;
    const struct path_fd_path path = path_fd_path(handle);
    if (fstat(handle, &status) < 0)
        return -1;
    const bool widens = (status.st_mode & needed) != needed;
    if (widens && chmod(path.text, (status.st_mode & ACCESSPERMS) | needed) < 0)
        return -1;
    const int fd = name ? beneath_open(handle, name, flags) : open(path.text, flags | O_CLOEXEC);
    const int problem = errno;
    if (widens)
        chmod(path.text, status.st_mode & ALLPERMS);
    errno = problem;
    return fd;
}

static int open_stepwise(int top, const char *path, int flags)
{
    CLEANUP(closep) int reached = fcntl(top, F_DUPFD_CLOEXEC, 0);
    struct str segment, rest = str_from(path);
    for (bool more = true; more && reached >= 0;) {
        more = str_cut(rest, '/', &segment, &rest);
        char name[NAME_MAX + 2];
        snprintf(name, sizeof name, "%.*s", STR_ARG(segment));
        const int last = flags & O_PATH ? flags : O_PATH;
        CLEANUP(closep) const int above = reached;
        reached = open_widened(above, name, more ? O_PATH | O_DIRECTORY : last, S_IXUSR);
    }
    if (reached < 0 || (flags & O_PATH))
        return TAKE_FD(reached);
    return open_widened(reached, NULL, flags & ~O_NOFOLLOW, S_IRUSR);
}

int tree_open(int top, const char *path, int flags)
{
    flags |= O_NOFOLLOW | (flags & O_PATH ? 0 : O_NONBLOCK);
    const int fd = beneath_open(top, path, flags);
    return fd < 0 && (errno == EACCES || errno == ENAMETOOLONG) ? open_stepwise(top, path, flags)
                                                                : fd;
}

struct tree_folder tree_enter(int parent, const char *name)
{
    struct stat status;
    CLEANUP(closep) int fd = tree_open(parent, name, O_RDONLY | O_DIRECTORY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return TREE_NO_FOLDER;
    const bool widens = (status.st_mode & S_IRWXU) != S_IRWXU && geteuid() != 0;
    if (widens && fchmod(fd, (status.st_mode & ACCESSPERMS) | S_IRWXU) < 0)
        return TREE_NO_FOLDER;
    return (struct tree_folder){TAKE_FD(fd), widens, status.st_mode & ALLPERMS};
}

void tree_leave(struct tree_folder *folder)
{
    const int problem = errno;
    if (folder->widened)
        fchmod(folder->fd, folder->mode);
    closep(&folder->fd);
    *folder = TREE_NO_FOLDER;
    errno = problem;
}

struct walk {
    tree_visit_fn *visit;
    void *context;
    bool only_readable;
    char path[TREE_PATH_BYTES + 1];
};

// NOLINTNEXTLINE(misc-no-recursion): no deeper than TREE_MAX_DEPTH
static bool walk_folder(struct walk *walk, int parent, const char *name, size_t len, int depth,
                        struct error *err)
{
    const bool lenient = walk->only_readable;
    if (depth > TREE_MAX_DEPTH)
        return lenient ||
               fail(err, ERR_INVALID, "folders are nested more than %d deep", TREE_MAX_DEPTH);
    /* A mode is widened only where it has to be, since a crash would leave it so. */
    const bool is_open = lenient || faccessat(parent, name, R_OK | X_OK, AT_EACCESS) == 0;
    CLEANUP(tree_leave)
    struct tree_folder entered = is_open ? TREE_NO_FOLDER : tree_enter(parent, name);
    CLEANUP(closedirp)
    DIR *listing = is_open ? dir_list(parent, name) : dir_list(entered.fd, ".");
    if (!listing)
        return lenient || fail_errno(err, "cannot open a folder");
    for (const struct dirent *each; (each = dir_next(listing));) {
        const size_t end = len + (size_t)snprintf(walk->path + len, sizeof walk->path - len,
                                                  "%s%.*s", len ? "/" : "", NAME_MAX, each->d_name);
        struct tree_entry entry = {dirfd(listing), each->d_name, .path = {walk->path, end}};
        if (fstatat(entry.folder, entry.name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0) {
            if (lenient)
                continue;
            return fail_errno(err, "cannot reach a file");
        }
        if (!walk->visit(walk->context, &entry, err) ||
            (S_ISDIR(entry.status.st_mode) && !entry.skip &&
             !walk_folder(walk, entry.folder, entry.name, end, depth + 1, err)))
            return false;
    }
    return errno == 0 || lenient || fail_errno(err, "cannot list a folder");
}

bool tree_walk(int top, tree_visit_fn *visit, void *context, struct error *err)
{
    return walk_folder(&(struct walk){.visit = visit, .context = context}, top, ".", 0, 0, err);
}

bool tree_walk_readable(int top, tree_visit_fn *visit, void *context, struct error *err)
{
    return walk_folder(&(struct walk){visit, context, .only_readable = true}, top, ".", 0, 0, err);
}

struct removal {
    int top;
    unsigned moved; /* folders that lay too deep, and are now in `top` */
};

static bool move_to_top(struct removal *removal, int folder, const char *name)
{
    for (;;) {
        char aside[32];
        snprintf(aside, sizeof aside, "deep-%u", removal->moved++);
        if (renameat(folder, name, removal->top, aside) == 0)
            return true;
        if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
            return false;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than TREE_MAX_DEPTH
static bool remove_entry(struct removal *removal, int folder, const char *name, int depth)
{
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    CLEANUP(closedirp) DIR *listing = dir_list_open(tree_enter(folder, name).fd);
    if (!listing)
        return false;
    if (depth == TREE_MAX_DEPTH)
        return move_to_top(removal, folder, name);
    if (depth == 0)
        removal->top = dirfd(listing);
    unsigned moved = 0;
    do {
        moved = removal->moved;
        rewinddir(listing);
        for (const struct dirent *entry; (entry = dir_next(listing));)
            if (!remove_entry(removal, dirfd(listing), entry->d_name, depth + 1))
                return false;
    } while (depth == 0 && moved != removal->moved);
    return unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

bool tree_remove(int folder, const char *name)
{
    return remove_entry(&(struct removal){.top = -1}, folder, name, 0);
}
