/* pins - a sandbox's `pins`, `image` and `module`: what has to match a SHA-256 to run.
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "warden/policy/run/host_path.h"

struct pin {
    struct str path;
    struct str sha256; /* in lower case */
};

struct pinned_path {
    const char *key; /* "file" or "folder"; NULL if there is none */
    struct host_path path;
    struct str sha256;
};

struct pins {
    struct pin *programs; /* by the paths that the job sees */
    size_t count;
    struct pinned_path image, module;
};

/* `sandbox` may be NULL. */
MUST_CHECK bool pins_load(struct arena *arena, const struct node *sandbox, struct pins *out,
                          struct error *err);
/* Writes those members of an action's "sandbox" that are used. */
MUST_CHECK bool pins_put(struct arena *arena, struct buf *out, const struct pins *pins,
                         const struct scope *scope, struct error *err);
