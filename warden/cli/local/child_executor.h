/* child_executor - a `warden-executor run` of our own, for `warden exec` and `warden check`.
 *
 * It starts with the first job, trusts the rule file's mounts and secrets, and ends when we do.
 */
#pragma once
#include "warden/policy/policy.h"

#include <stdio.h>
#include <sys/types.h>

/* A job's id is this and its request_id, so no command undoes a server's job off the trail. */
#define LOCAL_JOB_PREFIX "exec:"

/* Starts out zeroed, but for the first two. */
struct child_executor {
    const char *config_path;           /* or NULL */
    const struct secret_list *secrets; /* replace those of its settings; or NULL */
    int64_t patience_ms; /* not 0: a job that takes longer is stopped, with ERR_RETRY */
    bool wants_findings; /* jobs are dry runs, whose reports are to have their findings */
    struct str changes;  /* not empty: jobs are bound to this (common/job.h) */
    pid_t pid;
    FILE *link; /* its standard input and output */
};

/* After a failure here nothing has run. */
MUST_CHECK bool child_executor_start(struct child_executor *executor, struct arena *arena,
                                     struct error *err);
/* After a failure here the job may have run, and the executor has to be started again. */
MUST_CHECK bool child_executor_run(struct child_executor *executor, struct str request_id,
                                   struct str action, struct arena *arena,
                                   const struct json **report, struct error *err);
/* Runs a decision's `code_check`, and gives its findings. Why it failed goes to the log. */
struct str child_executor_inspect(struct child_executor *executor, const struct action *code_check,
                                  struct arena *arena);
void child_executor_stop(struct child_executor *executor);
