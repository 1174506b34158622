/* settings - the text of a coding agent's settings with our hook in it. This does no I/O.
 *
 * Memory:  the new texts live in the arena.
 * Errors:  ERR_INVALID, starting with the file's path, for settings that we cannot safely add to or
 *          that switch hooks off.
 */
#pragma once
#include "common/arena.h"
#include "warden/hook/agents.h"

/* The texts of an agent's `settings_file` and `trust_file`. Empty for one that does not exist. */
struct hook_files {
    struct str settings, trust;
    const char *wait;      /* the hook's --wait, or NULL */
    struct str_list tools; /* its --tool */
};

/* Adds the hook to the texts, or replaces the one that an earlier call added. `program` is the path
 * of warden-hook, and `folder` that of the settings, both as the agent sees them. */
MUST_CHECK bool hook_settings_add(struct arena *arena, const struct hook_agent *agent,
                                  struct str program, struct str folder, struct hook_files *files,
                                  struct error *err);
