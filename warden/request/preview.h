/* preview - a request's dry run: its start, what it binds, and the form in which approvers read it.
 *
 * A row's `preview` is empty until one has been tried. Then it is the id of the side job, or else
 * says why there is none.
 *
 * The side job's *findings* are a digest of its raw output. An approval holds only while the dry
 * run finds the same, so that is made once more: by the executor just before the job, or else by
 * another side job just before the release.
 *
 * Trust:   the output is hostile, and is for approvers alone. The findings would let them test
 *          guesses at what was masked, so they see only `preview_digest`, which is salted.
 * Locks:   a row that is changed is stored and locked, and the caller saves it.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/requests.h"

#define PREVIEW_LATE "the dry run did not finish in time"

/* For an `ask` verdict. *waits: a side job has started, and nobody is to be asked yet. */
MUST_CHECK bool preview_begin(const struct service *service, struct txn *txn,
                              struct request_row *row, const struct decision *decision, bool *waits,
                              struct error *err);
/* For the row's side job, which has ended or is late. Approvals stay only if it found the same. */
MUST_CHECK bool preview_take(struct txn *txn, struct request_row *row,
                             const struct request_row *side, struct error *err);
/* For a row that takes over the older one's prompt. It keeps the better of the two previews. */
MUST_CHECK bool preview_take_over(struct txn *txn, struct request_row *row,
                                  const struct request_row *older, struct error *err);
/* Empty if the row's preview binds nothing. */
MUST_CHECK bool preview_findings(struct txn *txn, const struct request_row *row, struct str *out,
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
/* The member `preview` of the job (common/job.h). Empty if its executor has nothing to check. */
MUST_CHECK bool preview_for_job(struct txn *txn, const struct request_row *row, struct str *out,
                                struct error *err);
/* For a job whose executor found it stale: voids the approvals, and makes the dry run again. */
MUST_CHECK bool preview_renew(const struct service *service, struct txn *txn,
                              struct request_row *row, struct error *err);

/* These give the member `preview` of docs/api.md. `digest` is empty if it binds nothing. */
MUST_CHECK bool preview_describe(struct arena *arena, struct str action, const struct json *report,
                                 struct str digest, bool changed, const struct json **out,
                                 struct error *err);
MUST_CHECK bool preview_describe_missing(struct arena *arena, struct str why, bool changed,
                                         const struct json **out, struct error *err);
/* *out is NULL if none was tried, or it is still under way. */
MUST_CHECK bool preview_load(struct txn *txn, const struct request_row *row,
                             const struct json **out, struct error *err);
