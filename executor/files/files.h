/* files - what goes into a job's /work and what comes out of it: an action's `sandbox.inputs`,
 * `outputs` and `workspace` (docs/sandbox.md), and the layers of its staged mounts.
 *
 *     files_prepare, run the job with its `archive`, files_collect, files_release
 *
 * Trust:   the action's form is checked in full.
 * Memory:  CLEANUP(files_release) struct files files = FILES_NONE. It points into the action.
 */
#pragma once
#include "executor/host/host_paths.h"
#include "executor/report/report.h"
#include "executor/staging/session.h"

/* An executor's settings. */
struct files_context {
    struct workspace_store *store;
    const struct host_paths *paths;
    /* Called as soon as the session is taken, to finish an apply that was interrupted. */
    bool (*recover)(const struct config *config, struct session *session,
                    const struct sandbox_spec *spec, int stop_fd, struct error *err);
};

struct files {
    struct session *session; /* or NULL */
    int inputs;              /* an archive, or -1 */
    const struct json *outputs;
    struct buf collected;
    struct arena arena; /* of what the spec's mounts hide */
};
#define FILES_NONE ((struct files){.inputs = -1})

/* Packs the inputs for `job`, and takes the session as session_take() does. `spec` is the job's. */
MUST_CHECK bool files_prepare(const struct files_context *context, const struct json *action,
                              int stop_fd, struct sandbox_spec *spec, struct files *files,
                              struct sandbox_job *job, struct error *err);
/* Once nothing of the job is alive: gives the report its outputs, which last as long as `files`,
 * and keeps the job's changes in the session or has the report say that it did not. */
void files_collect(struct files *files, const struct sandbox *sandbox, struct report *report);
void files_release(struct files *files);
