/* fileop - the operations that a guest can ask of a mount. share.c takes each request apart.
 *
 * Trust:   `in` is hostile; `names` are single segments. No link is followed, and only plain files
 *          and folders are opened.
 * Errors:  each operation returns false with errno set.
 */
#pragma once
#include "executor/sandbox/microvm/nodes.h"
#include "executor/sandbox/microvm/protocol.h"

#include <errno.h>
#include <linux/fuse.h>

/* One request, taken apart, and its answer. */
struct fileop {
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

static inline bool fileop_refuse(int number)
{
    errno = number;
    return false;
}

typedef bool fileop_fn(struct fileop *op);

fileop_fn fileop_init, fileop_forget, fileop_forget_many;
/* About a node. */
fileop_fn fileop_lookup, fileop_getattr, fileop_setattr, fileop_access, fileop_statfs,
    fileop_readlink;
fileop_fn fileop_symlink, fileop_mknod, fileop_mkdir, fileop_remove, fileop_rename, fileop_link;
fileop_fn fileop_open, fileop_create;
/* About an open file. */
fileop_fn fileop_read, fileop_write, fileop_readdir, fileop_fsync, fileop_test_lock, fileop_lock,
    fileop_release;
