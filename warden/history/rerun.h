/* rerun - one rule set on its way through past requests, with what its limits and marks remember.
 *
 * Memory:  CLEANUP(rerun_end) struct rerun rerun = {.rules = ...}.
 */
#pragma once
#include "warden/history/past.h"

struct rerun {
    const struct rules *rules;
    struct memory_state *state;
};

/* Give it every request, in order. What it asks for is answered as people answered then. The
 * decision has an `inspection` if it needs findings that were not stored. */
MUST_CHECK bool rerun_next(struct rerun *rerun, const struct past_request *past,
                           struct evidence evidence, struct arena *arena, struct decision *out,
                           struct error *err);
void rerun_end(struct rerun *rerun);

/* Above 0 if `now` lets more through than `then`, below 0 if less. */
int rerun_loosening(enum verdict then, enum verdict now);
