/* session_terms - what whoever starts a session says of it: its task, and the tools that it may
 * use.
 *
 * Errors:  ERR_INVALID, with a sentence for the starter.
 */
#pragma once
#include "warden/policy/policy.h"

#define SESSION_PREFIX "task-"
#define SESSION_LIFE_MS DAY_MS /* unless its starter says otherwise */

struct session_terms {
    struct str task;       /* may be empty */
    struct str_list tools; /* none: all of the agent's */
};

MUST_CHECK bool session_new_id(struct arena *arena, struct str *out, struct error *err);
/* `tools` has names with commas between, or is zeroed. They are held against `agent`, unless that
 * is NULL. *out points into the arena and the texts. */
MUST_CHECK bool session_terms_read(struct arena *arena, const struct agent *agent, struct str task,
                                   struct str tools, struct session_terms *out, struct error *err);
MUST_CHECK bool session_terms_check(const struct session_terms *terms, const struct agent *agent,
                                    struct error *err);
/* The same as reading, from the members `task` and `tools` of an object, and back. */
MUST_CHECK bool session_terms_from_json(struct arena *arena, const struct agent *agent,
                                        const struct json *object, struct session_terms *out,
                                        struct error *err);
void session_terms_put(struct buf *out, const struct session_terms *terms);
