/* rules_draft - a first rule file, from recorded calls and from the tool definitions of model APIs.
 *
 * Trust:   the input is hostile, and its names and descriptions stay text.
 * Memory:  everything lives in the arena.
 * Errors:  ERR_INVALID, with the place in the input.
 */
#pragma once
#include "common/arena.h"

struct rules_draft {
    struct str text; /* it loads, and every rule in it asks */
    /* The calls and definitions that no rule file can take: how many, and why for the first few. */
    size_t misfit_count;
    struct str_list misfits;
};

/* `input` is JSON Lines or one JSON value; docs/authoring.md has the forms. */
MUST_CHECK bool rules_draft_make(struct arena *arena, struct str input, struct str agent,
                                 struct rules_draft *out, struct error *err);
