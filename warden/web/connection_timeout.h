/* connection_timeout - cut off connections that take too long.
 *
 * libmicrohttpd's own time-out counts only silence, so a client that sends a byte now and then
 * could hold a thread for ever.
 *
 * Threads: any. The watchdog has one of its own.
 */
#pragma once
#include "common/error.h"

struct connection_timeout;
struct watch;

MUST_CHECK bool connection_timeout_start(struct connection_timeout **out, struct error *err);
void connection_timeout_stop(
    struct connection_timeout *dog); /* after the last connection_timeout_remove(); NULL is fine */

/* Shuts the socket down after `ms`. NULL if there is no memory. Remove it before closing it. */
struct watch *connection_timeout_add(struct connection_timeout *dog, int socket, int64_t ms);
void connection_timeout_remove(struct connection_timeout *dog, struct watch *watch);

void connection_timeout_allow(struct watch *watch,
                              int64_t ms); /* from now, in place of what was left */
void connection_timeout_suspend(
    struct watch *watch); /* until the next connection_timeout_allow() */
