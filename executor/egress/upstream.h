/* upstream - a connection from the executor to a checked route, plain or with verified TLS.
 *
 * libcurl dials, through the outbound proxy if the route says so, and speaks TLS. It does not look
 * the target up, and reads none of its HTTP.
 *
 * Errors:  ERR_RETRY, with a sentence that names the target.
 * Threads: one at a time.
 */
#pragma once
#include "executor/egress/network.h"

struct upstream;

struct upstream_target {
    struct network_endpoint endpoint;
    struct network_route route;
    bool tls;
    struct str ca; /* a file that replaces the system's certificates, or empty */
};

/* Gives up when stop_fd becomes readable. */
MUST_CHECK bool upstream_open(const struct upstream_target *target, int stop_fd,
                              struct upstream **out, struct error *err);
void upstream_close(struct upstream *upstream);
DEFINE_CLEANUP(struct upstream *, upstream_close)

/* To poll, once a read or a write has had to wait. */
int upstream_fd(const struct upstream *upstream);
/* Like read() and write() on a socket that does not block. */
ssize_t upstream_read(struct upstream *upstream, char *bytes, size_t room);
ssize_t upstream_write(struct upstream *upstream, struct str bytes);
