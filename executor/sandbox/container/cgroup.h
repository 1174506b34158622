/* cgroup - memory and process limits, a fair share of CPU and its count, under cgroup v2 or v1.
 *
 *     OWN/warden-PID-RANDOM/N     one for each sandbox, in a home that is locked while we live
 *
 * OWN is the cgroup that the executor was started in, so that its limits bind all jobs together.
 *
 * Threads: any may make a cgroup in a home.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

enum cgroup_controller {
    CGROUP_MEMORY,
    CGROUP_PIDS,
    CGROUP_CPU, /* jobs can do without this one and the next */
    CGROUP_CPUACCT,
    CGROUP_CONTROLLERS
};

/* The files that every job sets or reads. Opening one takes longer than using it. */
enum cgroup_file {
    CGROUP_MEMORY_LIMIT,
    CGROUP_SWAP_LIMIT,
    CGROUP_PIDS_LIMIT,
    CGROUP_MEMORY_EVENTS,
    CGROUP_PIDS_EVENTS,
    CGROUP_FILES
};

/* A folder of this name under each controller. With v2 they are all the same folder. */
struct cgroup {
    bool v2;
    char name[48];
    int parents[CGROUP_CONTROLLERS], folders[CGROUP_CONTROLLERS]; /* -1 where there is none */
    int files[CGROUP_FILES];                                      /* -1 in a home */
};

#define CGROUP_NONE   \
    ((struct cgroup){ \
        .parents = {-1, -1, -1, -1}, .folders = {-1, -1, -1, -1}, .files = {-1, -1, -1, -1, -1}})

/* Also removes the homes of executors that were killed. The error names the fix. */
MUST_CHECK bool cgroup_make_home(struct cgroup *home, struct error *err);
MUST_CHECK bool cgroup_make(const struct cgroup *home, uint64_t number, struct cgroup *out,
                            struct error *err);
void cgroup_remove(struct cgroup *cgroup); /* once empty; CGROUP_NONE is fine */

/* Appends up to CGROUP_CONTROLLERS files. A process joins by writing "0" to each. */
MUST_CHECK bool cgroup_open_procs(const struct cgroup *cgroup, int *fds, size_t *count,
                                  struct error *err);
MUST_CHECK bool cgroup_limit(const struct cgroup *cgroup, int64_t memory, int64_t processes,
                             struct error *err);
/* The processor time that its processes have used, living or not; -1 if it is not counted. */
int64_t cgroup_cpu_ms(const struct cgroup *cgroup);
/* The limit that has killed a process or refused one, if any. */
enum sandbox_limit cgroup_reached(const struct cgroup *cgroup);
