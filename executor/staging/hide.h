/* hide - find what a tool's `hide` keeps from its jobs (docs/staging.md).
 *
 * Hidden is a real file that a glob matches, or that lies in a folder that one matches, and every
 * other name that it has in the job's mounts: its hard links, and where a matching link leads.
 * A file that git tracks is not. Outside a staged mount a job could have written the index, so
 * there the file's content has to be what the index says.
 *
 * So are git's settings if they hold a credential (git_settings.h), and those get a stand-in.
 *
 * Trust:   the folders are hostile. Links are read, and nothing is opened through one.
 * Errors:  ERR_INVALID if a folder cannot be searched whole, or too much is hidden.
 * Threads: any.
 */
#pragma once
#include "executor/staging/git_view.h"

/* In the lists of globs below, each may be followed by its exceptions, with this before each. So
 * the lists of several tools can be joined, and an exception still weakens only its own glob. */
#define HIDE_EXCEPT '\n'

enum hide_use { HIDE_READ_ONLY, HIDE_WRITABLE, HIDE_STAGED };

/* What a job finds in the place of a hidden file. */
struct hide_stand_in {
    struct str path, text;
};

struct hide_mount {
    struct str host, at; /* absolute, each followed by a NUL; `host` has no link in it */
    enum hide_use use;
    int layer; /* HIDE_STAGED: the tree of the session's layer, or -1 to leave that out of account
                */

    /* The results, as sorted paths from the mount's top, which itself is "". */
    struct str_list hidden; /* a folder stands for all in it. None that the layer has deleted */
    struct str_list held;   /* HIDE_WRITABLE: folders and links whose renaming would unhide one */
    struct hide_stand_in *stand_ins;
    size_t stand_in_count;
};

/* From now on folders are watched, so that searching one again costs only what has changed. */
void hide_start_watching(void);

/* Takes all the mounts of a job at once, since a file may have a name in each. With no globs it
 * searches only the repository at the top of each staged mount. */
MUST_CHECK bool hide_find(struct str_list globs, struct hide_mount *mounts, size_t count,
                          struct arena *arena, struct error *err);
/* Whether hide_find() found this path, which is from the mount's top, or a folder above it. */
bool hide_has(const struct hide_mount *mount, struct str path);
/* Whether a glob matches this path of the job's, or a folder above it. It need not exist. */
bool hide_matches(struct str_list globs, struct str path);

/* Fails with ERR_INVALID if an index in the layer newly tracks a path that is hidden, or would be
 * if it existed: once applied, that would unhide it. `mount` has been through hide_find(). */
MUST_CHECK bool hide_check_index(struct str_list globs, const struct hide_mount *mount,
                                 struct git_view view, struct str index_path, struct error *err);
