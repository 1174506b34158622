/* long_poll - calls that wait for a request's final result, which any warden may give.
 *
 * A waiter holds neither a thread nor a connection to Postgres. One task asks Postgres about all of
 * them, less often as a wait goes on; a result that this warden commits cuts that pause short.
 * NOTIFY would have every commit that sends one take a lock that all wardens share.
 *
 * Threads: any.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/runtime/waker.h"

#include <sys/queue.h>

enum { LONG_POLL_MAX_SECONDS = 300 };

/* It must stay in place until it is woken. Times are on the monotonic clock. */
struct long_poll_waiter {
    struct str id;        /* of the row. If it is empty, only the rest can end the wait */
    int64_t since, until; /* `since`: when the caller first began to wait for the row */
    int socket;           /* a hang-up ends the wait; or -1 */
    /* If not empty, so does an equal MCP call that asks this holder for a sign of life. */
    struct str mcp_holder;
    struct waker waker;
    bool timed_out; /* set if nothing else has woken it */

    /* The rest is the module's. */
    LIST_ENTRY(long_poll_waiter) link;
    int64_t next_look;
};

MUST_CHECK bool long_poll_new(struct long_poll **out, struct error *err);
void long_poll_free(struct long_poll *long_poll); /* NULL is fine */

/* The task. Returns when the program stops. */
MUST_CHECK bool long_poll_run(const struct service *service, struct error *err);

/* Wakes it when the row is final, its time is up or the program stops. */
void long_poll_wait(struct long_poll *long_poll, struct long_poll_waiter *waiter);
