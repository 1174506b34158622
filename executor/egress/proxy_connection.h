/* proxy_connection - serve one connection that a job has made to its proxy or to one of its doors.
 *
 * Errors:  are told to the job, where HTTP still allows, and added to the refusals.
 */
#pragma once
#include "executor/egress/connection_log.h"
#include "executor/egress/door.h"
#include "executor/egress/refusals.h"

/* What a job's proxy connections share. */
struct proxy_shared {
    const struct network *network;
    struct door *doors; /* in the order of the network's */
    struct refusals refusals;
    struct connection_log connections;
    pthread_mutex_t connections_lock;
    int stop_fd;
};

/* `door` is NULL for the proxy. The socket does not block, and stays the caller's. */
void proxy_connection_serve(struct proxy_shared *shared, const struct door *door, int socket);
