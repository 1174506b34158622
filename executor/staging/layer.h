/* layer - what a session's jobs have changed in one staged folder, or made in their workspace.
 *
 * Its tree has plain files, folders and links, and a whiteout for each deletion. A whiteout, a file
 * or a link also hides all that the real folder has beneath its path. A folder is there as soon as
 * anything in it has changed. There are no hard links, set-ID bits or extended attributes. Read the
 * tree with system/tree.h, since a job chose its modes.
 *
 *     tree/     as above; it belongs to the job's user
 *     state     struct layer_state
 *     bases     for each path, what the real folder had there when the session first changed it
 *     hide      the `hide` globs of the jobs that have used it
 *     hidden    the paths that those globs have hidden from them
 *     empty/    a workspace's real folder
 *     scratch/  a running job's changes, where a tmpfs cannot hold them (launcher/overlay.h)
 *     unmerged  made when a durable job starts; `scratch` is kept for as long as this is there
 *
 * Paths are relative to the layer's top, with no slash in front. session.h opens layers.
 */
#pragma once
#include "common/arena.h"
#include "common/digest.h"
#include "executor/sandbox/sandbox.h"
#include "executor/system/tree.h"

#define LAYER_BASES "bases"
#define LAYER_HIDE "hide"
#define LAYER_HIDDEN "hidden"
#define LAYER_UNMERGED "unmerged"
#define LAYER_EMPTY "empty"

struct layer_state {
    int64_t bytes, entries; /* of the tree: holes filled, in whole pages */
    int64_t bases_len;      /* what follows in that file was never committed */
};

struct layer {
    struct str host, at; /* of its mount; the second as it is shown */
    bool is_workspace;
    int tree, real; /* O_PATH. A workspace's real folder is empty */
    int index;      /* O_PATH or -1: the real one as the job found it, even once git replaces it */
    int folder;     /* that has the files above */
    char name[24];  /* of that folder, in the session's */
    struct layer_state state;
    struct str worktree;   /* as in its mount */
    struct str index_path; /* of git's index for the checkout at its top, or for that worktree */
};

struct layer_base {
    struct str path; /* a NUL follows */
    mode_t mode;     /* its type and its nine permission bits */
    /* Of a file's content or a link's target. Empty for other types, and if it could not be read or
     * changed while the job ran: then nothing matches it. Of an index, git_index_digest(). */
    struct digest sha256;
};

struct layer_bases {
    const struct layer_base *items; /* sorted by str_compare() */
    size_t count;
};

bool layer_is_whiteout(const struct stat *status);

MUST_CHECK bool layer_read_bases(const struct layer *layer, struct arena *arena,
                                 struct layer_bases *out, struct error *err);
/* NULL if the path did not exist. */
const struct layer_base *layer_base_of(struct layer_bases bases, struct str path);
/* As a base has it, of what `name` in `folder` is now. It is opened without changing any mode. */
struct digest layer_hash(int folder, const char *name);
/* A set of names, in a file of the layer's with a NUL after each. They come sorted. */
MUST_CHECK bool layer_read_names(const struct layer *layer, const char *file, struct arena *arena,
                                 struct str_list *out, struct error *err);
MUST_CHECK bool layer_add_names(const struct layer *layer, const char *file, struct str_list names,
                                struct error *err);

/* The rest is for this folder's other modules. */

/* Opens the layer of this `name` but for its real folder, and makes it if need be. Close it after a
 * failure too. */
MUST_CHECK bool layer_open(int session, struct layer *layer, struct error *err);
MUST_CHECK bool layer_read_state(struct layer *layer, struct error *err);
void layer_close(struct layer *layer);
/* But not of unmerged changes. Sets errno. */
MUST_CHECK bool layer_clear_scratch(const struct layer *layer);
/* Adds an entry to the sums, or takes it off if `sign` is -1. */
void layer_count(struct layer_state *state, const struct stat *status, int sign);
bool layer_fits(const struct layer_state *state, int64_t disk);
void layer_put_base(struct buf *out, const struct layer_base *base);
/* Reads what layer_put_base() wrote. The bases point into `text`. */
MUST_CHECK bool layer_parse_bases(struct str text, struct arena *arena, struct layer_bases *out,
                                  struct error *err);
/* These two replace a file of the open folder's, whole and durably. */
MUST_CHECK bool layer_write_file(int folder, const char *name, struct str bytes, struct error *err);
MUST_CHECK bool layer_write_state(int folder, const struct layer_state *state, struct error *err);
/* Gives an entry to the job's user, if that is not us. Sets errno. */
MUST_CHECK bool layer_give_to_job(int folder, const char *name);
