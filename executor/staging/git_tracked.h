/* git_tracked - whether git tracks a file of a real folder. The last few indexes are kept.
 *
 * Errors:  whatever cannot be read tracks nothing.
 * Threads: any.
 */
#pragma once
#include "executor/staging/git_index.h"

/* Goes by the innermost checkout in `folder` that holds the path. Unless `by_name`, the file has
 * to have the content that the index says. So it has where ".git" is a file, as in a submodule,
 * since that could be pointed at any index. A linked worktree's cannot (git_worktree.h). */
bool git_tracks(const char *folder, struct str path, bool by_name);
