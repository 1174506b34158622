/* placement - keep a session with the folder that holds its workspace, so that an executor with
 * another folder never hands it an empty one. */
#pragma once
#include "common/job.h"
#include "warden/dispatch/claimant.h"

/* For a queued job that this claim is about to win. If the claimant's folder is the wrong one, it
 * gives the row its final result instead, and saves it. */
MUST_CHECK bool placement_check(struct txn *txn, const struct claimant *claimant,
                                const struct job_claim *claim, struct request_row *row,
                                struct error *err);
