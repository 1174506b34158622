/* preview_binding - an approval holds only while the preview's dry run finds the same.
 *
 * The dry run is made once more to compare its findings (binding.h): by the executor just before
 * the job, or else as another trial just before the release. Approvers see only `preview_digest`.
 */
#pragma once
#include "warden/request/binding.h"

/* *out is NULL if the row's preview binds nothing. */
MUST_CHECK bool preview_binding_job(struct txn *txn, const struct request_row *row,
                                    struct request_row **out, struct error *err);

/* For the row's side job, which has ended or is late. Approvals stay only if it found the same. */
MUST_CHECK bool preview_take(struct txn *txn, struct request_row *row,
                             const struct request_row *side, struct error *err);
/* For a row that takes over the older one's prompt. It keeps the better of the two previews. */
MUST_CHECK bool preview_take_over(struct txn *txn, struct request_row *row,
                                  const struct request_row *older, struct error *err);

/* The member `preview` of a job (common/job.h). It is empty if `side` is NULL, if the pool cannot
 * make the dry run, or if a message cannot hold that and the action. */
MUST_CHECK bool preview_write_check(struct txn *txn, struct str pool, struct str action,
                                    const struct request_row *side, struct str *out,
                                    struct error *err);
/* The same for the row's own job. */
MUST_CHECK bool preview_for_job(struct txn *txn, const struct request_row *row, struct str *out,
                                struct error *err);
