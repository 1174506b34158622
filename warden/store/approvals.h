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
