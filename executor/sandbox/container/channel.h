/* channel - messages with descriptors between the executor and a launcher.
 *
 *     executor                  launcher                     its child, the sandbox's init
 *     BUILD ──────────────────► makes the namespaces ──────► builds the root
 *           ◄──────────────────────────────────────────────── READY
 *     JOB ────────────────────► opens the mounts ── JOB ───► attaches them, gives up all privileges
 *           ◄──────────────────────────────────────────────── STARTED, then closes its end
 *           ◄────────────────── ENDED, when no process is left
 *
 * FAILED can come in place of any answer. When the executor shuts its end, or dies, the launcher
 * kills the sandbox. After ENDED it exits when the executor hangs up, or within 10 ms.
 *
 * Trust:   both ends are ours. No job ever holds one.
 */
#pragma once
#include "executor/sandbox/sandbox_spec.h"

/* An even number, so that the padding of a control message has no room for one more. */
enum { CHANNEL_MAX_FDS = 6 + SANDBOX_SPEC_MAX_MOUNTS };
enum { CHANNEL_LAUNCHER_FD = 3 };

enum channel_type {
    CHANNEL_BUILD, /* value: the layers. Descriptors: enum channel_build, then cgroups to join */
    CHANNEL_READY, /* value: the layer of a runtime. Descriptors: enum channel_ready */
    CHANNEL_JOB,   /* descriptors: a file of {"sandbox", "run", "mounts"}, one of the job's secrets,
                      an archive if `value` is 1, its "program" and "input" if the file says so and,
                      for   init, each mount */
    CHANNEL_SOCKETS,  /* to init, after a job with mounts: the file of launcher/unix_sockets.h */
    CHANNEL_OVERLAYS, /* from the launcher, before STARTED, if the job has staged mounts. Value:
                         enum channel_overlays. Descriptors: each one's upper folder and view */
    CHANNEL_STARTED,  /* descriptors: a listener for each port of the job's egress */
    CHANNEL_ENDED,    /* value: the exit code. If that is not 0, a file of a `struct denials` */
    CHANNEL_WATCH,    /* from init to the launcher: see launcher/watch.h */
    CHANNEL_FAILED,   /* why */
};

enum channel_overlays { OVERLAYS_BY_ROOT = 1, OVERLAYS_ON_DISK = 2 }; /* launcher/overlay.h */
_Static_assert(2 * SANDBOX_SPEC_MAX_STAGED <= CHANNEL_MAX_FDS, "one message has them all");

/* Files, which are empty where there is no such thing. */
enum channel_build {
    BUILD_FILTER,
    BUILD_RUNTIME_FILTER,
    BUILD_PLAN,
    BUILD_HOST_FILES,
    BUILD_COUNT
};

enum channel_ready {
    READY_STDOUT,
    READY_STDERR,
    READY_WORK,
    READY_PROC,
    READY_INIT,
    READY_OVER_LIMIT, /* only with a runtime: readable once the job has too many processes */
};

struct channel_message {
    enum channel_type type;
    unsigned value;
    int fds[CHANNEL_MAX_FDS];
    size_t fd_count;
};

MUST_CHECK bool channel_pair(int ends[2], struct error *err);
/* The descriptors stay the sender's. */
MUST_CHECK bool channel_send(int channel, const struct channel_message *message, struct error *err);
void channel_send_failure(int channel, const struct error *why);
/* Waits for a message of this type. A FAILED one becomes the error. */
MUST_CHECK bool channel_expect(int channel, enum channel_type type, struct channel_message *out,
                               struct error *err);
/* Closes a message's descriptors, but for those taken with TAKE_FD(). */
void channel_release(struct channel_message *message);

/* What is too big for a message travels as a file in memory. */
MUST_CHECK bool channel_pack(struct str bytes, int *fd, struct error *err);
MUST_CHECK bool channel_unpack(int fd, struct arena *arena, struct str *out, struct error *err);
