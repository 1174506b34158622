/* devices - further devices of the host's, for QEMU or an OCI runtime and never for a job.
 *
 * Both steps run in init. Neither opens a device, and the host's permissions still hold for it.
 */
#pragma once
#include "common/json.h"
#include "executor/sandbox/sandbox.h"

struct devices {
    struct {
        struct str path;
        int tree;
    } items[SANDBOX_MAX_DEVICES];
    size_t count;
};

/* While the host's root is in sight. `paths` is an array of strings, or NULL. */
MUST_CHECK bool devices_detach(const struct json *paths, bool with_kvm, struct devices *out,
                               struct error *err);
/* In the new root. Closes what devices_detach() opened. */
MUST_CHECK bool devices_attach(struct devices *devices, struct error *err);
