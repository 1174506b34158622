/* git - what the changes in a layer mean to the git checkouts of its folder, nested ones too.
 *
 *     git_open, git_is_ignored while walking the layer, git_sort_changes once, git_put
 *
 * Paths are raw bytes, from the top of the folder.
 *
 * Trust:   all of it may be a job's work. No program is run and no link is followed. An object
 *          counts only if its content has its name, and no setting, replacement, graft, alternate
 *          or cache is obeyed. What cannot be verified is GIT_FILE, for rules and people to see.
 * Memory:  all belongs to the arena given to git_open(). Descriptors are borrowed.
 */
#pragma once
#include "executor/staging/git_view.h"

enum git_kind {
    GIT_FILE,    /* to be listed: the work tree, and what git obeys, like config and hooks */
    GIT_IGNORED, /* stays in the layer: a cache of git's, which could lie and is not needed */
    GIT_DATA,    /* applied without being listed; all of a repository's, or none */
};

struct git_change {
    struct str path;    /* added, modified or deleted. A deleted folder is given as its files */
    bool is_folder;     /* one that is added or deleted empty, or whose mode changes */
    enum git_kind kind; /* the result */
};

struct git;

/* The view is the tree of the session's layer over the real folder, if any. Reads nothing. */
MUST_CHECK bool git_open(struct arena *arena, struct git_view view, struct git **out,
                         struct error *err);

/* Whether git ignores this path and does not track it; for a folder, nor anything in it. */
MUST_CHECK bool git_is_ignored(struct git *git, struct str path, bool is_folder, bool *ignored,
                               struct error *err);
/* Whether the path is, or lies in, a ".git". Only these can be anything but GIT_FILE. */
bool git_is_inside(struct str path);
/* Whether it has the name of an index, in a checkout or in a linked worktree's repository. */
bool git_is_index(struct str path);

/* Takes every change that would be listed or applied, in any order: the work tree's too, for
 * commits are compared with them. Pass each GIT_DATA or GIT_FILE to hide_check_index(). */
MUST_CHECK bool git_sort_changes(struct git *git, struct git_change *changes, size_t count,
                                 struct error *err);

/* Writes a name or a commit's text, as a JSON string under `key` (or NULL), the way that the rest
 * of the change set has them: filtered, and spelled so that nothing in it hides. */
struct git_writer {
    void (*put)(void *context, struct buf *out, const char *key, struct str raw);
    void *context;
};

/* Writes an item of a change set's `git` for each repository that has changed, maybe none. `at` is
 * where the job sees the folder. */
void git_put(const struct git *git, struct str at, struct git_writer writer, struct buf *out);
