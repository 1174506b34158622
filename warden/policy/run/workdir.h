/* workdir - what a tool's `sandbox` says of the job's /work: `inputs`, `outputs` and `workspace`.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/value.h"

struct workdir;

/* `sandbox` may be NULL. *out is NULL if it has none of the three keys. */
MUST_CHECK bool workdir_load(struct arena *arena, const struct parameter *parameters,
                             const struct node *sandbox, const struct workdir **out,
                             struct error *err);
bool workdir_has_workspace(const struct workdir *work); /* which may be NULL */
/* Writes those members of an action's "sandbox" that the tool has. `work` may be NULL. */
MUST_CHECK bool workdir_put(struct arena *arena, struct buf *out, const struct workdir *work,
                            const struct value *parameters, const struct scope *scope,
                            struct error *err);
void workdir_put_workspace(struct buf *out, const struct workdir *work); /* that one alone */
