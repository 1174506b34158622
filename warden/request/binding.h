/* binding - a verdict and its approvals hold only while the request's trials find the same.
 *
 * A side job's *findings* are a digest of what it found: a dry run's raw output, or the staged
 * changes. The executor compares them just before the job. If they differ the job is *stale*, and
 * the request goes back to its trials. preview_binding.h has what is special to previews.
 *
 * Trust:   the findings would let approvers test guesses at what was masked, so they see only
 *          salted digests.
 */
#pragma once
#include "warden/store/requests.h"

#define JOB_HEAD_BYTES KIB /* more than a job has beside its action, preview and omitted files */

/* The side job with this id, which a row names as one that binds it. NULL if `id` is empty. */
MUST_CHECK bool binding_job(struct txn *txn, struct str id, struct request_row **out,
                            struct error *err);
/* Of the row's preview and its change set together; empty if neither binds it. */
MUST_CHECK bool binding_findings(struct txn *txn, const struct request_row *row, struct str *out,
                                 struct error *err);
/* Whether both have found the same staged changes, or have listed none. */
MUST_CHECK bool binding_same_changes(struct txn *txn, const struct request_row *a,
                                     const struct request_row *b, bool *same, struct error *err);
/* The member `changes` of the row's job (common/job.h); empty if it has no change set. */
MUST_CHECK bool binding_changes_for_job(struct txn *txn, const struct request_row *row,
                                        struct str *out, struct error *err);
/* With them go the files that they left out. Each approver has to look again. */
MUST_CHECK bool binding_void_approvals(struct txn *txn, struct request_row *row, struct error *err);
