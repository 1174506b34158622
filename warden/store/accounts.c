#include "warden/store/accounts.h"
#include "warden/store/approvals.h"
#include "warden/store/audit.h"
#include "warden/store/sql.h"

#define SELECT_ACCOUNTS                                                                \
    "SELECT name, role, array_to_string(groups, ','), password_hash, disabled, slack," \
    " issuer, subject, confirmed_until FROM accounts "

static const char *const role_names[] = {
    [ROLE_AUDITOR] = "auditor",
    [ROLE_APPROVER] = "approver",
    [ROLE_ADMIN] = "admin",
};

const char *role_name(enum role role)
{
    return role_names[role];
}

bool role_from_name(struct str name, enum role *out)
{
    for (size_t i = 0; i < ARRAY_LEN(role_names); i++)
        if (str_is(name, role_names[i])) {
            *out = (enum role)i;
            return true;
        }
    return false;
}

bool accounts_has_role(const struct account *account)
{
    return account->subject.len == 0 || account->confirmed_until;
}

const char *accounts_role_name(const struct account *account)
{
    return accounts_has_role(account) ? role_name(account->role) : "none";
}

bool accounts_may_enter(const struct account *account, int64_t now)
{
    return account && !account->disabled &&
           (account->subject.len == 0 || now < account->confirmed_until);
}

bool accounts_may_act(const struct account *account)
{
    return account && !account->disabled && accounts_has_role(account) &&
           (account->role == ROLE_APPROVER || account->role == ROLE_ADMIN);
}

bool accounts_may_manage(const struct account *account, struct str team)
{
    return accounts_may_act(account) &&
           (account->role == ROLE_ADMIN || team.len == 0 || accounts_is_member(account, team));
}

bool accounts_is_member(const struct account *account, struct str group)
{
    return str_list_has(account->groups, group) || str_list_has(account->groups, STR("*"));
}

bool accounts_is_slack_id(struct str id)
{
    struct str team = {0}, user = {0};
    for (size_t i = 0; i < id.len; i++)
        if (id.ptr[i] >= 'a' && id.ptr[i] <= 'z')
            return false;
    return str_cut(id, ':', &team, &user) && str_is_name(team, "", 32) &&
           str_is_name(user, "", 32) && str_has(STR("TE"), team.ptr[0]) &&
           str_has(STR("UW"), user.ptr[0]);
}

static bool read_accounts(struct txn *txn, const struct rows *rows, struct account **out,
                          struct error *err)
{
    struct account *accounts = ARENA_NEW(&txn->arena, struct account, rows->count, err);
    if (!accounts)
        return false;
    for (size_t i = 0; i < rows->count; i++) {
        struct account *account = &accounts[i];
        account->name = sql_text(rows, i, 0);
        account->password_hash = sql_text(rows, i, 3);
        account->disabled = sql_bool(rows, i, 4);
        account->slack = sql_text(rows, i, 5);
        account->issuer = sql_text(rows, i, 6);
        account->subject = sql_text(rows, i, 7);
        account->confirmed_until = sql_int(rows, i, 8);
        if (!role_from_name(sql_text(rows, i, 1), &account->role))
            return fail(err, ERR_INTERNAL, "account %s has an unknown role", account->name.ptr);
        if (!sql_split(txn, sql_text(rows, i, 2), &account->groups, err))
            return false;
    }
    *out = rows->count ? accounts : NULL;
    return true;
}

static bool find(struct txn *txn, const char *statement, struct str name, struct account **out,
                 struct error *err)
{
    *out = NULL;
    if (!accounts_is_name(name))
        return true;
    struct rows rows = {0};
    return SQL(txn, &rows, err, statement, name) && read_accounts(txn, &rows, out, err);
}

bool accounts_get(struct txn *txn, struct str name, struct account **out, struct error *err)
{
    return find(txn, SELECT_ACCOUNTS "WHERE name = $1", name, out, err);
}

bool accounts_lock(struct txn *txn, struct str name, struct account **out, struct error *err)
{
    return find(txn, SELECT_ACCOUNTS "WHERE name = $1 FOR NO KEY UPDATE", name, out, err);
}

bool accounts_lock_by_subject(struct txn *txn, struct str issuer, struct str subject,
                              struct account **out, struct error *err)
{
    struct rows rows = {0};
    return SQL(txn, &rows, err,
               SELECT_ACCOUNTS "WHERE issuer = $1 AND subject = $2 AND subject <> ''"
                               " FOR NO KEY UPDATE",
               issuer, subject) &&
           read_accounts(txn, &rows, out, err);
}

bool accounts_get_by_slack(struct txn *txn, struct str id, struct account **out, struct error *err)
{
    *out = NULL;
    struct rows rows = {0};
    return !accounts_is_slack_id(id) ||
           (SQL(txn, &rows, err, SELECT_ACCOUNTS "WHERE slack = $1 AND slack <> ''", id) &&
            read_accounts(txn, &rows, out, err));
}

bool accounts_list(struct txn *txn, struct account **out, size_t *count, struct error *err)
{
    struct rows rows = {0};
    if (!SQL_OFTEN(txn, &rows, err, SELECT_ACCOUNTS "ORDER BY name COLLATE \"C\""))
        return false;
    *count = rows.count;
    return read_accounts(txn, &rows, out, err);
}

static bool save(struct txn *txn, const char *statement, const struct account *account,
                 struct rows *rows, struct error *err)
{
    struct str groups = {0};
    return sql_join(txn, account->groups, &groups, err) &&
           SQL(txn, rows, err, statement, account->name, str_from(role_name(account->role)), groups,
               account->password_hash, SQL_BOOL(account->disabled), account->slack, account->issuer,
               account->subject, SQL_INT(account->confirmed_until));
}

bool accounts_insert(struct txn *txn, const struct account *account, struct error *err)
{
    struct rows rows = {0};
    if (!save(txn,
              "INSERT INTO accounts (name, role, groups, password_hash, disabled, slack, issuer,"
              " subject, confirmed_until)"
              " VALUES ($1, $2, string_to_array($3, ','), $4, $5, $6, $7, $8, $9) ON CONFLICT DO "
              "NOTHING",
              account, &rows, err))
        return false;
    return rows.count == 1 ||
           fail(err, ERR_INVALID, "there is already an account named %.*s, in this or another case",
                STR_ARG(account->name));
}

bool accounts_update(struct txn *txn, const struct account *account, struct error *err)
{
    return save(txn,
                "UPDATE accounts SET role = $2, groups = string_to_array($3, ','), "
                "password_hash = $4, disabled = $5, slack = $6, issuer = $7, subject = $8, "
                "confirmed_until = $9 WHERE name = $1",
                account, NULL, err) &&
           approvals_ask_recount(txn, account->name, err);
}

bool accounts_audit(struct txn *txn, const char *kind, const struct account *account,
                    struct str actor, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(MIB);
    json_open(&payload, NULL, '{');
    json_put_string(&payload, "name", account->name);
    json_put_text(&payload, "role", accounts_role_name(account));
    json_put_strings(&payload, "groups", account->groups);
    json_put_optional(&payload, "slack", account->slack);
    json_put_optional(&payload, "issuer", account->issuer);
    json_put_optional(&payload, "subject", account->subject);
    json_put_bool(&payload, "has_password", account->password_hash.len > 0);
    json_put_bool(&payload, "disabled", account->disabled);
    json_close(&payload, '}');
    return audit_add(txn, kind, (struct audit_subject){.actor = actor}, &payload, err);
}
