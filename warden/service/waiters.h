/* waiters - threads that wait for a request's final result, which any warden may give.
 *
 * One task asks Postgres about all of them at once, so a waiter holds no connection. NOTIFY would
 * be quicker, but has every commit that sends one take a lock that all wardens share.
 *
 * Threads: any.
 */
#pragma once
#include "warden/service/service.h"

/* Half of the HTTP server's connections, and a share of them that leaves room for other agents. */
enum { WAITERS_MAX = 256, WAITERS_MAX_PER_AGENT = 64 };
enum { WAITERS_MAX_SECONDS = 300 };

MUST_CHECK bool waiters_new(struct waiters **out, struct error *err);
void waiters_free(struct waiters *waiters); /* NULL is fine */

/* The task. Returns when the program stops. */
MUST_CHECK bool waiters_run(const struct service *service, struct error *err);

/* Returns when the row `id` is final, `ms` have passed, the peer of `socket` (or -1) has hung up or
 * the program stops. False, at once, if there is no room for another waiter. */
MUST_CHECK bool waiters_wait(struct waiters *waiters, struct str agent, struct str id, int64_t ms,
                             int socket);
