/* relay - move bytes both ways between a job and a server, through a filter in each direction.
 *
 * Memory:  a side is not read until what it sent before has gone on, so little is ever held.
 * Errors:  a filter's, or ERR_RETRY for a silence that was too long.
 */
#pragma once
#include "executor/egress/upstream.h"

enum { RELAY_READ_BYTES = 16 * KIB };

struct relay_flow {
    /* Adds to `pending` what is to go on. It is called with no bytes when its side has closed. */
    bool (*filter)(void *context, struct str bytes, struct error *err);
    struct buf pending;
    size_t sent; /* of what is pending */
    bool ended;  /* nothing more is to be read */
};

struct relay {
    int job, stop_fd;
    struct upstream *upstream;
    void *context;
    int64_t idle_ms; /* how long both sides may be silent */
    struct relay_flow up, down;
};

/* Until `down` has ended and is delivered, the job has hung up, or stop_fd is readable. */
MUST_CHECK bool relay_run(struct relay *relay, struct error *err);
