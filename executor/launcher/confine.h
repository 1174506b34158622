/* confine - init's last steps. None can be undone, and every process of the job inherits them. */
#pragma once
#include "executor/sandbox/grant.h"

/* With `stand_in`, rlimits also take the place of cgroups. */
MUST_CHECK bool confine_resources(const struct grant *grant, bool stand_in, struct error *err);
/* The same in two halves, for a runtime and for its guest. The guest has room for one process more,
 * by which it shows that the job went beyond its limit. */
MUST_CHECK bool confine_runtime_resources(struct error *err);
MUST_CHECK bool confine_guest_resources(int64_t processes, struct error *err);
/* No capability, and no way to gain one. */
MUST_CHECK bool confine_drop_power(struct error *err);
MUST_CHECK bool confine_system_calls(struct str filter, bool starts_programs, struct error *err);
/* The same in two halves, for the filter SYSCALLS_OF_INIT: before the job comes, and before it
 * runs. */
MUST_CHECK bool confine_ahead(struct str filter, struct error *err);
MUST_CHECK bool confine_at_last(bool starts_programs, struct error *err);
