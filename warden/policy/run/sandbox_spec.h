/* sandbox_spec - a tool's `sandbox`: the limits and mounts that its jobs get.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/value.h"

struct sandbox_spec;
struct url;

/* `map` is NULL for the defaults. Host paths start from the folder of the file that it is in. */
MUST_CHECK bool sandbox_spec_load(struct arena *arena, const struct parameter *parameters,
                                  const struct node *map, const struct sandbox_spec **out,
                                  struct error *err);
/* For a tool that starts no sandbox (run_is_remote()): time, output and network alone. `tool` is
 * its whole map. A fixed `server` is allowed; for NULL the operator has to list some. */
MUST_CHECK bool sandbox_spec_load_remote(struct arena *arena, const struct parameter *parameters,
                                         const struct node *tool, const struct url *server,
                                         const struct sandbox_spec **out, struct error *err);
/* Empty for a tool that starts no sandbox. */
struct str sandbox_spec_isolation(const struct sandbox_spec *spec);
/* Whether jobs of both can see one file, in a mount or a workspace. */
bool sandbox_spec_shares_files(const struct sandbox_spec *a, const struct sandbox_spec *b);
/* Writes an action's member "sandbox". */
MUST_CHECK bool sandbox_spec_put(struct arena *arena, struct buf *out,
                                 const struct sandbox_spec *spec, const struct value *parameters,
                                 const struct scope *scope, struct error *err);
