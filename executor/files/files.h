/* files - what goes into a job's /work and what comes out of it: an action's `sandbox.inputs`,
 * `outputs` and `workspace` (docs/sandbox.md).
 *
 *     files_prepare, run the job with its `archives`, files_collect, files_release
 *
 * Trust:   the action's form is checked in full.
 * Memory:  CLEANUP(files_release) struct files files = FILES_NONE. It points into the action.
 */
#pragma once
#include "executor/files/workspace_store.h"
#include "executor/host/host_paths.h"
#include "executor/report/report.h"

/* An executor's settings. */
struct files_context {
    struct workspace_store *store;
    const struct host_paths *paths;
};

struct files {
    struct workspace workspace;
    int inputs; /* an archive, or -1 */
    const struct json *outputs;
    struct buf collected;
};
#define FILES_NONE ((struct files){.workspace = WORKSPACE_NONE, .inputs = -1})

/* Packs the inputs, takes the workspace, and gives both to `job`. Waits for a workspace that is in
 * use, but no longer than the job's own time, or until stop_fd is readable. */
MUST_CHECK bool files_prepare(const struct files_context *context, const struct json *action,
                              int stop_fd, struct files *files, struct sandbox_job *job,
                              struct error *err);
/* Once nothing of the job is alive: gives the report its outputs, which last as long as `files`,
 * and saves the workspace or has the report say that it did not. */
void files_collect(struct files *files, int work, struct report *report);
void files_release(struct files *files);
