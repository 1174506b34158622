/* confine - init's last steps. None can be undone, and every process of the job inherits them. */
#pragma once
#include "executor/sandbox/sandbox_spec.h"

/* The rlimits of every job and runtime, and those that stand in for cgroups. */
MUST_CHECK bool confine_resources(struct error *err);
MUST_CHECK bool confine_without_cgroups(const struct sandbox_spec *spec, struct error *err);
/* Only after the last descriptor has been sent. The kernel holds all that a user has in flight
 * against the sender's limit, and any job can keep as many in flight as its own limit allows. */
MUST_CHECK bool confine_open_files(void);
/* A runtime's guest has room for one process more, by which it shows that the job went beyond its
 * limit. */
MUST_CHECK bool confine_guest_resources(int64_t processes, struct error *err);

/* No capability, and no way to gain one. */
MUST_CHECK bool confine_drop_privileges(struct error *err);
/* The same in two halves. The first, which is slow and leaves us what we hold, can come ahead. */
MUST_CHECK bool confine_programs(struct error *err);
MUST_CHECK bool confine_self(struct error *err);

/* `spec` is the job's, or NULL for a runtime. Unless `calls` is NULL, it gets the listener for
 * the calls that the filter holds. If that is -1, they fail with ENOSYS. */
MUST_CHECK bool confine_system_calls(struct str filter, const struct sandbox_spec *spec,
                                     bool starts_programs, int *calls, struct error *err);
/* The same in two halves, for the filter SYSCALLS_OF_INIT: before the job comes, and before it
 * runs. */
MUST_CHECK bool confine_load_seccomp(struct str filter, int *calls, struct error *err);
MUST_CHECK bool confine_narrow_seccomp(const struct sandbox_spec *spec, bool starts_programs,
                                       struct error *err);
