/* trial_sweep - go on with the requests whose trial has ended, is late or no longer holds. */
#pragma once
#include "warden/request/sweep.h"

/* Starts out zeroed. */
struct trial_state {
    bool any_waits; /* for a trial, as of the last sweep */
    /* The lock of an agent's memory comes before those of rows, but only the row tells the agent.
     * So it is merely tried. If it is taken, the next transaction waits for this agent's. */
    char awaited_agent[65];
};

struct sweep trial_sweep(const struct service *service, struct trial_state *state);

/* For a locked row whose executor found its job stale: voids the approvals, and starts its trials
 * again. */
MUST_CHECK bool trial_renew(const struct service *service, struct txn *txn, struct request_row *row,
                            struct error *err);
