/* plan - the preview of an action: the first of its tool's dry runs that the rules allow.
 *
 * This does no I/O of its own. What it gives points into the arena and the rules.
 */
#pragma once
#include "warden/policy/policy.h"

struct preview_plan {
    struct request request; /* the dry run, as if the agent had asked for it */
    struct decision
        decision; /* VERDICT_ALLOW. Of its effects, only the reservations are to be kept */
    bool binds;   /* approvals hold only while it finds the same */
};

/* The dry run is held to limits and marks as any request is. */
struct preview_state {
    bool session_is_tied;
    bool (*lookup)(void *self, struct state_facts *form, struct arena *arena, struct error *err);
    void *self;
};

/* `action` is from a decision that `has_preview`. An error says why there is none. */
MUST_CHECK bool plan_preview(struct arena *arena, const struct rules *rules,
                             const struct action *action, const struct preview_state *state,
                             int64_t now_ms, struct preview_plan *out, struct error *err);
