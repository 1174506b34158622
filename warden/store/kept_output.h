/* kept_output - the parts of a job's output that its result had no room for, a row for each piece.
 *
 * The audit trail has the result, which names them, and none of their bytes. They go when their
 * time is up, or when their request is erased.
 */
#pragma once
#include "common/job.h"
#include "warden/store/requests.h"

/* For the row's present attempt. The piece's base64 has been checked. A repeat changes nothing. */
MUST_CHECK bool kept_output_add(struct txn *txn, const struct request_row *row,
                                const struct job_piece *piece, int64_t until, struct error *err);
/* Appends what there still is of the bytes [from, to). */
MUST_CHECK bool kept_output_read(struct txn *txn, const struct request_row *row, struct str part,
                                 int64_t from, int64_t to, struct buf *out, struct error *err);
MUST_CHECK bool kept_output_drop_expired(struct txn *txn, struct error *err);
MUST_CHECK bool kept_output_drop_erased(struct txn *txn, int64_t erasure, struct error *err);
