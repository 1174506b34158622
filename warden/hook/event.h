/* event - the requests that one tool call of a coding agent amounts to. docs/hooks.md has the
 * table.
 *
 * Trust:   the agent's program writes the event, and its model the tool's name and input.
 * Memory:  everything lives in the arena.
 * Errors:  mean that the call has to be blocked, and say why.
 */
#pragma once
#include "common/arena.h"
#include "warden/hook/agents.h"

#define EVENT_MAX_BYTES (16 * MIB)
#define EVENT_ARENA_BYTES (512 * MIB)
enum { EVENT_MAX_REQUESTS = 200 };

struct event_options {
    const struct hook_agent *agent;
    struct str workdir;    /* the project's folder; if empty, the event's current folder */
    struct str_list tools; /* further ones, to be asked for under their own names */
};

struct hook_call {
    /* The members of a request, without braces and without an id. No two are equal, and all have to
     * be allowed. There are none if the call does nothing that needs a verdict. */
    struct str *requests;
    size_t count;
    struct str justification;
};

MUST_CHECK bool event_read(struct arena *arena, const struct event_options *options,
                           struct str text, struct hook_call *out, struct error *err);
