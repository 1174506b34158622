/* job_start - a job in a sandbox, for those who ask the runner to start one and then attend it. */
#pragma once
#include "executor/egress/proxy.h"
#include "executor/files/files.h"

struct runner;

/* What it points to has to outlast the job. */
struct start_order {
    const struct json *action;
    const struct json *run; /* the action's own, or what stands in for it */
    const struct secrets *secrets;
    const int *input; /* as in struct sandbox_job */
    int stop_fd;
};

/* It ends with: finish(), proxy_stop(), destroy(), files_release(), and then its arena. */
struct started {
    struct sandbox_spec spec; /* parsed by the caller */
    struct files files;       /* FILES_NONE at first; to be released after a failure too */
    struct proxy *proxy;
    struct sandbox *sandbox;
};

/* Holds the grant against the executor's settings. After a failure nothing of the job has run. */
typedef bool start_fn(const struct runner *runner, const struct start_order *order,
                      struct arena *arena, struct started *job, struct error *err);
