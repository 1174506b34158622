/* proxy - a job's ways out: serves the listeners that its sandbox opened (docs/network.md).
 *
 *     proxy_new, start the sandbox with proxy_egress(), proxy_start, the job runs, proxy_stop
 *
 * Memory:  a proxy ends with its arena. A job without a network has NULL, which does nothing.
 * Threads: it has one to accept and one for each connection, until proxy_stop().
 */
#pragma once
#include "executor/egress/connection_log.h"
#include "executor/egress/refusals.h"
#include "executor/host/secrets.h"
#include "executor/sandbox/sandbox.h"

struct proxy;

/* `spec` is an action's `network`. */
MUST_CHECK bool proxy_new(struct arena *arena, const struct json *spec,
                          const struct secrets *secrets, struct proxy **out, struct error *err);
const struct sandbox_egress *proxy_egress(const struct proxy *proxy);
/* Borrows a listener for each of the egress ports. A failure is among the refusals. */
void proxy_start(struct proxy *proxy, const int *listeners);
/* Moves the connections made so far to `room`. */
void proxy_take_connections(struct proxy *proxy, struct connection_log *room);
/* Closes every connection, and waits for every thread. */
const struct refusals *proxy_stop(struct proxy *proxy);

/* For a job that goes on: stops, moves the refusals so far to `room`, and returns that. The job's
 * new connections wait, unanswered, until it is resumed. */
const struct refusals *proxy_pause(struct proxy *proxy, struct refusals *room);
/* After proxy_start(). Does nothing unless it is paused. */
void proxy_resume(struct proxy *proxy);
