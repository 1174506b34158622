/* rate - how many calls an agent has lately made to each MCP server, in all of its sessions.
 *
 * Threads: any.
 */
#pragma once
#include "common/error.h"
#include "common/str.h"

#include <pthread.h>

enum { RATE_MOST_CALLS = 10000 };

struct rate {
    int64_t calls, per_ms;
};

struct rates {
    pthread_mutex_t lock;
    struct rate_log *logs;
};
#define RATES_NONE ((struct rates){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Counts a call, unless that would make more than rate.calls in any span of rate.per_ms. */
MUST_CHECK bool rates_admit(struct rates *rates, struct str agent, struct str server,
                            struct rate rate, int64_t now, struct error *err);
void rates_release(struct rates *rates);
