/* warmup - a job of our own, run and cleared away before the guest says that it is ready.
 *
 * The real job then finds the code that starts it read from the image and, under emulation,
 * translated. It gets another sandbox, and nothing of this one.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

/* Takes one of the pool's spares. */
MUST_CHECK bool warmup_run(struct sandbox_pool *pool, struct error *err);
