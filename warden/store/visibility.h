/* visibility - which requests an account may see. Every query made for an account goes by this.
 *
 * Auditors and admins see all. An approver sees a request that people were asked about, if it is in
 * a group that one of the asking rules names, or if none of them names any. Postgres keeps those
 * groups in the column `audience`, which it derives from `needs`.
 *
 * A `viewer` is an account, or NULL for a command that works on the database and sees all.
 */
#pragma once
#include "warden/store/accounts.h"

bool visibility_is_total(const struct account *viewer);
/* *sees is false too if there is no such request. `id` may be hostile. */
MUST_CHECK bool visibility_check(struct txn *txn, const struct account *viewer, struct str id,
                                 bool *sees, struct error *err);

/* For warden/store/: a condition on a row of `requests`, and the value for its parameter. */
#define SQL_IS_VISIBLE(parameter) \
    "(" parameter " = '' OR audience <> '{}' AND audience && string_to_array(" parameter ", ','))"
MUST_CHECK bool visibility_parameter(struct txn *txn, const struct account *viewer, struct str *out,
                                     struct error *err);
