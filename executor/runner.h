/* runner - carry out one action in a sandbox, and say how it went.
 *
 * Trust:   the caller has checked who sent the action. The runner checks its form again, and holds
 *          its permissions against this executor's own settings.
 * Threads: up to `slots` threads may call runner_run() at once.
 */
#pragma once
#include "common/config.h"
#include "common/digest.h"
#include "common/json.h"
#include "executor/job_start.h"

struct levels;
struct runner;
struct sandbox_findings;

/* Starts building sandboxes ahead. Fails, naming the fix, if no job could run on this system.
 * Call it before any other thread exists. The config must outlive the runner. */
MUST_CHECK bool runner_new(const struct config *config, size_t slots, struct runner **out,
                           struct error *err);
/* Notes each missing layer and goes on without it, accepted or not: run no agent's job with it. */
MUST_CHECK bool runner_new_for_doctor(const struct config *config,
                                      struct sandbox_findings *findings, struct runner **out,
                                      struct error *err);
void runner_free(struct runner *runner);
DEFINE_CLEANUP(struct runner *, runner_free)

struct levels *runner_levels(const struct runner *runner);

/* The id of the folder in which this action's layers would be; empty if it needs none. */
MUST_CHECK bool runner_workspaces(const struct runner *runner, const struct json *action,
                                  struct digest *id, struct error *err);

/* Writes a report (docs/messages.md) to a buffer of REPORT_BYTES. A job that could not be
 * started is a report too: "failed", with the cause. Nothing of the job is alive on return,
 * but for an MCP server, which is kept for the next call. */
void runner_run(struct runner *runner, const struct runner_task *task, struct buf *report);
