/* roster - the instances that an executor keeps between calls.
 *
 * Whoever waits for an instance holds one of the executor's slots. So there are only a few places
 * in which to wait long, and a call without one gives up within seconds.
 *
 * Threads: any. One of its own ends the instances that are idle too long, or spent.
 */
#pragma once
#include "executor/mcp/instance.h"

struct roster;

struct roster_order {
    struct digest key;
    struct str agent;
    int64_t deadline; /* for an instance that is in use; by clock_steady() */
    int stop_fd;
};

MUST_CHECK bool roster_new(size_t capacity, size_t places, struct roster **out, struct error *err);
void roster_free(struct roster *roster); /* once none is taken. Ends them all; NULL is fine */

/* The instance with this key, which nobody else has until it is given back; or else a zeroed one.
 * If the roster is full, an idle one makes way, of the agent that has the most. */
MUST_CHECK bool roster_take(struct roster *roster, const struct roster_order *order,
                            struct instance **out, struct error *err);
/* One that has been ended leaves the roster. */
void roster_give_back(struct roster *roster, struct instance *instance, int64_t idle_ms);
