/* form_replies - the replies that forms got, so that a repeat can get the same one. */
#pragma once
#include "warden/store/store.h"

/* Of the callers with one name, only one gets *is_ours until `life_ms` has passed. */
MUST_CHECK bool form_replies_claim(struct txn *txn, struct str name, int64_t life_ms, bool *is_ours,
                                   struct error *err);
/* The zeroed str if there is none, and empty text if it is only claimed. */
MUST_CHECK bool form_replies_get(struct txn *txn, struct str name, struct str *sealed,
                                 struct error *err);
/* Ends a claim. With a life of 0 the name is free again. */
MUST_CHECK bool form_replies_put(struct txn *txn, struct str name, struct str sealed,
                                 int64_t life_ms, struct error *err);
MUST_CHECK bool form_replies_drop_ended(struct txn *txn, struct error *err);
