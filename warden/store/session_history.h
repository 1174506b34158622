/* session_history - a session's earlier requests, as warden/policy/sources/history.h wants them.
 *
 * They are read from `requests` and the trail, so nothing is stored for it, and what was erased or
 * pruned is gone from here too. Requests with no session have no history that vouches.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/store/requests.h"

/* It has no untrusted results unless they are asked for. *out lasts until the transaction's next
 * call for another owner. Calls for the same one share a reading. */
MUST_CHECK bool session_history_get(struct txn *txn, const struct rules *rules,
                                    const struct state_owner *owner, bool with_untrusted,
                                    struct history *out, struct error *err);

/* The `output` of the row's result, or of its caller's report. *out is left alone without one. */
MUST_CHECK bool session_history_output(struct txn *txn, const struct request_row *row,
                                       struct str *out, struct error *err);
