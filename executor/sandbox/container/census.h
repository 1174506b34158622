/* census - what a job's processes use, added up through its /proc, where no cgroup counts it. */
#pragma once
#include "common/base.h"

struct census {
    int64_t threads, memory;
    int64_t shared; /* of that memory */
    int64_t cpu_ms; /* with that of the children that they have waited for */
};

/* All zero if `proc` cannot be read. */
struct census census_take(int proc);
/* The file in which gVisor keeps all of its job's memory, mapped or not; -1 if there is none. */
int census_open_gvisor_memory(int proc);
