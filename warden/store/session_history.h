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

/* The `output` of each row's result or, for a row that is `allowed`, of its caller's report; or
 * empty. The rows have their id, status and result. *out is in the transaction's arena. */
MUST_CHECK bool session_history_outputs(struct txn *txn, struct request_rows rows, struct str **out,
                                        struct error *err);
MUST_CHECK bool session_history_is_reported(struct txn *txn, struct str id, bool *out,
                                            struct error *err);
