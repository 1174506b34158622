/* capabilities - keep the warden told of this executor's levels (common/capabilities.h). */
#pragma once

/* A thread's function, for a struct executor_context. Returns when the program stops. */
void *capabilities_announce(void *executor);
