/* host_paths - which of the host's files an action may name, in a mount, an input or an image.
 *
 * A path has to lie beneath `executor.mounts`; under `executor.trust_rules` it may lie anywhere.
 * Either way it may not lead through a link that a job could have made (link_trust.h), nor hold a
 * key, a secret's file, the workspaces or the journal of applies.
 *
 * Errors:  ERR_INVALID, with the fix.
 * Threads: any.
 */
#pragma once
#include "executor/host/secrets.h"
#include "executor/sandbox/sandbox_spec.h"

#include <limits.h>

struct host_paths {
    const struct config *config;
    const struct secrets *secrets;
    const char *workspaces; /* the folder; empty if there is none */
};

enum host_use { HOST_MOUNT, HOST_MOUNT_WRITABLE, HOST_COPY, HOST_READ };

/* The folder in which applies are journalled without executor.workspaces, if there is one. */
MUST_CHECK bool host_paths_default_journal(char path[static PATH_MAX]);

/* Replaces *path by one with no link in it. Whoever opens that must follow none. */
MUST_CHECK bool host_paths_admit(const struct host_paths *paths, struct str *path,
                                 enum host_use use, struct arena *arena, struct error *err);
/* The same for each mount. A staged one counts as writable, since its changes can be applied. */
MUST_CHECK bool host_paths_admit_mounts(const struct host_paths *paths, struct sandbox_spec *spec,
                                        struct arena *arena, struct error *err);
/* Fails if a job could read one of those things in the folders that every sandbox has. */
MUST_CHECK bool host_paths_check_system(const struct host_paths *paths, struct error *err);
