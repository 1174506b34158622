/* trial - start the check of a request's code, and go on after any side job (side_job.h). */
#pragma once
#include "warden/request/sweep.h"

/* For a decision that has an `inspection`, and a row that is stored and locked. The caller saves
 * the row. */
MUST_CHECK bool trial_inspect(const struct service *service, struct txn *txn,
                              struct request_row *row, const struct decision *decision,
                              struct error *err);

/* Starts out zeroed. */
struct trial_state {
    bool any_waits; /* for a side job, as of the last sweep */
    /* The lock of an agent's memory comes before those of rows, but only the row tells the agent.
     * So it is merely tried. If it is taken, the next transaction waits for this agent's. */
    char awaited_agent[65];
};

/* Goes on with the requests whose side job has ended or is late. */
struct sweep trial_sweep(const struct service *service, struct trial_state *state);
