/* job - take one job from the guest proxy, run it, and carry its streams, files and connections. */
#pragma once
#include "executor/sandbox/microvm/mux.h"

/* Says that the guest is ready. Returns only if the mux fails, with the cause. */
void job_serve(struct sandbox_pool *pool, struct wire wire, bool sets_clock, struct error *err);
