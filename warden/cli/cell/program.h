/* program - find the agent's program on the host, and what it needs beyond the system's folders:
 * its npm packages or its virtualenv, and its interpreter. For a version manager's shim, it runs
 * that manager's `which`.
 *
 * Trust:   only folders of code are named: npm packages, a virtualenv, and the `bin` and
 *          `lib` of an interpreter. Of a folder like ~/.local/bin, the one file is.
 */
#pragma once
#include "common/json.h"

struct cell_program {
    struct str path; /* what to run in the cell */
    struct cell_mount {
        struct str host, at;
    } * mounts;
    size_t mount_count;
    struct str *folders; /* for the front of PATH */
    size_t folder_count;
};

/* A name that the sandbox has by itself is left as it is, unless `prefers_ours`. So is one that is
 * not found. What lies in `staged`, a folder or empty, needs no mount. */
MUST_CHECK bool cell_program_find(struct arena *arena, const char *name, bool prefers_ours,
                                  struct str staged, struct cell_program *out, struct error *err);
