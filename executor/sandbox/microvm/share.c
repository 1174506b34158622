#include "executor/sandbox/microvm/share.h"

#include "executor/sandbox/microvm/fileop.h"

#include <limits.h>
#include <string.h>

#define IN(name) sizeof(struct fuse_##name##_in)

/* What is not listed fails with ENOSYS, and the guest's kernel does without it. */
static const struct operation {
    bool (*run)(struct fileop *op);
    size_t in_bytes, names;
    enum { ABOUT_NOTHING, ABOUT_NODE, ABOUT_OPEN_FILE } about; /* the last: `in` starts with it */
} operations[] = {
    [FUSE_INIT] = {fileop_init, 0, 0, ABOUT_NOTHING},
    [FUSE_FORGET] = {fileop_forget, IN(forget), 0, ABOUT_NOTHING},
    [FUSE_BATCH_FORGET] = {fileop_forget_many, IN(batch_forget), 0, ABOUT_NOTHING},
    [FUSE_LOOKUP] = {fileop_lookup, 0, 1, ABOUT_NODE},
    [FUSE_GETATTR] = {fileop_getattr, 0, 0, ABOUT_NODE},
    [FUSE_SETATTR] = {fileop_setattr, IN(setattr), 0, ABOUT_NODE},
    [FUSE_ACCESS] = {fileop_access, IN(access), 0, ABOUT_NODE},
    [FUSE_STATFS] = {fileop_statfs, 0, 0, ABOUT_NODE},
    [FUSE_READLINK] = {fileop_readlink, 0, 0, ABOUT_NODE},
    [FUSE_SYMLINK] = {fileop_symlink, 0, 1, ABOUT_NODE},
    [FUSE_MKNOD] = {fileop_mknod, IN(mknod), 1, ABOUT_NODE},
    [FUSE_MKDIR] = {fileop_mkdir, IN(mkdir), 1, ABOUT_NODE},
    [FUSE_UNLINK] = {fileop_remove, 0, 1, ABOUT_NODE},
    [FUSE_RMDIR] = {fileop_remove, 0, 1, ABOUT_NODE},
    [FUSE_RENAME] = {fileop_rename, IN(rename), 2, ABOUT_NODE},
    [FUSE_RENAME2] = {fileop_rename, IN(rename2), 2, ABOUT_NODE},
    [FUSE_LINK] = {fileop_link, IN(link), 1, ABOUT_NODE},
    [FUSE_OPEN] = {fileop_open, IN(open), 0, ABOUT_NODE},
    [FUSE_OPENDIR] = {fileop_open, IN(open), 0, ABOUT_NODE},
    [FUSE_CREATE] = {fileop_create, IN(create), 1, ABOUT_NODE},
    [FUSE_READ] = {fileop_read, IN(read), 0, ABOUT_OPEN_FILE},
    [FUSE_WRITE] = {fileop_write, IN(write), 0, ABOUT_OPEN_FILE},
    [FUSE_READDIR] = {fileop_readdir, IN(read), 0, ABOUT_OPEN_FILE},
    [FUSE_FSYNC] = {fileop_fsync, IN(fsync), 0, ABOUT_OPEN_FILE},
    [FUSE_FSYNCDIR] = {fileop_fsync, IN(fsync), 0, ABOUT_OPEN_FILE},
    [FUSE_GETLK] = {fileop_test_lock, IN(lk), 0, ABOUT_OPEN_FILE},
    [FUSE_SETLK] = {fileop_lock, IN(lk), 0, ABOUT_OPEN_FILE},
    [FUSE_SETLKW] = {fileop_lock, IN(lk), 0, ABOUT_OPEN_FILE},
    [FUSE_RELEASE] = {fileop_release, IN(release), 0, ABOUT_OPEN_FILE},
    [FUSE_RELEASEDIR] = {fileop_release, IN(release), 0, ABOUT_OPEN_FILE},
};

static bool take_arguments(struct fileop *op, const struct operation *operation)
{
    if (op->rest.len < operation->in_bytes)
        return fileop_refuse(EINVAL);
    if (operation->in_bytes)
        memcpy(&op->in, op->rest.ptr, operation->in_bytes);
    op->rest = str_skip(op->rest, operation->in_bytes);
    for (size_t i = 0; i < operation->names; i++) {
        struct str name;
        if (!str_cut(op->rest, '\0', &name, &op->rest) || !name.len || str_has(name, '/') ||
            str_is(name, ".") || str_is(name, ".."))
            return fileop_refuse(EINVAL);
        if (name.len > NAME_MAX)
            return fileop_refuse(ENAMETOOLONG);
        op->names[i] = name.ptr;
    }
    return true;
}

static bool carry_out(struct fileop *op)
{
    const uint32_t opcode = op->header.opcode;
    if (opcode >= ARRAY_LEN(operations) || !operations[opcode].run)
        return fileop_refuse(ENOSYS);
    const struct operation *operation = &operations[opcode];
    if (!op->nodes)
        return fileop_refuse(EIO);
    if (!take_arguments(op, operation))
        return false;
    const bool is_about_node = operation->about == ABOUT_NODE;
    CLEANUP(closep)
    const int node = is_about_node ? nodes_find(op->nodes, op->header.nodeid) : -1;
    op->fd = node;
    if (is_about_node && node < 0)
        return false;
    if (operation->about == ABOUT_OPEN_FILE && (op->fd = nodes_held(op->nodes, op->in.read.fh)) < 0)
        return fileop_refuse(EBADF);
    return operation->run(op);
}

struct str share_answer(struct nodes *nodes, struct str request, char room[FRAME_MAX_BYTES])
{
    struct fuse_out_header answer = {.len = sizeof answer};
    struct fileop op = {.nodes = nodes, .fd = -1, .out = room + sizeof answer};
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
