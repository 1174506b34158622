/* levels - the levels of isolation that this executor offers, each with its pool of sandboxes.
 *
 * Those in executor.isolation are opened at the start. With executor.trust_rules any other is
 * opened when a job first asks for it; for `warden doctor`, all but `container` are.
 * No level ever stands in for another.
 *
 * Threads: any may ask for a pool.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

struct levels;

/* Fails if a listed level cannot be opened; with executor.trust_rules, only if that is
 * `container`, and another's jobs are refused with the cause. The config must outlive this. */
MUST_CHECK bool levels_new(const struct sandbox_options *options, struct levels **out,
                           struct error *err);
void levels_free(struct levels *levels); /* NULL is fine */

MUST_CHECK bool levels_pool(struct levels *levels, struct str name, struct sandbox_pool **out,
                            struct error *err);
/* Of those that are open now: their number, and their names as a JSON array. None ever closes. */
size_t levels_open_count(struct levels *levels);
void levels_put(struct levels *levels, struct buf *out, const char *key);
/* Of every level that this version has; NULL after the last. */
const char *levels_name(size_t index);
