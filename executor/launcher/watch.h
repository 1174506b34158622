/* watch - the launcher answers what a job may not do, and so knows of it (sandbox/denials.h).
 *
 * Init hands it two descriptors: the socket at which resolvers ask, and the one on which the kernel
 * tells of calls that the seccomp filter has held. Neither costs a job anything that it may do.
 *
 * Trust:   queries and arguments are hostile. No held call is ever let through.
 */
#pragma once
#include "common/error.h"
#include "executor/sandbox/denials.h"

#include <poll.h>
#include <sys/types.h>

enum watch_source { WATCH_INIT, WATCH_CALLS, WATCH_DNS, WATCH_SOURCES };

struct watch {
    struct pollfd *events; /* WATCH_SOURCES of them, for the caller to poll */
    int users;             /* the sandbox's user namespace */
    int counters[2];       /* of its network */
    struct denials denials;
};

/* In init, or in its runtime. `inner` is the channel to the launcher. Closes `fd`; -1 is fine. */
MUST_CHECK bool watch_hand_over(int inner, enum watch_source source, int fd, struct error *err);

/* In the launcher, once init has its user. The descriptors close when we exit. */
void watch_begin(struct watch *watch, struct pollfd *events, pid_t init, int inner);
/* After each poll(). */
void watch_serve(struct watch *watch);
/* Once the job has gone: completes the denials. */
void watch_end(struct watch *watch);
