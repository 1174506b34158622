/* vm_pool - machines that are booted ahead, each in a slot of its own.
 *
 * A used machine is switched off and replaced by a thread, so that no report waits for either. That
 * begins only when its job has ended, so that a boot does not compete with the job that it follows.
 *
 * Threads: any.
 */
#pragma once
#include "executor/sandbox/microvm/machine.h"

struct vm_pool;
struct slot;

/* `size` machines for jobs with up to `memory`. Returns when the first is ready. */
MUST_CHECK bool vm_pool_new(const struct machine_maker *maker, size_t size, int64_t memory,
                            struct vm_pool **out, struct error *err);
void vm_pool_free(struct vm_pool *vm_pool); /* once every slot is back. NULL is fine */

/* A machine that is ready: a spare if one will do, and else one that boots now. Whether this fails
 * or not, both go to vm_pool_retire() afterwards; either may be NULL. */
MUST_CHECK bool vm_pool_take(struct vm_pool *vm_pool, int64_t memory, struct slot **slot,
                             struct machine **machine, struct error *err);
void vm_pool_retire(struct slot *slot, struct machine *machine);
