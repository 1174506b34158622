/* approvals - who has said yes to a prompt. A no ends it, and needs no row. */
#pragma once
#include "warden/store/store.h"

struct approvals {
    struct approval {
        struct str account;
        bool on_web;
        int64_t signin_age_ms;  /* when it was given; 0 if that is not known */
        struct str counted_for; /* rules, with commas between; zeroed if that is not known */
    } * items;
    size_t count;
};

/* Approving again can only turn on_web on, and make the sign-in younger. */
MUST_CHECK bool approvals_add(struct txn *txn, struct str prompt, const struct approval *approval,
                              struct error *err);
/* Those given so far no longer count. */
MUST_CHECK bool approvals_void(struct txn *txn, struct str prompt, struct error *err);
MUST_CHECK bool approvals_of(struct txn *txn, struct str prompt, struct approvals *out,
                             struct error *err);
/* Notes the rules that it meets now, for when its request has ended. */
MUST_CHECK bool approvals_note_rules(struct txn *txn, struct str prompt, struct str account,
                                     struct str_list rules, struct error *err);

/* For an account that has changed: what waits with its approval is to be counted again. */
MUST_CHECK bool approvals_ask_recount(struct txn *txn, struct str account, struct error *err);
/* The id of one such request, or the zeroed str. */
MUST_CHECK bool approvals_find_recount(struct txn *txn, struct str_list except, struct str *id,
                                       struct error *err);
MUST_CHECK bool approvals_end_recount(struct txn *txn, struct str prompt, struct error *err);
