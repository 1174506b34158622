/* instance_pool - the instances that an executor keeps between calls.
 *
 * Whoever waits for an instance holds one of the executor's slots. So there are only a few places
 * in which to wait long, and a call without one gives up within seconds.
 *
 * Threads: any. One of its own ends the instances that are idle too long, or spent.
 */
#pragma once
#include "executor/mcp/instance.h"

struct instance_pool;

struct instance_request {
    struct digest key;
    struct str agent;
    int64_t deadline; /* for an instance that is in use; by clock_monotonic_ms() */
    int stop_fd;
};

MUST_CHECK bool instance_pool_new(size_t capacity, size_t places, struct instance_pool **out,
                                  struct error *err);
/* Once none is taken. Ends them all; NULL is fine. */
void instance_pool_free(struct instance_pool *pool);

/* The instance with this key, which nobody else has until it is given back; or else a zeroed one.
 * If the instance pool is full, an idle one makes way, of the agent that has the most. */
MUST_CHECK bool instance_pool_take(struct instance_pool *pool,
                                   const struct instance_request *request, struct instance **out,
                                   struct error *err);
/* One that has been ended leaves the instance pool. */
void instance_pool_give_back(struct instance_pool *pool, struct instance *instance,
                             int64_t idle_ms);
