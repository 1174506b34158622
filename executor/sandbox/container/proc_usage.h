/* proc_usage - what a job's processes use, added up through its /proc, where no cgroup counts it.
 */
#pragma once
#include "common/base.h"

struct proc_usage {
    int64_t threads, memory;
    int64_t shared; /* of that memory */
    int64_t cpu_ms; /* with that of the children that they have waited for */
};

/* All zero if `proc` cannot be read. */
struct proc_usage proc_usage_take(int proc);
/* How much they have written, with the children that they have waited for. INT64_MAX if the kernel
 * tells that of none. */
int64_t proc_usage_written(int proc);
/* The file in which gVisor keeps all of its job's memory, mapped or not; -1 if there is none. */
int proc_usage_open_gvisor_memory(int proc);
