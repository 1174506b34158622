/* job_spec - a job as JSON, from the executor to the guest's init. Its files travel beside it.
 *
 * Trust:   ours. It is read before the job exists.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

struct job_spec {
    struct sandbox_job job;   /* with no descriptors and no secrets; it points into this struct */
    struct sandbox_spec spec; /* its mounts lie beneath GUEST_MOUNTS */
    struct sandbox_egress egress;
    int64_t now;
    bool has_archive, has_input;
};

/* Gives a file in memory, to be read from its start. */
MUST_CHECK bool job_spec_pack(const struct sandbox_job *job, int *fd, struct error *err);
MUST_CHECK bool job_spec_unpack(int fd, struct arena *arena, struct job_spec *out,
                                struct error *err);
