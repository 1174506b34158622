/* confinement - a tool's `sandbox`: the limits and mounts that its jobs get.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/value.h"

struct confinement;
struct url;

/* `map` is NULL for the defaults. Host paths start from the folder of the file that it is in. */
MUST_CHECK bool confinement_load(struct arena *arena, const struct parameter *parameters,
                                 const struct node *map, const struct confinement **out,
                                 struct error *err);
/* For a tool that starts no sandbox (run_is_remote()): time, output and network alone. `tool` is
 * its whole map. A fixed `server` is granted; for NULL the operator has to grant some. */
MUST_CHECK bool confinement_load_remote(struct arena *arena, const struct parameter *parameters,
                                        const struct node *tool, const struct url *server,
                                        const struct confinement **out, struct error *err);
/* Empty for a tool that starts no sandbox. */
struct str confinement_isolation(const struct confinement *confinement);
/* Whether jobs of both can see one file, in a mount or a workspace. */
bool confinement_shares_files(const struct confinement *a, const struct confinement *b);
/* Writes an action's member "sandbox". */
MUST_CHECK bool confinement_put(struct arena *arena, struct buf *out,
                                const struct confinement *confinement,
                                const struct value *parameters, const struct scope *scope,
                                struct error *err);
void confinement_put_remote(struct buf *out, const struct confinement *confinement);
