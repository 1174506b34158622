/* job_output - the last lines that each running job has printed, as its heartbeat brought them.
 *
 * A job that ends before its first heartbeat gets no row. The audit trail has the job's result, and
 * none of this.
 */
#pragma once
#include "common/json.h"
#include "warden/store/store.h"

/* `id` is the request's row. */
MUST_CHECK bool job_output_set(struct txn *txn, struct str id, int64_t attempt,
                               const struct json *printed, struct error *err);
/* NULL unless the request's present attempt is running, and has printed. */
MUST_CHECK bool job_output_get(struct txn *txn, struct str id, const struct json **printed,
                               struct error *err);
MUST_CHECK bool job_output_drop_ended(struct txn *txn, struct error *err);
