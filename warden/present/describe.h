/* describe - an action (docs/messages.md) in the form in which people read it before they decide.
 *
 * Nothing is cut or left out: a member of `run` or `sandbox` that this does not know is given under
 * its own name.
 *
 * Trust:   labels and texts may be hostile, and are not escaped.
 * Memory:  a description points into the arena and the action.
 */
#pragma once
#include "common/json.h"

struct fact {
    struct str label, text;
    struct str remark; /* ours: "12 lines", "a number"; may be empty */
    bool lines;        /* newlines are layout. Otherwise they have to be made visible */
};

struct facts {
    struct fact *items;
    size_t count;
};

struct description {
    struct facts run, parameters, sandbox; /* no `run`: the agent does the work itself */
};

MUST_CHECK bool describe_action(struct arena *arena, const struct json *action,
                                struct description *out, struct error *err);
/* The start of an action, for lists. Short parameters come first, so that a file's content does not
 * push its path out. It is cut, so nobody should decide by it. */
MUST_CHECK bool describe_briefly(struct arena *arena, const struct json *action, struct str *out,
                                 struct error *err);
/* Whether characters were removed from a job's `output`, or replaced. */
bool describe_lost_characters(const struct json *output);
