/* long_poll - threads that wait for a request's final result, which any warden may give.
 *
 * One task asks Postgres about all of them at once, so a waiter holds no connection. NOTIFY would
 * be quicker, but has every commit that sends one take a lock that all wardens share.
 *
 * Threads: any.
 */
#pragma once
#include "warden/runtime/service.h"

/* Half of the HTTP server's connections, and a share of them that leaves room for other agents. */
enum { LONG_POLL_MAX = 256, LONG_POLL_MAX_PER_AGENT = 64 };
enum { LONG_POLL_MAX_SECONDS = 300 };

MUST_CHECK bool long_poll_new(struct long_poll **out, struct error *err);
void long_poll_free(struct long_poll *long_poll); /* NULL is fine */

/* The task. Returns when the program stops. */
MUST_CHECK bool long_poll_run(const struct service *service, struct error *err);

/* Returns when the row `id` is final, `ms` have passed, the peer of `socket` (or -1) has hung up or
 * the program stops. False, at once, if there is no room for another waiter. */
MUST_CHECK bool long_poll_wait(struct long_poll *long_poll, struct str agent, struct str id,
                               int64_t ms, int socket);
