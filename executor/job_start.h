/* job_start - what the runner shares with each kind of tool: the task, and how to start a job. */
#pragma once
#include "executor/egress/proxy.h"
#include "executor/files/files.h"

struct keeper;
struct runner;
struct tail;

struct runner_task {
    const struct json *action; /* docs/messages.md */
    struct str id;             /* the job's own, by which an apply is undone; may be empty */
    struct str request_id;
    struct str traceparent;     /* valid, or empty */
    const struct json *changes; /* or NULL: the change set that it is bound to (common/job.h) */
    int stop_fd;                /* the job is killed when this becomes readable; -1 for never */
    const int *input;           /* as in struct sandbox_job */
    bool live;         /* its output also goes to ours as it comes; it is killed if that fails */
    struct tail *tail; /* or NULL: gets the last lines of its output while it runs */
    const struct keeper *keeper; /* or NULL: takes the output that its report has no room for */
    bool wants_findings; /* it is a dry run, whose report is to have the digest of its output */
};

/* What it points to has to outlast the job. */
struct start_args {
    const struct json *action;
    const struct json *run; /* the action's own, or what stands in for it */
    const struct secrets *secrets;
    const int *input; /* as in struct sandbox_job */
    int stop_fd;
    const struct json *changes; /* as in struct runner_task */
};

/* It ends with: finish(), proxy_stop(), destroy(), files_release(), and then its arena. */
struct running_job {
    struct sandbox_spec spec; /* parsed by the caller */
    struct files files;       /* FILES_NONE at first; to be released after a failure too */
    struct proxy *proxy;
    struct sandbox *sandbox;
    bool is_stale; /* it was not started, since its layers do not hold its `changes` */
};

/* Holds the spec against the executor's settings. After a failure nothing of the job has run. */
typedef bool start_fn(const struct runner *runner, const struct start_args *args,
                      struct arena *arena, struct running_job *job, struct error *err);
