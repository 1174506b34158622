/* pins - put a checked copy in the place of each pinned program, in init.
 *
 * A mount on a file of the host's falls off when the host replaces that file, or renames a folder
 * above it. So every folder on the way is first covered with one of our own that has the same
 * entries, and from then on the path leads to the copy whatever the host does.
 */
#pragma once
#include "executor/sandbox/sandbox_spec.h"

/* After the mounts are attached, while the root can still be written. Changes the working
 * directory. */
MUST_CHECK bool pins_apply(const struct sandbox_spec *spec, struct error *err);
