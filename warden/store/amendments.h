/* amendments - which request took the place of one whose parameters a person changed. */
#pragma once
#include "warden/store/store.h"

struct amendment {
    struct str original, amended; /* ids */
    struct str account;
};

MUST_CHECK bool amendments_add(struct txn *txn, const struct amendment *amendment,
                               struct error *err);
/* The one that made this request, and the one that ended it. Each is zeroed if there is none. */
MUST_CHECK bool amendments_of(struct txn *txn, struct str id, struct amendment *made,
                              struct amendment *ended, struct error *err);
