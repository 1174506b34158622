/* recheck - run an approved job only if its preview still holds.
 *
 * The dry run is made once more, and the job follows at once if the findings are those that people
 * saw. Meanwhile no other such job runs that has the same tool, or could change the same files.
 *
 * Threads: any that may call runner_run().
 */
#pragma once
#include "executor/runner.h"

/* As runner_run(). `preview` is a job's (common/job.h). False, with a report that says so, if the
 * findings are others or could not be had: nothing of the job has run then. */
MUST_CHECK bool recheck_run(struct runner *runner, const struct runner_task *task,
                            const struct json *preview, struct buf *report);
