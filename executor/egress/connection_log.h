/* connection_log - where a job, or a tool that works for it, has connected, and how often.
 *
 * Trust:   the job may have chosen a host's name, so it is filtered like output.
 * Threads: one at a time.
 */
#pragma once
#include "executor/egress/network.h"
#include "executor/filter/filter.h"

/* Start from zero. */
struct connection_log {
    struct {
        char host[256];
        uint16_t port;
        int64_t count;
    } items[32];
    size_t count;
    int64_t unlisted; /* connections to further endpoints */
};

/* Counts one. */
void connection_log_add(struct connection_log *log, struct network_endpoint endpoint);
/* Writes the members "connections" and "unlisted_connections", each if there is any. */
void connection_log_put(const struct connection_log *log, struct filter *filter, struct buf *out);
