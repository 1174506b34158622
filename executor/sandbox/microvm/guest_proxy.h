/* guest_proxy - stands in for a guest's job inside a container, and is all that hears the guest.
 *
 * It prints what the job prints, opens the job's connections on its own loopback, serves its own
 * mounts to the guest, and at the end unpacks the job's files into its own /work. A guest that took
 * it over would have become a job of the `container` level, with the same grant.
 */
#pragma once
#include "executor/tools/tool.h"

/* The descriptors that come with a CHANNEL_JOB on the guest proxy's standard input, where it also
 * writes each `struct news`. When that is shut, it has the job killed. */
enum guest_proxy_fd {
    GUEST_PROXY_WIRE,
    GUEST_PROXY_ORDER,
    GUEST_PROXY_HANDED,
    GUEST_PROXY_ARCHIVES, /* the message's `value` of them, and then the job's standard input, if
                             any */
};

/* Its `run` lists the outlets' `ports`, and says whether the job `leaves_files`. No action can ask
 * for it. */
extern const struct tool tool_guest_proxy;
