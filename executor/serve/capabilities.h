/* capabilities - keep the warden told of this executor's levels (common/capabilities.h). */
#pragma once

/* A thread's function, for a struct executor context. Returns when the program stops. */
void *offer_keep_telling(void *executor_context);
