#include "warden/oidc/account.h"
#include "warden/store/tokens.h"

#define ACTOR STR("oidc:provider") /* no account's name has a colon */

static bool are_same(struct str_list a, struct str_list b)
{
    for (size_t i = 0; i < a.count && i < b.count; i++)
        if (!str_equal(a.items[i], b.items[i]))
            return false;
    return a.count == b.count;
}

static bool update(struct txn *txn, struct account *account, const struct claims_rights *rights,
                   int64_t trust_ms, struct error *err)
{
    const struct account before = *account;
    account->role = rights->has_role ? rights->role : account->role;
    account->groups = rights->groups;
    account->confirmed_until = rights->has_role ? txn->now + trust_ms : 0;
    const bool is_same = before.role == account->role && are_same(before.groups, account->groups) &&
                         accounts_has_role(&before) == rights->has_role;
    return accounts_update(txn, account, err) &&
           (rights->has_role || tokens_end_access(txn, account->name, err)) &&
           (is_same || accounts_audit(txn, "account.changed", account, ACTOR, err));
}

static bool add(struct txn *txn, const struct account *account, struct account **out,
                struct error *refusal, struct error *err)
{
    if (accounts_insert(txn, account, err))
        return accounts_audit(txn, "account.added", account, ACTOR, err) &&
               accounts_lock(txn, account->name, out, err);
    if (err->kind != ERR_INVALID)
        return false;
    error_set(refusal, ERR_INVALID,
              "%s. If it is yours, an operator can tie it to you with `warden user set NAME "
              "--subject`",
              err->text);
    return true;
}

bool oidc_account_follow(struct txn *txn, const struct oidc_settings *settings,
                         const struct claims *claims, struct str_list asked, struct account **out,
                         struct error *refusal, struct error *err)
{
    struct claims_rights rights = {0};
    if (!accounts_lock_by_subject(txn, settings->issuer, claims->token.subject, out, err))
        return false;
    if (!claims_rights(&txn->arena, settings, claims, asked, &rights, refusal))
        return true;
    if (!rights.has_role)
        error_set(refusal, ERR_INVALID,
                  "the provider knows you, but its claim \"%s\" puts you in no group that has a "
                  "role here. Ask to be added to your team's group",
                  (settings->approvers.count ? settings->roles_claim : settings->groups_claim).ptr);
    else if (*out && (*out)->disabled)
        error_set(refusal, ERR_INVALID, "an operator has disabled your account");
    if (*out)
        return update(txn, *out, &rights, settings->trust_ms, err);

    struct account account = {.role = rights.role,
                              .groups = rights.groups,
                              .issuer = settings->issuer,
                              .subject = claims->token.subject,
                              .confirmed_until = txn->now + settings->trust_ms};
    return !rights.has_role || !claims_name(settings, claims, &account.name, refusal) ||
           add(txn, &account, out, refusal, err);
}
