/* inode_table - the files that a guest knows by number, and how each is found again.
 *
 * A node holds no descriptor, since a guest remembers more files than we may have open. It holds
 * where it was last seen, and that place is checked at each use.
 *
 * Trust:   numbers are hostile; names are single segments. No link is followed.
 * Errors:  -1 or 0, with errno set. ESTALE has the guest look the name up again.
 */
#pragma once
#include "common/base.h"

#include <sys/stat.h>

enum { INODE_TABLE_ROOT = 1 };

struct inode_table;

/* `root` stays the caller's. NULL on failure. */
struct inode_table *inode_table_new(int root);
void inode_table_free(struct inode_table *inodes);

/* Counts one more mention of the file `fd`, which was found as `name` in the node `parent`. */
uint64_t inode_table_mention(struct inode_table *inodes, uint64_t parent, const char *name, int fd);
void inode_table_forget(struct inode_table *inodes, uint64_t id, uint64_t mentions);
/* After a rename: whatever has this name now is to be looked for there. */
void inode_table_moved(struct inode_table *inodes, uint64_t parent, int folder, const char *name);

/* A descriptor for the caller to close, to be used as if it were O_PATH. */
int inode_table_find(const struct inode_table *inodes, uint64_t id);

/* Keeps an open file, by which its node is found even when it has lost its name. */
MUST_CHECK bool inode_table_hold(struct inode_table *inodes, uint64_t id, int fd);
/* The descriptor that the guest means by this number, or -1. */
int inode_table_held(const struct inode_table *inodes, uint64_t number);
void inode_table_release(struct inode_table *inodes, uint64_t number);
/* Who holds record locks through that descriptor; 0 for nobody. It has to be held. */
uint64_t *inode_table_locker(struct inode_table *inodes, int fd);
