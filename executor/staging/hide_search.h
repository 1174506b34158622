/* hide_search - search one folder for the names that globs match, and keep the answer fresh.
 *
 * Once watching has been started, the last few searches are kept and inotify says which of their
 * folders to list again. Where it cannot be relied on, the whole tree is walked each time.
 *
 * Errors:  ERR_INVALID if a folder cannot be listed.
 * Threads: any.
 */
#pragma once
#include "common/arena.h"

#include <sys/types.h>

struct hide_inode {
    dev_t device;
    ino_t number;
};

struct hide_query {
    struct str host, at;      /* the folder, and its path as the globs know it */
    struct str_list globs;    /* none ends in the segment "**" */
    struct str_list patterns; /* the same with their exceptions, for `covers` */
    bool (*covers)(struct str_list patterns, struct str path); /* so all in that folder matches */
    bool is_rare;                                              /* so it is not worth keeping */
    /* Files to find under any name, sorted by hide_inode_compare(). A kept search goes on looking
     * for them after a query that has none. */
    const struct hide_inode *inodes;
    size_t inode_count;
};

enum hide_find {
    HIDE_FOUND_FILE = 1, /* or link. It matches, or lies in a folder that does */
    HIDE_FOUND_FOLDER,   /* that matches, in one that does not; or that is excepted */
    HIDE_FOUND_WAY,      /* a link that does not match, but a path through it might */
    HIDE_FOUND_INODE,
    HIDE_FOUND_SETTINGS, /* a file that is named as git's settings are, whatever the globs */
};

void hide_search_start_watching(void);
int hide_inode_compare(const void *a, const void *b);
/* Adds for each find its enum hide_find as a byte, its path on the host and a NUL. */
MUST_CHECK bool hide_search(const struct hide_query *query, struct buf *out, struct error *err);
