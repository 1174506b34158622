/* workspaces - in which executors' folder each session's workspace is. */
#pragma once
#include "warden/store/store.h"

/* Notes that it is in the folder with this id until at least `until`, unless it is in another one
 * that still has it: then *here is false. */
MUST_CHECK bool workspaces_place(struct txn *txn, struct str agent, struct str session,
                                 struct str folder, int64_t until, bool *here, struct error *err);
MUST_CHECK bool workspaces_drop_expired(struct txn *txn, struct error *err);
