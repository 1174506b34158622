/* unix_sockets - keep a job from the host's Unix sockets in its read-only mounts.
 *
 * Such a mount does not stop connect(), nor does Landlock before its version 9. To search the
 * folders would take too long, so this goes by the kernel's list of the sockets that are bound now,
 * in the launcher's network namespace.
 */
#pragma once
#include "executor/sandbox/sandbox_spec.h"

/* In the launcher: a file of their paths as the job sees them, each ended by a NUL. */
MUST_CHECK bool unix_sockets_find(const struct sandbox_spec *spec, int *file, struct error *err);
/* In init, once the mounts are attached: puts /dev/null in the place of each. */
MUST_CHECK bool unix_sockets_cover(struct str paths, struct error *err);
