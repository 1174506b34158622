/* sql_job - the kind of `run` that sends one statement to PostgreSQL. docs/sql.md describes it.
 *
 * Trust:   the statement is hostile, and is parsed again here. What the server says leaves only
 *          through the filter.
 * Threads: any.
 */
#pragma once
#include "executor/filter/filter.h"
#include "executor/host/secrets.h"
#include "executor/job_start.h"

bool sql_job_takes(const struct json *run);
/* Writes a report. False, with none, if the action is malformed or not for this executor. */
MUST_CHECK bool sql_job_run(const struct runner_task *task, const struct secrets *secrets,
                            struct filter *filter, struct buf *out, struct error *err);
