/* workspace_affinity - keep a session with the folder that holds its workspace, so that an executor
 * with another folder never hands it an empty one. */
#pragma once
#include "common/job.h"
#include "warden/dispatch/executor_auth.h"

/* For a queued job that this claim is about to win. If the claiming executor's folder is the wrong
 * one, it gives the row its final result instead, and saves it. */
MUST_CHECK bool workspace_affinity_check(struct txn *txn, const struct executor_auth *auth,
                                         const struct job_claim *claim, struct request_row *row,
                                         struct error *err);
