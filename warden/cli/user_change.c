#include "warden/cli/user_change.h"
#include "warden/store/audit.h"
#include "warden/store/requests.h"
#include "warden/store/tokens.h"
#include "warden/web/signin_link.h"

void user_change_put(struct buf *out, const struct account *account)
{
    json_open(out, NULL, '{');
    json_put_string(out, "name", account->name);
    json_put_text(out, "role", role_name(account->role));
    json_put_strings(out, "groups", account->groups);
    json_put_optional(out, "slack", account->slack);
    json_put_bool(out, "has_password", account->password_hash.len > 0);
    json_put_bool(out, "disabled", account->disabled);
    json_close(out, '}');
}

static bool record(struct txn *txn, const char *kind, const struct account *account,
                   struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(MIB);
    user_change_put(&payload, account);
    return audit_add(txn, kind, (struct audit_subject){.actor = audit_shell_actor()}, &payload,
                     err);
}

static bool read_groups(struct arena *arena, struct str text, struct str_list *out,
                        struct error *err)
{
    struct str *groups = NULL;
    size_t count = 0;
    for (bool more = text.len > 0; more;) {
        struct str group = {0};
        more = str_cut(text, ',', &group, &text);
        group = str_trim(group);
        if (!str_is(group, "*") && !str_is_name(group, "_.-", 64))
            return fail(err, ERR_INVALID,
                        "\"%.*s\" is no group: use 1 to 64 of A-Z a-z 0-9 _ . - or * for all",
                        STR_ARG(group));
        if (str_list_has((struct str_list){groups, count}, group))
            continue;
        struct str *slot = ARENA_PUSH(arena, groups, count, err);
        if (!slot)
            return false;
        *slot = group;
    }
    *out = (struct str_list){groups, count};
    return true;
}

bool user_change_read_rights(struct arena *arena, const struct user_flags *flags,
                             struct account *account, struct error *err)
{
    if (flags->role && !role_from_name(str_from(flags->role), &account->role))
        return fail(err, ERR_INVALID, "unknown role \"%s\"; use approver, auditor or admin",
                    flags->role);
    return !flags->groups || read_groups(arena, str_from(flags->groups), &account->groups, err);
}

static bool take_slack_id(struct txn *txn, const char *id, struct account *account,
                          struct error *err)
{
    if (!id)
        return true;
    account->slack = str_from(id);
    if (*id && !accounts_is_slack_id(account->slack))
        return fail(err, ERR_INVALID,
                    "--slack takes the ids of the workspace and of the member, as in "
                    "T012AB3CD:U045EF6GH, and not their names");
    struct account *holder = NULL;
    return accounts_get_by_slack(txn, account->slack, &holder, err) &&
           (!holder || str_equal(holder->name, account->name) ||
            fail(err, ERR_INVALID, "%s belongs to %s; free it with `warden user set %s --slack ''`",
                 id, holder->name.ptr, holder->name.ptr));
}

static bool end_sessions(struct txn *txn, struct str name, struct error *err)
{
    size_t count = 0;
    return tokens_revoke_all(txn, TOKEN_LINK, name, &count, err) &&
           tokens_revoke_all(txn, TOKEN_BROWSER, name, &count, err);
}

static bool end_all_access(struct txn *txn, struct str name, struct error *err)
{
    size_t count = 0;
    return end_sessions(txn, name, err) && tokens_revoke_all(txn, TOKEN_API, name, &count, err);
}

static bool check_enabled(const struct account *account, struct error *err)
{
    return !account->disabled ||
           fail(err, ERR_INVALID, "%.*s is disabled; see `warden user enable`",
                STR_ARG(account->name));
}

bool user_change_add(struct database *db, const struct account *account, struct error *err)
{
    return accounts_insert(&db->txn, account, err) &&
           record(&db->txn, "account.added", account, err);
}

bool user_change_rights(struct database *db, const struct user_flags *flags,
                        struct account *account, struct str *report, struct error *err)
{
    *report = STR("changed the account");
    return user_change_read_rights(&db->txn.arena, flags, account, err) &&
           take_slack_id(&db->txn, flags->slack, account, err) &&
           accounts_update(&db->txn, account, err) &&
           record(&db->txn, "account.changed", account, err);
}

bool user_change_password(struct database *db, const struct user_flags *flags,
                          struct account *account, struct str *report, struct error *err)
{
    *report = STR("changed the password, and ended the account's sessions");
    account->password_hash = flags->password_hash;
    return accounts_update(&db->txn, account, err) && end_sessions(&db->txn, flags->name, err) &&
           record(&db->txn, "account.password_changed", account, err);
}

bool user_change_disable(struct database *db, const struct user_flags *flags,
                         struct account *account, struct str *report, struct error *err)
{
    *report = STR("disabled the account, and ended its sessions and tokens");
    account->disabled = true;
    return accounts_update(&db->txn, account, err) && end_all_access(&db->txn, flags->name, err) &&
           record(&db->txn, "account.disabled", account, err);
}

bool user_change_enable(struct database *db, const struct user_flags *flags,
                        struct account *account, struct str *report, struct error *err)
{
    (void)flags;
    *report = STR("enabled the account");
    account->disabled = false;
    return accounts_update(&db->txn, account, err) &&
           record(&db->txn, "account.enabled", account, err);
}

bool user_change_issue_token(struct database *db, const struct user_flags *flags,
                             struct account *account, struct str *report, struct error *err)
{
    return check_enabled(account, err) &&
           tokens_issue(&db->txn, TOKEN_API, flags->name, TOKEN_FOREVER, report, err) &&
           record(&db->txn, "account.token_issued", account, err);
}

bool user_change_revoke_tokens(struct database *db, const struct user_flags *flags,
                               struct account *account, struct str *report, struct error *err)
{
    *report = STR("ended the account's tokens, links and sessions");
    return end_all_access(&db->txn, flags->name, err) &&
           record(&db->txn, "account.tokens_revoked", account, err);
}

bool user_change_issue_link(struct database *db, const struct user_flags *flags,
                            struct account *account, struct str *report, struct error *err)
{
    const struct str id = str_from(flags->request);
    struct request_row *row = NULL;
    if (id.ptr && !requests_get(&db->txn, id, ROW_READ, &row, err))
        return false;
    if (id.ptr && !row)
        return fail(err, ERR_INVALID, "there is no request %s; see `warden approvals list`",
                    id.ptr);
    return check_enabled(account, err) &&
           signin_link_issue(&db->txn, db->config, flags->name, id, report, err) &&
           record(&db->txn, "account.link_issued", account, err);
}
