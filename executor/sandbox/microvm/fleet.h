/* fleet - machines that are booted ahead, each in a berth of its own.
 *
 * A used machine is switched off and replaced by a thread, so that no report waits for either. That
 * begins only when its job has ended, so that a boot does not compete with the job that it follows.
 *
 * Threads: any.
 */
#pragma once
#include "executor/sandbox/microvm/machine.h"

struct fleet;
struct berth;

/* `size` machines for jobs with up to `memory`. Returns when the first is ready. */
MUST_CHECK bool fleet_new(const struct machine_maker *maker, size_t size, int64_t memory,
                          struct fleet **out, struct error *err);
void fleet_free(struct fleet *fleet); /* once every berth is back. NULL is fine */

/* A machine that is ready: a spare if one will do, and else one that boots now. Whether this fails
 * or not, both go to fleet_retire() afterwards; either may be NULL. */
MUST_CHECK bool fleet_take(struct fleet *fleet, int64_t memory, struct berth **berth,
                           struct machine **machine, struct error *err);
void fleet_retire(struct berth *berth, struct machine *machine);
