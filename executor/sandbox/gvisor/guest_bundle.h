/* guest_bundle - an OCI bundle on the host, whose process is warden-guest.
 *
 * Its root is read-only. It has the host's /usr, our two programs and what the guest needs in order
 * to build a container: /proc, cgroups and /dev/fuse.
 */
#pragma once
#include "common/error.h"

#include <limits.h>

struct guest_bundle {
    char folder[PATH_MAX]; /* in TMPDIR. Empty if there is none */
};

/* Remove it afterwards, whether this fails or not. */
MUST_CHECK bool guest_bundle_make(int64_t ram, struct guest_bundle *out, struct error *err);
void guest_bundle_remove(struct guest_bundle *bundle);
