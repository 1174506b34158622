/* worktree_mounts - give a job the repository of each linked worktree that it has mounted.
 *
 * That is a further mount, which may be written, or is staged, as the worktree is. The job finds it
 * through ".git" (launcher/worktree_files.h), and `hide` and change sets call it by that name.
 *
 * Trust:   it is held against the executor's settings like any mount. If they do not permit it, or
 *          another mount has those files, the job does without it.
 */
#pragma once
#include "executor/host/host_paths.h"

/* For a spec whose mounts have been admitted. */
MUST_CHECK bool worktree_mounts_add(const struct host_paths *paths, struct sandbox_spec *spec,
                                    struct arena *arena, struct error *err);
