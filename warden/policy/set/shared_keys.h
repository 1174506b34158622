/* shared_keys - what is written once for several tools: a file's `defaults`, and the `sandbox` and
 * `hide` that an item of `include` gives a pack.
 *
 * Memory:  copies live in the arena, and share all that is inside them with their originals.
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "warden/policy/yaml_member.h"

/* Each of these may make *tool a copy with more keys. A tool with no `run` stays as it is. */

/* Adds the keys of `defaults`, which may be NULL, that a tool with a sandbox of its own lacks. */
MUST_CHECK bool shared_keys_add_defaults(struct arena *arena, const struct node *defaults,
                                         const struct node **tool, struct error *err);
/* `item` is {pack: NAME, ...}. Its `hide` adds to the tool's. The keys of its `sandbox` replace
 * those of the tool's, unless that is not the pack's own. */
MUST_CHECK bool shared_keys_add_included(struct arena *arena, const struct node *item,
                                         bool has_packs_sandbox, const struct node **tool,
                                         struct error *err);
