/* vigil - breaks off calls into libpq that wait too long, which libpq cannot do by itself.
 *
 * TCP notices a host that is gone, but not a server or a proxy that takes bytes and never answers.
 * A thread shuts the socket of such a call down, and the call then fails as for a lost connection.
 *
 * Threads: any.
 */
#pragma once
#include "common/error.h"

struct vigil;

MUST_CHECK bool vigil_new(int64_t limit_ms, struct vigil **out, struct error *err);
void vigil_free(struct vigil *vigil); /* NULL is fine */

/* One connection's part. Zeroed, it is not watched. */
struct vigil_post {
    struct vigil *vigil;
    struct vigil_post *next;
    int fd;                        /* a copy, because libpq closes its own when it likes */
    _Atomic int64_t waiting_since; /* on the steady clock, or 0 */
};

/* Without a vigil, this does nothing. The post must stay where it is until it has left. */
MUST_CHECK bool vigil_join(struct vigil *vigil, struct vigil_post *post, int socket,
                           struct error *err);
void vigil_leave(struct vigil_post *post);

/* For CLEANUP(vigil_wait_over). NULL within another wait. */
struct vigil_post *vigil_wait(struct vigil_post *post);
void vigil_wait_over(struct vigil_post **post);
