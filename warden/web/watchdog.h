/* watchdog - cut off connections that take too long.
 *
 * libmicrohttpd's own time-out counts only silence, so a client that sends a byte now and then
 * could hold a thread for ever.
 *
 * Threads: any. The watchdog has one of its own.
 */
#pragma once
#include "common/error.h"

struct watchdog;
struct watch;

MUST_CHECK bool watchdog_start(struct watchdog **out, struct error *err);
void watchdog_stop(struct watchdog *dog); /* after the last watchdog_remove(); NULL is fine */

/* Shuts the socket down after `ms`. NULL if there is no memory. Remove it before closing it. */
struct watch *watchdog_add(struct watchdog *dog, int socket, int64_t ms);
void watchdog_remove(struct watchdog *dog, struct watch *watch);

void watchdog_allow(struct watch *watch, int64_t ms); /* from now, in place of what was left */
void watchdog_suspend(struct watch *watch);           /* until the next watchdog_allow() */
