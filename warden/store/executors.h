/* executors - the keys that may claim jobs, and for which pools. */
#pragma once
#include "warden/store/store.h"

struct executor {
    struct str public_key, name;
    struct str_list pools;
    struct str_list levels; /* of isolation; empty until it has said */
    bool revoked;
};

struct executor_list {
    struct executor *items;
    size_t count;
};

/* *out is NULL if it was never enrolled. `public_key` may be hostile. */
MUST_CHECK bool executors_get(struct txn *txn, struct str public_key, struct executor **out,
                              struct error *err);
/* By name, and then oldest first. Revoked keys too. */
MUST_CHECK bool executors_list(struct txn *txn, struct executor_list *out, struct error *err);
/* Adds the key, or sets its pools. ERR_INVALID if it was revoked or has another name. */
MUST_CHECK bool executors_enrol(struct txn *txn, const struct executor *executor, bool *changed,
                                struct error *err);
/* Unless it has said something later. */
MUST_CHECK bool executors_set_levels(struct txn *txn, struct str public_key, struct str_list levels,
                                     int64_t said_at, struct error *err);
MUST_CHECK bool executors_revoke(struct txn *txn, struct str public_key, bool *changed,
                                 struct error *err);
