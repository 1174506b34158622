/* watchdog - breaks off calls into libpq that wait too long, which libpq cannot do by itself.
 *
 * TCP notices a host that is gone, but not a server or a proxy that takes bytes and never answers.
 * A thread shuts the socket of such a call down, and the call then fails as for a lost connection.
 *
 * Threads: any.
 */
#pragma once
#include "common/error.h"

struct watchdog;

MUST_CHECK bool watchdog_new(int64_t limit_ms, struct watchdog **out, struct error *err);
void watchdog_free(struct watchdog *watchdog); /* NULL is fine */

/* One connection's part. Zeroed, it is not watched. */
struct watchdog_entry {
    struct watchdog *watchdog;
    struct watchdog_entry *next;
    int fd;                        /* a copy, because libpq closes its own when it likes */
    _Atomic int64_t waiting_since; /* on the monotonic clock, or 0 */
};

/* Without a watchdog, this does nothing. The entry must stay where it is until it has left. */
MUST_CHECK bool watchdog_join(struct watchdog *watchdog, struct watchdog_entry *entry, int socket,
                              struct error *err);
void watchdog_leave(struct watchdog_entry *entry);

/* For CLEANUP(watchdog_wait_over). NULL within another wait. */
struct watchdog_entry *watchdog_wait(struct watchdog_entry *entry);
void watchdog_wait_over(struct watchdog_entry **entry);
