/* simulation - one rule set on its way through past requests, with what its limits and marks
 * remember.
 *
 * Memory:  CLEANUP(simulation_end) struct simulation simulation = {.rules = ...}.
 */
#pragma once
#include "warden/authoring/request_log.h"

struct simulation {
    const struct rules *rules;
    struct local_state *state;
};

/* Give it every request, in order. What it asks for is answered as people answered then. The
 * decision asks for a trial if it needs findings or a change set that were not stored. */
MUST_CHECK bool simulation_next(struct simulation *simulation, const struct past_request *past,
                                struct evidence evidence, struct arena *arena, struct decision *out,
                                struct error *err);
void simulation_end(struct simulation *simulation);

/* Above 0 if `now` lets more through than `then`, below 0 if less. */
int simulation_loosening(enum verdict then, enum verdict now);
