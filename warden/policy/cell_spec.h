/* cell_spec - an agent's `cell`: what the agent's own sandbox may have (docs/cell.md).
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/policy/run/sandbox_spec.h"

/* The doors that every cell may have. */
#define CELL_WARDEN_PORT 8480
#define CELL_MODEL_PORT 8481
#define CELL_SESSION_PREFIX "cell-"

/* `map` is the value of `cell`, or NULL for the defaults. Its `model` becomes a door. */
MUST_CHECK bool cell_spec_load(struct arena *arena, const struct node *map,
                               const struct sandbox_spec **out, struct error *err);

/* Writes the *terms* of a run, for whoever starts it. docs/api.md has the format. */
MUST_CHECK bool cell_spec_put_terms(struct arena *arena, struct buf *out, const struct rules *rules,
                                    const struct agent *agent, struct str session,
                                    struct error *err);
