/* supervise - watch a running job: collect its output, and end it at a limit or an order.
 *
 * Trust:   the output is hostile, and goes nowhere but through the report's filter.
 * Errors:  none. A job that cannot be watched is stopped.
 */
#pragma once
#include "executor/report/report.h"

/* Returns when nothing of the job is alive. `report` comes with its spec and empty streams, and
 * gets the rest. The job is killed when stop_fd, unless it is -1, becomes readable. */
void supervise_job(struct sandbox *sandbox, int stop_fd, struct report *report);
/* The same, and its output goes to ours as it comes. */
void supervise_job_live(struct sandbox *sandbox, int stop_fd, bool is_terminal,
                        struct report *report);
/* Whether a stream has run so far beyond the output limit that the job has to end. */
bool supervise_is_endless(const struct report *report);
