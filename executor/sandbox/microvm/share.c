#include "executor/sandbox/microvm/share.h"

#include "executor/launcher/identity.h"
#include "executor/system/handle.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { PROTOCOL_MINOR = 31, FOLDER_NAME_SECONDS = 1 };

/* One request, taken apart, and its answer. */
struct call {
    struct nodes *nodes;
    struct fuse_in_header header;
    union {
        struct fuse_forget_in forget;
        struct fuse_setattr_in setattr;
        struct fuse_mknod_in mknod;
        struct fuse_mkdir_in mkdir;
        struct fuse_rename2_in rename;
        struct fuse_link_in link;
        struct fuse_open_in open;
        struct fuse_create_in create;
        struct fuse_read_in read;
        struct fuse_write_in write;
        struct fuse_release_in release;
        struct fuse_fsync_in fsync;
        struct fuse_access_in access;
        struct fuse_lk_in lock;
    } in;
    const char *names[2];
    struct str rest;
    int fd; /* the node or the open file that it is about */
    char *out;
    size_t out_len;
};

/* Each operation returns false with errno set. */

static bool refuse(int number)
{
    errno = number;
    return false;
}

static bool put(struct call *call, const void *bytes, size_t len)
{
    memcpy(call->out + call->out_len, bytes, len);
    call->out_len += len;
    return true;
}

/* The job's user has one number for us and another for the guest's kernel. */
static uint32_t swap_id(uint32_t id)
{
    return id == SANDBOX_ID ? IDENTITY_JOB_ID : id == IDENTITY_JOB_ID ? SANDBOX_ID : id;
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
    return fstat(fd, &status) == 0 && ((status.st_mode & S_IFMT) == type || refuse(EINVAL));
}

/* Returns the node, or 0. The guest may remember nothing but the names of folders. */
static uint64_t put_entry(struct call *call, int fd)
{
    struct fuse_entry_out entry = {0};
    if (!describe(fd, &entry.attr))
        return 0;
    entry.entry_valid = S_ISDIR(entry.attr.mode) ? FOLDER_NAME_SECONDS : 0;
    entry.nodeid = nodes_mention(call->nodes, call->header.nodeid, call->names[0], fd);
    put(call, &entry, sizeof entry);
    return entry.nodeid;
}

/* Takes the descriptor. */
static bool put_open(struct call *call, uint64_t node, int fd)
{
    CLEANUP(closep) int file = fd;
    if (file < 0 || !nodes_hold(call->nodes, node, file))
        return false;
    const struct fuse_open_out opened = {.fh = (uint64_t)TAKE_FD(file)};
    return put(call, &opened, sizeof opened);
}

static bool do_init(struct call *call)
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
    return put(call, &terms, sizeof terms);
}

static bool do_forget(struct call *call)
{
    nodes_forget(call->nodes, call->header.nodeid, call->in.forget.nlookup);
    return true;
}

static bool do_forget_many(struct call *call)
{
    for (struct fuse_forget_one one; call->rest.len >= sizeof one;) {
        memcpy(&one, call->rest.ptr, sizeof one);
        nodes_forget(call->nodes, one.nodeid, one.nlookup);
        call->rest = str_skip(call->rest, sizeof one);
    }
    return true;
}

static bool do_lookup(struct call *call)
{
    CLEANUP(closep)
    const int fd = openat(call->fd, call->names[0], O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && put_entry(call, fd);
}

static bool do_getattr(struct call *call)
{
    struct fuse_attr_out answer = {0};
    return describe(call->fd, &answer.attr) && put(call, &answer, sizeof answer);
}

static struct timespec new_time(bool is_set, bool is_now, uint64_t seconds, uint32_t nanoseconds)
{
    return (struct timespec){(time_t)seconds, !is_set  ? UTIME_OMIT
                                              : is_now ? UTIME_NOW
                                                       : nanoseconds};
}

static bool do_setattr(struct call *call)
{
    const struct fuse_setattr_in *in = &call->in.setattr;
    const struct handle_path path = handle_path(call->fd);
    const uint32_t valid = in->valid;
    const struct timespec times[] = {
        new_time(valid & FATTR_ATIME, valid & FATTR_ATIME_NOW, in->atime, in->atimensec),
        new_time(valid & FATTR_MTIME, valid & FATTR_MTIME_NOW, in->mtime, in->mtimensec),
    };
    if ((valid & FATTR_MODE) && chmod(path.text, in->mode & ALLPERMS) < 0)
        return false;
    if ((valid & (FATTR_UID | FATTR_GID)) &&
        fchownat(call->fd, "", valid & FATTR_UID ? swap_id(in->uid) : (uid_t)-1,
                 valid & FATTR_GID ? swap_id(in->gid) : (gid_t)-1, AT_EMPTY_PATH) < 0)
        return false;
    if ((valid & FATTR_SIZE) &&
        (valid & FATTR_FH ? ftruncate(nodes_held(call->nodes, in->fh), (off_t)in->size)
                          : truncate(path.text, (off_t)in->size)) < 0)
        return false;
    if ((valid & (FATTR_ATIME | FATTR_MTIME)) && utimensat(AT_FDCWD, path.text, times, 0) < 0)
        return false;
    return do_getattr(call);
}

static bool do_access(struct call *call)
{
    return access(handle_path(call->fd).text, (int)call->in.access.mask) == 0;
}

static bool do_readlink(struct call *call)
{
    const ssize_t len = readlinkat(call->fd, "", call->out, PATH_MAX - 1);
    call->out_len = (size_t)MAX(len, 0);
    return len >= 0;
}

static bool do_symlink(struct call *call)
{
    if (!str_has(call->rest, '\0'))
        return refuse(EINVAL);
    return symlinkat(call->rest.ptr, call->fd, call->names[0]) == 0 && do_lookup(call);
}

static bool do_mknod(struct call *call)
{
    const mode_t mode = call->in.mknod.mode;
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return refuse(EPERM);
    return mknodat(call->fd, call->names[0], mode, 0) == 0 && do_lookup(call);
}

static bool do_mkdir(struct call *call)
{
    return mkdirat(call->fd, call->names[0], call->in.mkdir.mode) == 0 && do_lookup(call);
}

static bool do_remove(struct call *call)
{
    const int flags = call->header.opcode == FUSE_RMDIR ? AT_REMOVEDIR : 0;
    return unlinkat(call->fd, call->names[0], flags) == 0;
}

static bool do_rename(struct call *call)
{
    const struct fuse_rename2_in *in = &call->in.rename;
    if (in->flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return refuse(EINVAL);
    CLEANUP(closep) const int to = nodes_find(call->nodes, in->newdir);
    if (to < 0 || renameat2(call->fd, call->names[0], to, call->names[1], in->flags) < 0)
        return false;
    nodes_moved(call->nodes, call->header.nodeid, call->fd, call->names[0]);
    nodes_moved(call->nodes, in->newdir, to, call->names[1]);
    return true;
}

static bool do_link(struct call *call)
{
    CLEANUP(closep) const int old = nodes_find(call->nodes, call->in.link.oldnodeid);
    return old >= 0 &&
           linkat(AT_FDCWD, handle_path(old).text, call->fd, call->names[0], AT_SYMLINK_FOLLOW) ==
               0 &&
           do_lookup(call);
}

static int open_flags(uint32_t asked)
{
    return (int)(asked & (O_ACCMODE | O_APPEND | O_TRUNC | O_SYNC)) | O_NONBLOCK | O_CLOEXEC;
}

static bool do_open(struct call *call)
{
    return has_type(call->fd, call->header.opcode == FUSE_OPENDIR ? S_IFDIR : S_IFREG) &&
           put_open(call, call->header.nodeid,
                    open(handle_path(call->fd).text, open_flags(call->in.open.flags)));
}

static bool do_create(struct call *call)
{
    const struct fuse_create_in *in = &call->in.create;
    CLEANUP(closep)
    int fd = openat(call->fd, call->names[0], open_flags(in->flags) | O_CREAT | O_EXCL,
                    in->mode & ALLPERMS);
    if (fd < 0 && errno == EEXIST && !(in->flags & O_EXCL))
        return refuse(ESTALE); /* it has been made since the guest looked */
    const uint64_t node = fd < 0 ? 0 : put_entry(call, fd);
    return node && put_open(call, node, TAKE_FD(fd));
}

static bool do_release(struct call *call)
{
    nodes_release(call->nodes, call->in.release.fh);
    return true;
}

static bool do_read(struct call *call)
{
    const struct fuse_read_in *in = &call->in.read;
    if (in->size > FRAME_DATA_BYTES)
        return refuse(EINVAL);
    const ssize_t len = pread(call->fd, call->out, in->size, (off_t)in->offset);
    call->out_len = (size_t)MAX(len, 0);
    return len >= 0;
}

static bool do_write(struct call *call)
{
    const ssize_t len =
        pwrite(call->fd, call->rest.ptr, call->rest.len, (off_t)call->in.write.offset);
    const struct fuse_write_out written = {.size = (uint32_t)len};
    return len >= 0 && put(call, &written, sizeof written);
}

static bool do_fsync(struct call *call)
{
    return fsync(call->fd) == 0;
}

static bool do_readdir(struct call *call)
{
    _Alignas(struct dirent64) char entries[4 * KIB];
    const ssize_t len = lseek(call->fd, (off_t)call->in.read.offset, SEEK_SET) < 0
                            ? -1
                            : getdents64(call->fd, entries, sizeof entries);
    for (ssize_t at = 0; at < len;) {
        const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
        const struct fuse_dirent head = {entry->d_ino, (uint64_t)entry->d_off,
                                         (uint32_t)strlen(entry->d_name), entry->d_type};
        const size_t end = call->out_len + FUSE_DIRENT_SIZE(&head);
        if (end > MIN(call->in.read.size, FRAME_DATA_BYTES))
            break;
        put(call, &head, FUSE_NAME_OFFSET);
        put(call, entry->d_name, head.namelen);
        put(call, (char[8]){0}, end - call->out_len);
        at += entry->d_reclen;
    }
    return len >= 0;
}

static bool do_statfs(struct call *call)
{
    struct statfs system;
    if (fstatfs(call->fd, &system) < 0)
        return false;
    const struct fuse_kstatfs answer = {.blocks = system.f_blocks,
                                        .bfree = system.f_bfree,
                                        .bavail = system.f_bavail,
                                        .files = system.f_files,
                                        .ffree = system.f_ffree,
                                        .bsize = (uint32_t)system.f_bsize,
                                        .namelen = NAME_MAX,
                                        .frsize = (uint32_t)system.f_frsize};
    return put(call, &answer, sizeof answer);
}

/* A length of 0 means "to the end". */
static struct flock range_of(const struct fuse_file_lock *lock)
{
    return (struct flock){.l_type = (short)lock->type,
                          .l_start = (off_t)lock->start,
                          .l_len =
                              lock->end >= INT64_MAX ? 0 : (off_t)(lock->end - lock->start + 1)};
}

static bool do_test_lock(struct call *call)
{
    struct flock range = range_of(&call->in.lock.lk);
    if (fcntl(call->fd, F_OFD_GETLK, &range) < 0)
        return false;
    const uint64_t start = (uint64_t)range.l_start;
    const struct fuse_file_lock found = {
        start, range.l_len ? start + (uint64_t)range.l_len - 1 : INT64_MAX, (uint32_t)range.l_type,
        0};
    return put(call, &found, sizeof found);
}

/* Our locks belong to the open file, which the job's processes may share. So one has it at a time.
 */
static bool set_record_lock(struct call *call)
{
    const struct fuse_lk_in *in = &call->in.lock;
    const struct flock range = range_of(&in->lk);
    uint64_t *locker = nodes_locker(call->nodes, call->fd);
    if (*locker && *locker != in->owner)
        return range.l_type == F_UNLCK || refuse(EAGAIN);
    if (fcntl(call->fd, F_OFD_SETLK, &range) < 0)
        return false;
    if (range.l_type != F_UNLCK)
        *locker = in->owner;
    else if (!range.l_start && !range.l_len)
        *locker = 0;
    return true;
}

/* To wait for a lock would stop everything else that we carry. */
static bool do_lock(struct call *call)
{
    const uint32_t type = call->in.lock.lk.type;
    const int how = type == F_UNLCK ? LOCK_UN : type == F_RDLCK ? LOCK_SH : LOCK_EX;
    if (call->in.lock.lk_flags & FUSE_LK_FLOCK ? flock(call->fd, how | LOCK_NB) == 0
                                               : set_record_lock(call))
        return true;
    return errno == EAGAIN && call->header.opcode == FUSE_SETLKW ? refuse(ENOLCK) : false;
}

#define IN(name) sizeof(struct fuse_##name##_in)

/* What is not listed fails with ENOSYS, and the guest's kernel does without it. */
static const struct operation {
    bool (*run)(struct call *call);
    size_t in_bytes, names;
    enum { ABOUT_NOTHING, ABOUT_NODE, ABOUT_OPEN_FILE } about; /* the last: `in` starts with it */
} operations[] = {
    [FUSE_INIT] = {do_init, 0, 0, ABOUT_NOTHING},
    [FUSE_FORGET] = {do_forget, IN(forget), 0, ABOUT_NOTHING},
    [FUSE_BATCH_FORGET] = {do_forget_many, IN(batch_forget), 0, ABOUT_NOTHING},
    [FUSE_LOOKUP] = {do_lookup, 0, 1, ABOUT_NODE},
    [FUSE_GETATTR] = {do_getattr, 0, 0, ABOUT_NODE},
    [FUSE_SETATTR] = {do_setattr, IN(setattr), 0, ABOUT_NODE},
    [FUSE_ACCESS] = {do_access, IN(access), 0, ABOUT_NODE},
    [FUSE_STATFS] = {do_statfs, 0, 0, ABOUT_NODE},
    [FUSE_READLINK] = {do_readlink, 0, 0, ABOUT_NODE},
    [FUSE_SYMLINK] = {do_symlink, 0, 1, ABOUT_NODE},
    [FUSE_MKNOD] = {do_mknod, IN(mknod), 1, ABOUT_NODE},
    [FUSE_MKDIR] = {do_mkdir, IN(mkdir), 1, ABOUT_NODE},
    [FUSE_UNLINK] = {do_remove, 0, 1, ABOUT_NODE},
    [FUSE_RMDIR] = {do_remove, 0, 1, ABOUT_NODE},
    [FUSE_RENAME] = {do_rename, IN(rename), 2, ABOUT_NODE},
    [FUSE_RENAME2] = {do_rename, IN(rename2), 2, ABOUT_NODE},
    [FUSE_LINK] = {do_link, IN(link), 1, ABOUT_NODE},
    [FUSE_OPEN] = {do_open, IN(open), 0, ABOUT_NODE},
    [FUSE_OPENDIR] = {do_open, IN(open), 0, ABOUT_NODE},
    [FUSE_CREATE] = {do_create, IN(create), 1, ABOUT_NODE},
    [FUSE_READ] = {do_read, IN(read), 0, ABOUT_OPEN_FILE},
    [FUSE_WRITE] = {do_write, IN(write), 0, ABOUT_OPEN_FILE},
    [FUSE_READDIR] = {do_readdir, IN(read), 0, ABOUT_OPEN_FILE},
    [FUSE_FSYNC] = {do_fsync, IN(fsync), 0, ABOUT_OPEN_FILE},
    [FUSE_FSYNCDIR] = {do_fsync, IN(fsync), 0, ABOUT_OPEN_FILE},
    [FUSE_GETLK] = {do_test_lock, IN(lk), 0, ABOUT_OPEN_FILE},
    [FUSE_SETLK] = {do_lock, IN(lk), 0, ABOUT_OPEN_FILE},
    [FUSE_SETLKW] = {do_lock, IN(lk), 0, ABOUT_OPEN_FILE},
    [FUSE_RELEASE] = {do_release, IN(release), 0, ABOUT_OPEN_FILE},
    [FUSE_RELEASEDIR] = {do_release, IN(release), 0, ABOUT_OPEN_FILE},
};

static bool take_arguments(struct call *call, const struct operation *operation)
{
    if (call->rest.len < operation->in_bytes)
        return refuse(EINVAL);
    if (operation->in_bytes)
        memcpy(&call->in, call->rest.ptr, operation->in_bytes);
    call->rest = str_skip(call->rest, operation->in_bytes);
    for (size_t i = 0; i < operation->names; i++) {
        struct str name;
        if (!str_cut(call->rest, '\0', &name, &call->rest) || !name.len || str_has(name, '/') ||
            str_is(name, ".") || str_is(name, ".."))
            return refuse(EINVAL);
        if (name.len > NAME_MAX)
            return refuse(ENAMETOOLONG);
        call->names[i] = name.ptr;
    }
    return true;
}

static bool carry_out(struct call *call)
{
    const uint32_t opcode = call->header.opcode;
    if (opcode >= ARRAY_LEN(operations) || !operations[opcode].run)
        return refuse(ENOSYS);
    const struct operation *operation = &operations[opcode];
    if (!call->nodes)
        return refuse(EIO);
    if (!take_arguments(call, operation))
        return false;
    const bool is_about_node = operation->about == ABOUT_NODE;
    CLEANUP(closep)
    const int node = is_about_node ? nodes_find(call->nodes, call->header.nodeid) : -1;
    call->fd = node;
    if (is_about_node && node < 0)
        return false;
    if (operation->about == ABOUT_OPEN_FILE &&
        (call->fd = nodes_held(call->nodes, call->in.read.fh)) < 0)
        return refuse(EBADF);
    return operation->run(call);
}

struct str share_answer(struct nodes *nodes, struct str request, char room[FRAME_MAX_BYTES])
{
    struct fuse_out_header answer = {.len = sizeof answer};
    struct call call = {.nodes = nodes, .fd = -1, .out = room + sizeof answer};
    if (request.len < sizeof call.header)
        return STR("");
    memcpy(&call.header, request.ptr, sizeof call.header);
    call.rest = str_skip(request, sizeof call.header);
    if (carry_out(&call))
        answer.len += (uint32_t)call.out_len;
    else
        answer.error = -errno;

    const uint32_t opcode = call.header.opcode;
    if (opcode == FUSE_FORGET || opcode == FUSE_BATCH_FORGET || opcode == FUSE_INTERRUPT)
        return STR("");
    answer.unique = call.header.unique;
    memcpy(room, &answer, sizeof answer);
    return (struct str){room, answer.len};
}
