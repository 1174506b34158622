/* changes - the kind of `run` that lists, applies, discards and undoes staged changes.
 *
 * It starts no program of the job's, so it has no sandbox. docs/messages.md has the formats.
 *
 * Threads: any.
 */
#pragma once
#include "executor/host/host_paths.h"
#include "executor/job_start.h"
#include "executor/report/report.h"
#include "executor/staging/session.h"

struct changes_context {
    struct workspace_store *store;
    const struct host_paths *paths;
    struct filter *filter;
};

bool changes_takes(const struct json *run);
/* Writes a report. False, with none, if the action is malformed or its session cannot be had. */
MUST_CHECK bool changes_run(const struct changes_context *context, const struct runner_task *task,
                            struct buf *out, struct error *err);

/* These two are for any other job, as soon as it has its session, which may be NULL. */

/* Finishes or rolls back an apply that a crash has interrupted, and takes in what a durable job
 * has left. */
MUST_CHECK bool changes_recover(const struct config *config, struct session *session,
                                const struct sandbox_spec *spec, int stop_fd, struct error *err);
/* Fails, and sets *is_stale, unless the layers hold what `bound` says: a task's `changes`. */
MUST_CHECK bool changes_check_bound(struct session *session, const struct json *run,
                                    const struct json *bound, bool *is_stale, struct error *err);
