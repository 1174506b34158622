/* accounts - the people who sign in. One is disabled, never deleted: the trail names it. */
#pragma once
#include "warden/store/store.h"

enum role { ROLE_AUDITOR, ROLE_APPROVER, ROLE_ADMIN };

const char *role_name(enum role role);
MUST_CHECK bool role_from_name(struct str name, enum role *out);

struct account {
    struct str name; /* 1-128 of A-Za-z0-9_.@+- */
    enum role role;
    struct str_list groups;   /* "*" is every group */
    struct str password_hash; /* empty if it cannot sign in by password */
    struct str slack;         /* "TEAM:USER", or empty */
    bool disabled;
    /* Who it is at the OpenID provider, or empty. Its role and groups are then the provider's word,
     * which stands until `confirmed_until`. That is 0 while the provider gives it no role. */
    struct str issuer, subject;
    int64_t confirmed_until;
};

bool accounts_has_role(const struct account *account);
const char *accounts_role_name(const struct account *account); /* or "none" */
/* Whether somebody may come in as it now, by whatever way. NULL may not. */
bool accounts_may_enter(const struct account *account, int64_t now);

/* Whether it may do more than read: decide, revoke a grant, see a preview. NULL may not. */
bool accounts_may_act(const struct account *account);
/* Whether it may freeze an agent of that team, which is empty for none, or undo its changes. */
bool accounts_may_manage(const struct account *account, struct str team);
bool accounts_is_member(const struct account *account, struct str group);

static inline bool accounts_is_name(struct str name)
{
    return str_is_name(name, "_.@+-", 128);
}

bool accounts_is_slack_id(struct str id);

/* *out is NULL if there is none. `name` may be hostile. */
MUST_CHECK bool accounts_get(struct txn *txn, struct str name, struct account **out,
                             struct error *err);
/* The same, and nobody else can change it until this transaction ends. */
MUST_CHECK bool accounts_lock(struct txn *txn, struct str name, struct account **out,
                              struct error *err);
MUST_CHECK bool accounts_lock_by_subject(struct txn *txn, struct str issuer, struct str subject,
                                         struct account **out, struct error *err);
/* The one with that Slack id, which may be hostile. */
MUST_CHECK bool accounts_get_by_slack(struct txn *txn, struct str id, struct account **out,
                                      struct error *err);
/* In the order of their names. */
MUST_CHECK bool accounts_list(struct txn *txn, struct account **out, size_t *count,
                              struct error *err);

/* ERR_INVALID if the name is taken, in whatever case. */
MUST_CHECK bool accounts_insert(struct txn *txn, const struct account *account, struct error *err);
/* Saves a locked account, and has its approvals of waiting requests counted again. */
MUST_CHECK bool accounts_update(struct txn *txn, const struct account *account, struct error *err);
/* Adds an event of that kind, which holds the account as it now is. */
MUST_CHECK bool accounts_audit(struct txn *txn, const char *kind, const struct account *account,
                               struct str actor, struct error *err);
