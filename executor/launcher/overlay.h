/* overlay - make what a job sees of each staged mount, in the launcher.
 *
 * From the top, an overlay has the job's changes, what is hidden, the session's layer, the real
 * folder, and the places of the mounts that lie in it. The changes go to a tmpfs that `disk` caps.
 *
 * A root launcher mounts it as root, so files of any owner can be changed and folders moved. Any
 * other mounts it in the job's user namespace, where overlayfs needs extended attributes of the
 * kind that a tmpfs has only since Linux 6.6. Before that the changes go to the layer's `scratch`.
 * So do those of a durable job. They have to make sense without the overlay, so no folder is moved.
 */
#pragma once
#include "executor/sandbox/container/channel.h"

/* After mounts_detach() for every mount, since the host's /tmp is out of reach afterwards. Puts an
 * overlay in the place of each staged mount's tree, and fills in a CHANNEL_OVERLAYS. */
MUST_CHECK bool overlay_make_all(const struct sandbox_spec *spec, int *trees,
                                 struct channel_message *overlays, struct error *err);
