/* root - the file system that a job sees. Every step runs in init, inside the new namespaces. */
#pragma once
#include "executor/launcher/host_mounts.h"
#include "executor/sandbox/sandbox_spec.h"

#define ROOT_HOSTNAME "sandbox"

/* Ahead of the job: builds the root from the table in root.c and leaves the host's for good. */
MUST_CHECK bool root_build(struct host_mounts *host, struct error *err);
/* The same for an OCI runtime: we enter a root for the runtime, and the job's lies in it, at
 * BUNDLE_ROOT, with a copy of the open file `launcher`. What is mounted there later propagates. */
MUST_CHECK bool root_build_bundle(int launcher, struct host_mounts *host, struct error *err);
/* Once the runtime has started. */
MUST_CHECK bool root_enter_bundle(struct error *err);
/* These two add to the root before root_finish(), and set errno. A program is an open file. */
MUST_CHECK bool root_add_file(const char *path, struct str content);
MUST_CHECK bool root_add_program(int from, const char *to);
/* Adds the job's script, if any, and mounts (a descriptor each), applies its image and pins,
 * caps the disk and makes the rest read-only. */
MUST_CHECK bool root_finish(const struct sandbox_spec *spec, const int *trees,
                            const struct host_mounts *host, struct str script, struct error *err);
/* The same rights once more, through Landlock: a ruleset for what root_build() made, and then that
 * with the job's mounts, enforced. */
MUST_CHECK bool root_draft_rules(int *rules, struct error *err);
MUST_CHECK bool root_restrict(int rules, const struct sandbox_spec *spec, struct error *err);
