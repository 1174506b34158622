/* side_job - a job that runs for a request before it is decided or shown: a check of its code, or a
 * preview.
 *
 * It is a row of its own, with a `parent`, and goes through the queue like any other. Its id is
 * random, where an agent's ids all follow from the agent's name, and its result is sent to nobody.
 * The parent waits as STATUS_CHECKING until trial_sweep() finds that the job has ended.
 *
 * Locks:   the parent's, then the side job's. Whoever ends a side job leaves its parent alone.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/requests.h"

struct side_job {
    const char *purpose; /* for the audit trail */
    const struct action *action;
    struct str tool_name;
    struct str rule;                     /* that allows it, if it needs one */
    const struct state_effects *effects; /* of that rule's decision; may be NULL */
    bool binds;                          /* it is a preview whose findings approvals will name */
    int64_t wait_ms;                     /* how long the parent waits */
};

/* The parent is stored and locked, and the caller saves it. */
MUST_CHECK bool side_job_start(const struct service *service, struct txn *txn,
                               struct request_row *parent, const struct side_job *job,
                               struct error *err);
/* Ends the parent's side job, unless it has ended. A running one is ordered to stop. */
MUST_CHECK bool side_job_stop(struct txn *txn, const struct request_row *parent, struct str reason,
                              struct str actor, struct error *err);
