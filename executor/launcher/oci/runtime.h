/* runtime - an OCI runtime as the child of a sandbox's init, and the guest that it starts.
 *
 *     init                                  the runtime's process: warden-launcher guest
 *       builds the job's root, and starts the runtime in a root and a user namespace of its own
 *          ◄───────────────────────────────── READY, with enum runtime_finding
 *       gets the job, and adds its files and mounts to the root, from where they propagate
 *     JOB ──────────────────────────────────► gives up all privileges
 *          ◄───────────────────────────────── STARTED
 *     STARTED ──────────────────────────────► runs the tool
 *          ◄───────────────────────────────── one byte: an egress port's index, or OVER_LIMIT
 *     a socket that leads to that port's listener ►
 *
 * Trust:   from STARTED on the guest is hostile. Nothing is read from it but single bytes, and
 *          DNS queries, which are passed on unread (sandbox/denials.h).
 */
#pragma once
#include "executor/launcher/init.h"

#include <sys/types.h>

enum { RUNTIME_OVER_LIMIT = 0xFF }; /* the job has more processes than it may */
enum runtime_finding { RUNTIME_IS_GVISOR = 1, RUNTIME_NEEDS_SHIM = 2 };
enum runtime_job { RUNTIME_JOB, RUNTIME_SECRETS, RUNTIME_FILTER, RUNTIME_INPUT }; /* descriptors */

struct runtime {
    pid_t pid;
    int channel;
    int over_limit; /* an eventfd, for the executor */
    unsigned layer;
};

/* With the job's streams in place; `complaints` is the far end of its standard error. Returns when
 * the guest is ready. `plan` is described in container/container.h; `filter` may be empty;
 * `inner` is the channel to the launcher. */
MUST_CHECK bool runtime_start(const struct json *plan, struct str filter, int inner, int complaints,
                              struct runtime *out, struct error *err);
/* Adds a listener for each port to the message, in place of listeners_listen(). */
MUST_CHECK bool runtime_listen(const struct json *egress, struct channel_message *message,
                               struct error *err);
/* Has the guest start the job, and serves its connections to `listeners` from then on. */
MUST_CHECK bool runtime_run(const struct runtime *runtime, const struct channel_message *job,
                            const struct channel_message *listeners, struct error *err);

/* The guest's side. Its standard input is the channel. */
_Noreturn void guest_main(void);
