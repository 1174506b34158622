/* preview - the trial that shows approvers what a request would do.
 *
 * A row's `preview` is empty until one has been tried. Then it is the id of the side job, or else
 * says why there is none. All rows here are stored and locked.
 */
#pragma once
#include "warden/request/trial.h"

extern const struct trial_kind trial_preview;

/* For an `ask` verdict. *waits: a side job has started, and nobody is to be asked yet. */
MUST_CHECK bool preview_begin(const struct service *service, struct txn *txn,
                              struct request_row *row, const struct decision *decision, bool *waits,
                              struct error *err);

enum preview_check {
    PREVIEW_RELEASE,   /* nothing is bound, or the executor will check it */
    PREVIEW_WAIT,      /* a side job has started */
    PREVIEW_ASK_AGAIN, /* the rules no longer make that dry run, so the approvals are void */
};
/* For a row that has just got its last approval. */
MUST_CHECK bool preview_check(const struct service *service, struct txn *txn,
                              struct request_row *row, const struct decision *decision,
                              enum preview_check *next, struct error *err);
