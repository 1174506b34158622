/* session_terms - what whoever starts a session says of it: its task, and the tools that it may
 * use.
 *
 * Errors:  ERR_INVALID, with a sentence for the starter.
 */
#pragma once
#include "warden/policy/policy.h"

struct session_terms {
    struct str task;       /* may be empty */
    struct str_list tools; /* none: all of the agent's */
};

MUST_CHECK bool session_check_task(struct str task, struct error *err);
/* `tools` has names with commas between, or is zeroed. They are held against `agent`, unless that
 * is NULL. *out points into the arena and the texts. */
MUST_CHECK bool session_terms_read(struct arena *arena, const struct agent *agent, struct str task,
                                   struct str tools, struct session_terms *out, struct error *err);
