#include "executor/sandbox/microvm/fuse_ops.h"

#include "executor/system/path_fd.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { PROTOCOL_MINOR = 31, FOLDER_NAME_SECONDS = 1 };

static bool put(struct fuse_op *op, const void *bytes, size_t len)
{
    memcpy(op->out + op->out_len, bytes, len);
    op->out_len += len;
    return true;
}

/* The job's user has one number for us and another for the guest's kernel. */
static uint32_t swap_id(uint32_t id)
{
    return id == SANDBOX_ID ? SANDBOX_HOST_ID : id == SANDBOX_HOST_ID ? SANDBOX_ID : id;
}

static bool describe(int fd, struct fuse_attr *out)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    *out = (struct fuse_attr){
        .ino = status.st_ino ^ (status.st_dev << 44), /* the guest sees one device for all */
        .size = (uint64_t)status.st_size,
        .blocks = (uint64_t)status.st_blocks,
        .atime = (uint64_t)status.st_atim.tv_sec,
        .mtime = (uint64_t)status.st_mtim.tv_sec,
        .ctime = (uint64_t)status.st_ctim.tv_sec,
        .atimensec = (uint32_t)status.st_atim.tv_nsec,
        .mtimensec = (uint32_t)status.st_mtim.tv_nsec,
        .ctimensec = (uint32_t)status.st_ctim.tv_nsec,
        .mode = status.st_mode,
        .nlink = (uint32_t)status.st_nlink,
        .uid = swap_id(status.st_uid),
        .gid = swap_id(status.st_gid),
        .blksize = FRAME_DATA_BYTES,
    };
    return true;
}

static bool has_type(int fd, mode_t type)
{
    struct stat status;
    return fstat(fd, &status) == 0 && ((status.st_mode & S_IFMT) == type || fuse_op_refuse(EINVAL));
}

/* Returns the node, or 0. The guest may remember nothing but the names of folders. */
static uint64_t put_entry(struct fuse_op *op, int fd)
{
    struct fuse_entry_out entry = {0};
    if (!describe(fd, &entry.attr))
        return 0;
    entry.entry_valid = S_ISDIR(entry.attr.mode) ? FOLDER_NAME_SECONDS : 0;
    entry.nodeid = inode_table_mention(op->inodes, op->header.nodeid, op->names[0], fd);
    put(op, &entry, sizeof entry);
    return entry.nodeid;
}

/* Takes the descriptor. */
static bool put_open(struct fuse_op *op, uint64_t node, int fd)
{
    CLEANUP(closep) int file = fd;
    if (file < 0 || !inode_table_hold(op->inodes, node, file))
        return false;
    const struct fuse_open_out opened = {.fh = (uint64_t)TAKE_FD(file)};
    return put(op, &opened, sizeof opened);
}

bool fuse_op_init(struct fuse_op *op)
{
    const struct fuse_init_out terms = {
        .major = FUSE_KERNEL_VERSION,
        .minor = PROTOCOL_MINOR,
        .max_readahead = 2 * FRAME_DATA_BYTES,
        .flags = FUSE_ASYNC_READ | FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES | FUSE_AUTO_INVAL_DATA |
                 FUSE_POSIX_LOCKS | FUSE_FLOCK_LOCKS,
        .max_write = FRAME_DATA_BYTES,
        .time_gran = 1,
    };
    return put(op, &terms, sizeof terms);
}

bool fuse_op_forget(struct fuse_op *op)
{
    inode_table_forget(op->inodes, op->header.nodeid, op->in.forget.nlookup);
    return true;
}

bool fuse_op_forget_many(struct fuse_op *op)
{
    for (struct fuse_forget_one one; op->rest.len >= sizeof one;) {
        memcpy(&one, op->rest.ptr, sizeof one);
        inode_table_forget(op->inodes, one.nodeid, one.nlookup);
        op->rest = str_skip(op->rest, sizeof one);
    }
    return true;
}

bool fuse_op_lookup(struct fuse_op *op)
{
    CLEANUP(closep)
    const int fd = openat(op->fd, op->names[0], O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && put_entry(op, fd);
}

bool fuse_op_getattr(struct fuse_op *op)
{
    struct fuse_attr_out answer = {0};
    return describe(op->fd, &answer.attr) && put(op, &answer, sizeof answer);
}

static struct timespec new_time(bool is_set, bool is_now, uint64_t seconds, uint32_t nanoseconds)
{
    return (struct timespec){(time_t)seconds, !is_set  ? UTIME_OMIT
                                              : is_now ? UTIME_NOW
                                                       : nanoseconds};
}

/* Our launcher carries out a set-group-ID chmod, and has to look at us for that. */
static bool set_mode(const char *path, mode_t mode)
{
    if (!(mode & S_ISGID))
        return chmod(path, mode) == 0;
    const int was = prctl(PR_GET_DUMPABLE);
    const bool done = prctl(PR_SET_DUMPABLE, 1) == 0 && chmod(path, mode) == 0;
    prctl(PR_SET_DUMPABLE, was == 1);
    return done;
}

bool fuse_op_setattr(struct fuse_op *op)
{
    const struct fuse_setattr_in *in = &op->in.setattr;
    const struct path_fd_path path = path_fd_path(op->fd);
    const uint32_t valid = in->valid;
    const struct timespec times[] = {
        new_time(valid & FATTR_ATIME, valid & FATTR_ATIME_NOW, in->atime, in->atimensec),
        new_time(valid & FATTR_MTIME, valid & FATTR_MTIME_NOW, in->mtime, in->mtimensec),
    };
    if ((valid & FATTR_MODE) && !set_mode(path.text, in->mode & ALLPERMS))
        return false;
    if ((valid & (FATTR_UID | FATTR_GID)) &&
        fchownat(op->fd, "", valid & FATTR_UID ? swap_id(in->uid) : (uid_t)-1,
                 valid & FATTR_GID ? swap_id(in->gid) : (gid_t)-1, AT_EMPTY_PATH) < 0)
        return false;
    if ((valid & FATTR_SIZE) &&
        (valid & FATTR_FH ? ftruncate(inode_table_held(op->inodes, in->fh), (off_t)in->size)
                          : truncate(path.text, (off_t)in->size)) < 0)
        return false;
    if ((valid & (FATTR_ATIME | FATTR_MTIME)) && utimensat(AT_FDCWD, path.text, times, 0) < 0)
        return false;
    return fuse_op_getattr(op);
}

bool fuse_op_access(struct fuse_op *op)
{
    return access(path_fd_path(op->fd).text, (int)op->in.access.mask) == 0;
}

bool fuse_op_readlink(struct fuse_op *op)
{
    const ssize_t len = readlinkat(op->fd, "", op->out, PATH_MAX - 1);
    op->out_len = (size_t)MAX(len, 0);
    return len >= 0;
}

bool fuse_op_symlink(struct fuse_op *op)
{
    if (!str_has(op->rest, '\0'))
        return fuse_op_refuse(EINVAL);
    return symlinkat(op->rest.ptr, op->fd, op->names[0]) == 0 && fuse_op_lookup(op);
}

bool fuse_op_mknod(struct fuse_op *op)
{
    const mode_t mode = op->in.mknod.mode;
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return fuse_op_refuse(EPERM);
    return mknodat(op->fd, op->names[0], mode, 0) == 0 && fuse_op_lookup(op);
}

bool fuse_op_mkdir(struct fuse_op *op)
{
    return mkdirat(op->fd, op->names[0], op->in.mkdir.mode) == 0 && fuse_op_lookup(op);
}

bool fuse_op_remove(struct fuse_op *op)
{
    const int flags = op->header.opcode == FUSE_RMDIR ? AT_REMOVEDIR : 0;
    return unlinkat(op->fd, op->names[0], flags) == 0;
}

bool fuse_op_rename(struct fuse_op *op)
{
    const struct fuse_rename2_in *in = &op->in.rename;
    if (in->flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return fuse_op_refuse(EINVAL);
    CLEANUP(closep) const int to = inode_table_find(op->inodes, in->newdir);
    if (to < 0 || renameat2(op->fd, op->names[0], to, op->names[1], in->flags) < 0)
        return false;
    inode_table_moved(op->inodes, op->header.nodeid, op->fd, op->names[0]);
    inode_table_moved(op->inodes, in->newdir, to, op->names[1]);
    return true;
}

bool fuse_op_link(struct fuse_op *op)
{
    CLEANUP(closep) const int old = inode_table_find(op->inodes, op->in.link.oldnodeid);
    return old >= 0 &&
           linkat(AT_FDCWD, path_fd_path(old).text, op->fd, op->names[0], AT_SYMLINK_FOLLOW) == 0 &&
           fuse_op_lookup(op);
}

static int open_flags(uint32_t asked)
{
    return (int)(asked & (O_ACCMODE | O_APPEND | O_TRUNC | O_SYNC)) | O_NONBLOCK | O_CLOEXEC;
}

bool fuse_op_open(struct fuse_op *op)
{
    return has_type(op->fd, op->header.opcode == FUSE_OPENDIR ? S_IFDIR : S_IFREG) &&
           put_open(op, op->header.nodeid,
                    open(path_fd_path(op->fd).text, open_flags(op->in.open.flags)));
}

bool fuse_op_create(struct fuse_op *op)
{
    const struct fuse_create_in *in = &op->in.create;
    CLEANUP(closep)
    int fd =
        openat(op->fd, op->names[0], open_flags(in->flags) | O_CREAT | O_EXCL, in->mode & ALLPERMS);
    if (fd < 0 && errno == EEXIST && !(in->flags & O_EXCL))
        return fuse_op_refuse(ESTALE); /* it has been made since the guest looked */
    const uint64_t node = fd < 0 ? 0 : put_entry(op, fd);
    return node && put_open(op, node, TAKE_FD(fd));
}

bool fuse_op_release(struct fuse_op *op)
{
    inode_table_release(op->inodes, op->in.release.fh);
    return true;
}

bool fuse_op_read(struct fuse_op *op)
{
    const struct fuse_read_in *in = &op->in.read;
    if (in->size > FRAME_DATA_BYTES)
        return fuse_op_refuse(EINVAL);
    const ssize_t len = pread(op->fd, op->out, in->size, (off_t)in->offset);
    op->out_len = (size_t)MAX(len, 0);
    return len >= 0;
}

bool fuse_op_write(struct fuse_op *op)
{
    const ssize_t len = pwrite(op->fd, op->rest.ptr, op->rest.len, (off_t)op->in.write.offset);
    const struct fuse_write_out written = {.size = (uint32_t)len};
    return len >= 0 && put(op, &written, sizeof written);
}

bool fuse_op_fsync(struct fuse_op *op)
{
    return fsync(op->fd) == 0;
}

bool fuse_op_readdir(struct fuse_op *op)
{
    _Alignas(struct dirent64) char entries[4 * KIB];
    const ssize_t len = lseek(op->fd, (off_t)op->in.read.offset, SEEK_SET) < 0
                            ? -1
                            : getdents64(op->fd, entries, sizeof entries);
    for (ssize_t at = 0; at < len;) {
        const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
        const struct fuse_dirent head = {entry->d_ino, (uint64_t)entry->d_off,
                                         (uint32_t)strlen(entry->d_name), entry->d_type};
        const size_t end = op->out_len + FUSE_DIRENT_SIZE(&head);
        if (end > MIN(op->in.read.size, FRAME_DATA_BYTES))
            break;
        put(op, &head, FUSE_NAME_OFFSET);
        put(op, entry->d_name, head.namelen);
        put(op, (char[8]){0}, end - op->out_len);
        at += entry->d_reclen;
    }
    return len >= 0;
}

bool fuse_op_statfs(struct fuse_op *op)
{
    struct statfs system;
    if (fstatfs(op->fd, &system) < 0)
        return false;
    const struct fuse_kstatfs answer = {.blocks = system.f_blocks,
                                        .bfree = system.f_bfree,
                                        .bavail = system.f_bavail,
                                        .files = system.f_files,
                                        .ffree = system.f_ffree,
                                        .bsize = (uint32_t)system.f_bsize,
                                        .namelen = NAME_MAX,
                                        .frsize = (uint32_t)system.f_frsize};
    return put(op, &answer, sizeof answer);
}

/* A length of 0 means "to the end". */
static struct flock range_of(const struct fuse_file_lock *lock)
{
    return (struct flock){.l_type = (short)lock->type,
                          .l_start = (off_t)lock->start,
                          .l_len =
                              lock->end >= INT64_MAX ? 0 : (off_t)(lock->end - lock->start + 1)};
}

bool fuse_op_test_lock(struct fuse_op *op)
{
    struct flock range = range_of(&op->in.lock.lk);
    if (fcntl(op->fd, F_OFD_GETLK, &range) < 0)
        return false;
    const uint64_t start = (uint64_t)range.l_start;
    const struct fuse_file_lock found = {
        start, range.l_len ? start + (uint64_t)range.l_len - 1 : INT64_MAX, (uint32_t)range.l_type,
        0};
    return put(op, &found, sizeof found);
}

/* Our locks belong to the open file, which the job's processes may share. So one has it at a time.
 */
static bool set_record_lock(struct fuse_op *op)
{
    const struct fuse_lk_in *in = &op->in.lock;
    const struct flock range = range_of(&in->lk);
    uint64_t *locker = inode_table_locker(op->inodes, op->fd);
    if (*locker && *locker != in->owner)
        return range.l_type == F_UNLCK || fuse_op_refuse(EAGAIN);
    if (fcntl(op->fd, F_OFD_SETLK, &range) < 0)
        return false;
    if (range.l_type != F_UNLCK)
        *locker = in->owner;
    else if (!range.l_start && !range.l_len)
        *locker = 0;
    return true;
}

/* To wait for a lock would stop everything else that we carry. */
bool fuse_op_lock(struct fuse_op *op)
{
    const uint32_t type = op->in.lock.lk.type;
    const int how = type == F_UNLCK ? LOCK_UN : type == F_RDLCK ? LOCK_SH : LOCK_EX;
    if (op->in.lock.lk_flags & FUSE_LK_FLOCK ? flock(op->fd, how | LOCK_NB) == 0
                                             : set_record_lock(op))
        return true;
    return errno == EAGAIN && op->header.opcode == FUSE_SETLKW ? fuse_op_refuse(ENOLCK) : false;
}
