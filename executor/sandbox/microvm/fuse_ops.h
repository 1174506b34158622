/* fuse_ops - the operations that a guest can ask of a mount. fuse_server.c takes each request
 * apart.
 *
 * Trust:   `in` is hostile; `names` are single segments. No link is followed, and only plain files
 *          and folders are opened.
 * Errors:  each operation returns false with errno set.
 */
#pragma once
#include "executor/sandbox/microvm/inode_table.h"
#include "executor/sandbox/microvm/protocol.h"

#include <errno.h>
#include <linux/fuse.h>

/* One request, taken apart, and its answer. */
struct fuse_op {
    struct inode_table *inodes;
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

static inline bool fuse_op_refuse(int number)
{
    errno = number;
    return false;
}

typedef bool fuse_op_fn(struct fuse_op *op);

fuse_op_fn fuse_op_init, fuse_op_forget, fuse_op_forget_many;
/* About a node. */
fuse_op_fn fuse_op_lookup, fuse_op_getattr, fuse_op_setattr, fuse_op_access, fuse_op_statfs,
    fuse_op_readlink;
fuse_op_fn fuse_op_symlink, fuse_op_mknod, fuse_op_mkdir, fuse_op_remove, fuse_op_rename,
    fuse_op_link;
fuse_op_fn fuse_op_open, fuse_op_create;
/* About an open file. */
fuse_op_fn fuse_op_read, fuse_op_write, fuse_op_readdir, fuse_op_fsync, fuse_op_test_lock,
    fuse_op_lock, fuse_op_release;
