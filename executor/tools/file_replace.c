#include "executor/tools/file_replace.h"

#include "executor/system/attributes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

static bool copy_range(int from, int64_t start, int64_t end, int to)
{
    return start >= end ||
           (lseek(from, start, SEEK_SET) >= 0 && file_ipc_copy(from, end - start, to));
}

static bool write_content(const struct replaced *old, const struct file_ipc_command *command,
                          int to)
{
    return copy_range(old->fd, 0, command->from, to) &&
           file_ipc_copy(STDIN_FILENO, command->lens[0], to) &&
           copy_range(old->fd, command->to, old->status.st_size, to);
}

/* False if the new file cannot have the owner, group and mode of the old one. */
static bool copy_rights(const struct replaced *old, int to)
{
    struct stat made;
    if (fstat(to, &made) < 0 ||
        ((made.st_uid != old->status.st_uid || made.st_gid != old->status.st_gid) &&
         fchown(to, old->status.st_uid, old->status.st_gid) < 0))
        return false;
    attributes_copy(old->fd, to);
    return fchmod(to, old->status.st_mode & ACCESSPERMS) == 0;
}

static bool is_unchanged(const struct replaced *old)
{
    struct stat now;
    const bool exists = fstatat(old->folder, old->name, &now, AT_SYMLINK_NOFOLLOW) == 0;
    errno = ESTALE;
    if (!exists || old->fd < 0)
        return !exists && old->fd < 0;
    return now.st_ino == old->status.st_ino && now.st_size == old->status.st_size &&
           now.st_mtim.tv_sec == old->status.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == old->status.st_mtim.tv_nsec;
}

/* The space is taken first, so that a full disk changes nothing. */
static bool overwrite(const struct replaced *old, int content)
{
    const off_t size = lseek(content, 0, SEEK_END);
    if (size < 0 || !is_unchanged(old) ||
        (size && fallocate(old->fd, FALLOC_FL_KEEP_SIZE, 0, size) < 0 && errno != EOPNOTSUPP))
        return false;
    return lseek(old->fd, 0, SEEK_SET) == 0 && copy_range(content, 0, size, old->fd) &&
           ftruncate(old->fd, size) == 0 && fdatasync(old->fd) == 0;
}

/* For a file that is a mount of its own, somebody else's, or in a folder that takes no new one. */
static bool replace_in_place(const struct replaced *old, const struct file_ipc_command *command)
{
    CLEANUP(closep) const int content = memfd_create("content", MFD_CLOEXEC);
    return content >= 0 && write_content(old, command, content) && overwrite(old, content);
}

static bool replace_with(const struct replaced *old, const struct file_ipc_command *command,
                         const char *name, int fd)
{
    if (old->fd >= 0 && !copy_rights(old, fd))
        return replace_in_place(old, command);
    if (!write_content(old, command, fd) || fsync(fd) < 0 || !is_unchanged(old))
        return false;
    if (renameat(old->folder, name, old->folder, old->name) < 0)
        return errno == EBUSY && old->fd >= 0 && overwrite(old, fd);
    CLEANUP(closep) const int folder = openat(old->folder, ".", O_DIRECTORY | O_CLOEXEC);
    fsync(folder); /* the file is replaced, whatever this says */
    return true;
}

bool file_replace(const struct replaced *old, const struct file_ipc_command *command)
{
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, 0) < 0)
        return false;
    char name[32];
    snprintf(name, sizeof name, ".warden-%016" PRIx64, random);
    CLEANUP(closep)
    const int fd =
        openat(old->folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, old->fd < 0 ? 0666 : 0600);
    if (fd < 0)
        return old->fd >= 0 && (errno == EACCES || errno == EROFS || errno == EPERM) &&
               replace_in_place(old, command);
    const bool replaced = replace_with(old, command, name, fd);
    const int problem = errno;
    unlinkat(old->folder, name, 0);
    errno = problem;
    return replaced;
}
