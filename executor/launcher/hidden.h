/* hidden - keep a job from the paths that the executor found for `hide` (staging/hide.h).
 *
 * In a staged mount a whiteout makes each one absent. In any other it is covered by an empty file
 * or folder that nobody may read. The kernel lets no mount point be renamed, removed or linked.
 * A stand-in takes the place of the whiteout, or of the empty file.
 */
#pragma once
#include "executor/sandbox/sandbox_spec.h"

/* In the launcher: fills the empty folder `top`, which is to lie over `layer` and `real`. */
MUST_CHECK bool hidden_make_whiteouts(const struct sandbox_mount *mount, int top, int layer,
                                      int real, struct error *err);
/* In init, after the mounts are attached and while the root can still be written. */
MUST_CHECK bool hidden_cover(const struct sandbox_spec *spec, struct error *err);
