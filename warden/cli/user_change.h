/* user_change - what `warden user` does to an account. Each change adds its audit event, and the
 * caller commits.
 */
#pragma once
#include "warden/cli/database.h"
#include "warden/store/accounts.h"

/* What was typed. NULL where a flag was not. */
struct user_flags {
    struct str name, password_hash;
    const char *role, *groups, *request, *slack;
};

/* Sets the role and the groups that the flags name, in memory alone. */
MUST_CHECK bool user_change_read_rights(struct arena *arena, const struct user_flags *flags,
                                        struct account *account, struct error *err);
MUST_CHECK bool user_change_add(struct database *db, const struct account *account,
                                struct error *err);

/* For an account that is locked. *report is to be printed after the commit. */
typedef bool user_change_fn(struct database *db, const struct user_flags *flags,
                            struct account *account, struct str *report, struct error *err);
user_change_fn user_change_rights, user_change_password, user_change_disable, user_change_enable;
user_change_fn user_change_issue_token, user_change_issue_link, user_change_revoke_tokens;

/* An account as its events and `warden user list --json` have it: without the password's hash. */
void user_change_put(struct buf *out, const struct account *account);
