/* nodes - the files that a guest knows by number, and how each is found again.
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

enum { NODES_ROOT = 1 };

struct nodes;

/* `root` stays the caller's. NULL on failure. */
struct nodes *nodes_new(int root);
void nodes_free(struct nodes *nodes);

/* Counts one more mention of the file `fd`, which was found as `name` in the node `parent`. */
uint64_t nodes_mention(struct nodes *nodes, uint64_t parent, const char *name, int fd);
void nodes_forget(struct nodes *nodes, uint64_t id, uint64_t mentions);
/* After a rename: whatever has this name now is to be looked for there. */
void nodes_moved(struct nodes *nodes, uint64_t parent, int folder, const char *name);

/* A descriptor for the caller to close, to be used as if it were O_PATH. */
int nodes_find(const struct nodes *nodes, uint64_t id);

/* Keeps an open file, by which its node is found even when it has lost its name. */
MUST_CHECK bool nodes_hold(struct nodes *nodes, uint64_t id, int fd);
/* The descriptor that the guest means by this number, or -1. */
int nodes_held(const struct nodes *nodes, uint64_t number);
void nodes_release(struct nodes *nodes, uint64_t number);
/* Who holds record locks through that descriptor; 0 for nobody. It has to be held. */
uint64_t *nodes_locker(struct nodes *nodes, int fd);
