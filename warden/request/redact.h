/* redact - mask a stored request for those who are not asked to approve it.
 *
 * Memory:  the row is changed in memory, and must never be saved afterwards.
 */
#pragma once
#include "warden/request/approval.h"

/* For `account`; NULL is anybody. *concealed: the row had something that it may not see.
 * `request` is the row's parsed body, whose claims are masked too, or NULL. */
MUST_CHECK bool redact_row(struct txn *txn, struct request_row *row, struct request *request,
                           const struct account *account, bool *concealed, struct error *err);
/* Whether the account could have approved it, whatever has become of it since. */
MUST_CHECK bool redact_could_approve(struct txn *txn, const struct request_row *row,
                                     const struct account *account, bool *out, struct error *err);
