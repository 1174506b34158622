/* git_worktree - the repository of a linked worktree, which `git worktree add` has made.
 *
 * The worktree's ".git" is a file that names REPOSITORY/worktrees/NAME. That folder has what is the
 * worktree's own, like HEAD and the index. The rest is the repository's, and shared.
 *
 * Trust:   a job may have written that file. It counts only if it leads, through no link, to a
 *          repository outside the folder, which names the folder in turn.
 */
#pragma once
#include "common/str.h"

#include <limits.h>

struct git_worktree {
    char repository[PATH_MAX]; /* absolute */
    char name[NAME_MAX + 1];
};

/* `folder` is absolute, and has no link in it. */
bool git_worktree_find(const char *folder, struct git_worktree *out);
/* Whether all worktrees share what a plain checkout has at this path in ".git". */
bool git_worktree_shares(struct str path);
/* Where a plain checkout's ".git" would have this path of the repository's. False for what belongs
 * to another worktree. */
bool git_worktree_plain_path(struct str name, struct str path, struct str *out);
