/* grants - standing approvals. A row goes when it is revoked, used up or out of date. */
#pragma once
#include "warden/store/visibility.h"

struct grant {
    struct str id;
    struct str request; /* the row that it was given on, which has the action */
    struct str digest, agent, account;
    int64_t uses, used; /* uses is 0 for any number */
    int64_t created_at, expires_at;
    struct str findings;                      /* of the preview that its giver saw; never shown */
    struct str tool_name, session_id, action; /* from grants_list() alone */
};

struct grants {
    struct grant *items;
    size_t count;
};

MUST_CHECK bool grants_add(struct txn *txn, const struct grant *grant, struct error *err);
/* Those that are in force, the first to end first, with sensitive values masked. */
MUST_CHECK bool grants_list(struct txn *txn, const struct account *viewer, int64_t offset,
                            int64_t limit, struct grants *out, struct error *err);
MUST_CHECK bool grants_lock_for(struct txn *txn, struct str digest, struct grants *out,
                                struct error *err);
MUST_CHECK bool grants_count_use(struct txn *txn, const struct grant *grant, struct error *err);

/* An empty member matches all; at least one is set. They may be hostile. */
struct grant_choice {
    struct str id, digest, agent, account;
    const struct account *viewer; /* of the request that it was given on */
};
/* Gives those that were in force. */
MUST_CHECK bool grants_remove(struct txn *txn, struct grant_choice choice, struct grants *out,
                              struct error *err);
MUST_CHECK bool grants_drop_expired(struct txn *txn, struct error *err);
