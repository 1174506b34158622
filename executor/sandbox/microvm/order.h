/* order - a job as JSON, from the executor to the guest's init. Its files travel beside it.
 *
 * Trust:   ours. It is read before the job exists.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

struct order {
    struct sandbox_job job; /* with no descriptors and no secrets; it points into this struct */
    struct grant grant;     /* its mounts lie beneath GUEST_MOUNTS */
    struct sandbox_outlets outlets;
    int64_t now;
    bool has_input;
};

/* Gives a file in memory, to be read from its start. */
MUST_CHECK bool order_pack(const struct sandbox_job *job, int *fd, struct error *err);
MUST_CHECK bool order_unpack(int fd, struct arena *arena, struct order *out, struct error *err);
