/* signins - count the attempts to sign in under a name, which may be hostile, or an address.
 * The table is `signin_attempts`. */
#pragma once
#include "warden/store/store.h"

struct signin_window {
    int64_t attempts; /* this one included */
    int64_t ends_at;
};

/* Counts one more. A window opens with its first attempt, and further ones do not prolong it. */
MUST_CHECK bool signins_count(struct txn *txn, struct str name, int64_t window_ms,
                              struct signin_window *out, struct error *err);
/* Whether it has a window open. */
MUST_CHECK bool signins_has(struct txn *txn, struct str name, bool *out, struct error *err);
/* Counts one less. */
MUST_CHECK bool signins_take_back(struct txn *txn, struct str name, struct error *err);
MUST_CHECK bool signins_forget(struct txn *txn, struct str name, struct error *err);
MUST_CHECK bool signins_drop_ended(struct txn *txn, struct error *err);
