/* approvals - who has said yes to a prompt. A no ends it, and needs no row. */
#pragma once
#include "warden/store/store.h"

struct approvals {
    struct approval {
        struct str account;
        bool on_web;
    } * items;
    size_t count;
};

/* Approving again can only turn on_web on. */
MUST_CHECK bool approvals_add(struct txn *txn, struct str prompt, const struct approval *approval,
                              struct error *err);
/* Those given so far no longer count. */
MUST_CHECK bool approvals_void(struct txn *txn, struct str prompt, struct error *err);
MUST_CHECK bool approvals_of(struct txn *txn, struct str prompt, struct approvals *out,
                             struct error *err);

/* How many accounts could approve for this group (empty: any), leaving out the barred. */
MUST_CHECK bool approvals_possible(struct txn *txn, struct str group, struct str_list barred,
                                   int64_t *count, struct error *err);
