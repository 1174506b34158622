/* timeouts - cut off connections that take too long.
 *
 * libmicrohttpd's own time-out counts only silence, so a client that sends a byte now and then
 * could hold a thread for ever.
 *
 * Threads: any. It has one of its own.
 */
#pragma once
#include "common/error.h"

struct timeouts;
struct timeout;

MUST_CHECK bool timeouts_start(struct timeouts **out, struct error *err);
void timeouts_stop(struct timeouts *all); /* after the last timeout_remove(); NULL is fine */

/* Shuts the socket down after `ms`. NULL if there is no memory. Remove it before closing it. */
struct timeout *timeout_add(struct timeouts *all, int socket, int64_t ms);
void timeout_remove(struct timeouts *all, struct timeout *timeout);

void timeout_reset(struct timeout *timeout, int64_t ms); /* from now, in place of what was left */
void timeout_suspend(struct timeout *timeout);           /* until the next timeout_reset() */
