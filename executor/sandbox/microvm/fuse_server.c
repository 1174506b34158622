#include "executor/sandbox/microvm/fuse_server.h"

#include "executor/sandbox/microvm/fuse_ops.h"

#include <limits.h>
#include <string.h>

#define IN(name) sizeof(struct fuse_##name##_in)

/* What is not listed fails with ENOSYS, and the guest's kernel does without it. */
static const struct operation {
    bool (*run)(struct fuse_op *op);
    size_t in_bytes, names;
    enum { ABOUT_NOTHING, ABOUT_NODE, ABOUT_OPEN_FILE } about; /* the last: `in` starts with it */
} operations[] = {
    [FUSE_INIT] = {fuse_op_init, 0, 0, ABOUT_NOTHING},
    [FUSE_FORGET] = {fuse_op_forget, IN(forget), 0, ABOUT_NOTHING},
    [FUSE_BATCH_FORGET] = {fuse_op_forget_many, IN(batch_forget), 0, ABOUT_NOTHING},
    [FUSE_LOOKUP] = {fuse_op_lookup, 0, 1, ABOUT_NODE},
    [FUSE_GETATTR] = {fuse_op_getattr, 0, 0, ABOUT_NODE},
    [FUSE_SETATTR] = {fuse_op_setattr, IN(setattr), 0, ABOUT_NODE},
    [FUSE_ACCESS] = {fuse_op_access, IN(access), 0, ABOUT_NODE},
    [FUSE_STATFS] = {fuse_op_statfs, 0, 0, ABOUT_NODE},
    [FUSE_READLINK] = {fuse_op_readlink, 0, 0, ABOUT_NODE},
    [FUSE_SYMLINK] = {fuse_op_symlink, 0, 1, ABOUT_NODE},
    [FUSE_MKNOD] = {fuse_op_mknod, IN(mknod), 1, ABOUT_NODE},
    [FUSE_MKDIR] = {fuse_op_mkdir, IN(mkdir), 1, ABOUT_NODE},
    [FUSE_UNLINK] = {fuse_op_remove, 0, 1, ABOUT_NODE},
    [FUSE_RMDIR] = {fuse_op_remove, 0, 1, ABOUT_NODE},
    [FUSE_RENAME] = {fuse_op_rename, IN(rename), 2, ABOUT_NODE},
    [FUSE_RENAME2] = {fuse_op_rename, IN(rename2), 2, ABOUT_NODE},
    [FUSE_LINK] = {fuse_op_link, IN(link), 1, ABOUT_NODE},
    [FUSE_OPEN] = {fuse_op_open, IN(open), 0, ABOUT_NODE},
    [FUSE_OPENDIR] = {fuse_op_open, IN(open), 0, ABOUT_NODE},
    [FUSE_CREATE] = {fuse_op_create, IN(create), 1, ABOUT_NODE},
    [FUSE_READ] = {fuse_op_read, IN(read), 0, ABOUT_OPEN_FILE},
    [FUSE_WRITE] = {fuse_op_write, IN(write), 0, ABOUT_OPEN_FILE},
    [FUSE_READDIR] = {fuse_op_readdir, IN(read), 0, ABOUT_OPEN_FILE},
    [FUSE_FSYNC] = {fuse_op_fsync, IN(fsync), 0, ABOUT_OPEN_FILE},
    [FUSE_FSYNCDIR] = {fuse_op_fsync, IN(fsync), 0, ABOUT_OPEN_FILE},
    [FUSE_GETLK] = {fuse_op_test_lock, IN(lk), 0, ABOUT_OPEN_FILE},
    [FUSE_SETLK] = {fuse_op_lock, IN(lk), 0, ABOUT_OPEN_FILE},
    [FUSE_SETLKW] = {fuse_op_lock, IN(lk), 0, ABOUT_OPEN_FILE},
    [FUSE_RELEASE] = {fuse_op_release, IN(release), 0, ABOUT_OPEN_FILE},
    [FUSE_RELEASEDIR] = {fuse_op_release, IN(release), 0, ABOUT_OPEN_FILE},
};

static bool take_arguments(struct fuse_op *op, const struct operation *operation)
{
    if (op->rest.len < operation->in_bytes)
        return fuse_op_refuse(EINVAL);
    if (operation->in_bytes)
        memcpy(&op->in, op->rest.ptr, operation->in_bytes);
    op->rest = str_skip(op->rest, operation->in_bytes);
    for (size_t i = 0; i < operation->names; i++) {
        struct str name;
        if (!str_cut(op->rest, '\0', &name, &op->rest) || !name.len || str_has(name, '/') ||
            str_is(name, ".") || str_is(name, ".."))
            return fuse_op_refuse(EINVAL);
        if (name.len > NAME_MAX)
            return fuse_op_refuse(ENAMETOOLONG);
        op->names[i] = name.ptr;
    }
    return true;
}

static bool carry_out(struct fuse_op *op)
{
    const uint32_t opcode = op->header.opcode;
    if (opcode >= ARRAY_LEN(operations) || !operations[opcode].run)
        return fuse_op_refuse(ENOSYS);
    const struct operation *operation = &operations[opcode];
    if (!op->inodes)
        return fuse_op_refuse(EIO);
    if (!take_arguments(op, operation))
        return false;
    const bool is_about_node = operation->about == ABOUT_NODE;
    CLEANUP(closep)
    const int node = is_about_node ? inode_table_find(op->inodes, op->header.nodeid) : -1;
    op->fd = node;
    if (is_about_node && node < 0)
        return false;
    if (operation->about == ABOUT_OPEN_FILE &&
        (op->fd = inode_table_held(op->inodes, op->in.read.fh)) < 0)
        return fuse_op_refuse(EBADF);
    return operation->run(op);
}

struct str fuse_server_answer(struct inode_table *inodes, struct str request,
                              char room[FRAME_MAX_BYTES])
{
    struct fuse_out_header answer = {.len = sizeof answer};
    struct fuse_op op = {.inodes = inodes, .fd = -1, .out = room + sizeof answer};
    if (request.len < sizeof op.header)
        return STR("");
    memcpy(&op.header, request.ptr, sizeof op.header);
    op.rest = str_skip(request, sizeof op.header);
    if (carry_out(&op))
        answer.len += (uint32_t)op.out_len;
    else
        answer.error = -errno;

    const uint32_t opcode = op.header.opcode;
    if (opcode == FUSE_FORGET || opcode == FUSE_BATCH_FORGET || opcode == FUSE_INTERRUPT)
        return STR("");
    answer.unique = op.header.unique;
    memcpy(room, &answer, sizeof answer);
    return (struct str){room, answer.len};
}
