/* sandbox_spec - a tool's `sandbox`: the limits and mounts that its jobs get.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/value.h"

struct sandbox_spec;
struct url;

/* `owner` is the whole map of a tool or a server, of which `sandbox` and `hide` are read. Host
 * paths start from the folder of the file that they are in. */
MUST_CHECK bool sandbox_spec_load(struct arena *arena, const struct parameter *parameters,
                                  const struct node *owner, const struct sandbox_spec **out,
                                  struct error *err);
/* For a tool that starts no sandbox (run_is_remote()): time, output and network alone. `tool` is
 * its whole map. A fixed `server` is allowed; for NULL the operator has to list some. */
MUST_CHECK bool sandbox_spec_load_remote(struct arena *arena, const struct parameter *parameters,
                                         const struct node *tool, const struct url *server,
                                         const struct sandbox_spec **out, struct error *err);
/* The same for one whose server is named by a secret. */
MUST_CHECK bool sandbox_spec_load_limits(struct arena *arena, const struct parameter *parameters,
                                         const struct node *tool, const struct sandbox_spec **out,
                                         struct error *err);
/* Empty for a tool that starts no sandbox. */
struct str sandbox_spec_isolation(const struct sandbox_spec *spec);
int64_t sandbox_spec_limit(const struct sandbox_spec *spec, const char *key); /* like "time" */
bool sandbox_spec_is_staged(const struct sandbox_spec *spec);                 /* a mount at least */
bool sandbox_spec_has_layer(const struct sandbox_spec *spec); /* that, or a workspace */
bool sandbox_spec_writes_directly(const struct sandbox_spec *spec);
bool sandbox_spec_mount_is_staged(const struct node *mount); /* an item of `mounts` */
struct str_list
sandbox_spec_hide(const struct sandbox_spec *spec); /* folded; "!" starts an exception */
/* It starts a sandbox, with no network, no secret and no mount with `write: true`. */
bool sandbox_spec_is_contained(const struct sandbox_spec *spec);
/* Whether jobs of both can see one file, in a mount or a workspace. */
bool sandbox_spec_shares_files(const struct sandbox_spec *a, const struct sandbox_spec *b);
/* Writes an action's member "sandbox". */
MUST_CHECK bool sandbox_spec_put(struct arena *arena, struct buf *out,
                                 const struct sandbox_spec *spec, const struct value *parameters,
                                 const struct scope *scope, struct error *err);
/* The same for the action that lists the changes: the layers, and nothing else of the tool's. */
MUST_CHECK bool sandbox_spec_put_layers(struct arena *arena, struct buf *out,
                                        const struct sandbox_spec *spec, const struct scope *scope,
                                        struct error *err);
