/* worktree_files - let a linked worktree and its repository find each other in a sandbox.
 *
 * Each has a file with the other's path on the host. Read-only ones with the job's paths are
 * mounted over those, so no job changes the real ones. See staging/worktree_mounts.h.
 */
#pragma once
#include "executor/sandbox/sandbox_spec.h"

/* In init, once the mounts are attached. */
MUST_CHECK bool worktree_files_cover(const struct sandbox_spec *spec, struct error *err);
